import { Op } from "@rowtide/core";
import { type DatabaseServer, startMariadb, startPostgres, type TestDatabase } from "@rowtide/testkit";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { newDestination } from "../../../../tests/destinations.ts";
import { APPEND, connect, MIRROR } from "../../../../tests/pipeline.ts";
import { type Changes, createReader, rowsOf, Trial } from "./trial.ts";

const RUNS = Number(process.env.ROWTIDE_TEST_RUNS ?? ("ROWTIDE_TEST_MYSQLD" in process.env ? 1 : 4));
const SEED = Number(process.env.ROWTIDE_TEST_SEED ?? 3);
const NAMES = ["a", "b", "c", "d", "first", "é x"];
/** Each with values that tell it from the others: by sign, character set or order of labels. */
const TYPES = [
  ...["int", "int unsigned", "tinyint", "TINYINT UNSIGNED", "bigint", "integer(4) zerofill", "decimal(12, 2)", "dec"],
  ...["varchar(9)", "varchar(30)", "char(9)", "text", "varchar(9) CHARSET latin1", "text COLLATE utf8mb4_bin"],
  ...["nchar(9)", "varchar(9) CHARACTER SET utf16", "enum('x', 'é')", "enum('é', 'x')", "enum('x', 'é', 'it''s')"],
  ...["set('x', 'é')", "date"],
];
const ATTRIBUTES = [
  "",
  "",
  "",
  "NULL",
  "DEFAULT NULL COMMENT 'NOT NULL'",
  "NOT NULL",
  "DEFAULT '1'",
  "NOT NULL DEFAULT '1'",
];
const VALUES = ["NULL", "-100", "200", "4000000000", "'x'", "'é'", "'€'", "1.25", "'2024-03-10'"];

type Row = Record<string, string | null>;
type Pick = <Item>(items: readonly Item[]) => Item;

let server: DatabaseServer;
let postgres: DatabaseServer;

beforeAll(async () => {
  [server, postgres] = await Promise.all([startMariadb(), startPostgres()]);
  await createReader(server);
});
afterAll(() => Promise.all([server.stop(), postgres.stop()]));

const quoted = (name: string) => `\`${name}\``;

function clause(pick: Pick, columns: string[]): string {
  const old = () => quoted(pick(columns));
  const fresh = () => quoted(pick(NAMES));
  const place = () => pick(["", "", "FIRST", "AFTER id", `AFTER ${old()}`]);
  const definition = () => `${pick(TYPES)} ${pick(ATTRIBUTES)} ${place()}`;
  const add = () => `ADD ${pick(["", "COLUMN"])} ${fresh()} ${definition()}`;
  const [one, other] = [old(), old()];
  return pick([
    add,
    add,
    () => `ADD (${fresh()} ${pick(TYPES)}, ${fresh()} int)`,
    () => `DROP ${one}`,
    () => `DROP COLUMN ${one}, ADD ${one} ${definition()}`,
    () => `MODIFY ${pick([one, one.toUpperCase()])} ${definition()}`,
    () => `MODIFY id int NOT NULL ${pick(["FIRST", `AFTER ${one}`])}`,
    () => `CHANGE ${one} ${fresh()} ${definition()}`,
    () => `RENAME COLUMN ${one} TO ${fresh()}`,
    () => `RENAME COLUMN ${one} TO ${other}, RENAME COLUMN ${other} TO ${one}`,
    () => `${pick(["DEFAULT", "CONVERT TO"])} CHARACTER SET ${pick(["latin1", "utf8mb4"])}`,
    () => pick(["DROP PRIMARY KEY", "ADD PRIMARY KEY (id)", `DROP PRIMARY KEY, ADD PRIMARY KEY (id, ${one})`]),
  ])();
}

function ddl(pick: Pick, columns: string[]): string {
  const alter = () => `ALTER TABLE t ${pick([[0], [0], [0, 0], [0, 0, 0]]).map(() => clause(pick, columns))}`;
  const create = () => `(id int PRIMARY KEY, a ${pick(TYPES)}, c ${pick(TYPES)}) ${pick(["", "CHARSET latin1"])}`;
  const onTable = () =>
    pick([
      "TRUNCATE t",
      `DROP TABLE t; CREATE TABLE t ${create()}`,
      "CREATE TABLE n LIKE t; RENAME TABLE t TO o, n TO t; DROP TABLE o",
      "RENAME TABLE t TO o; ALTER TABLE o MODIFY id int NOT NULL FIRST, RENAME TO t",
    ]);
  return pick([alter, alter, alter, alter, alter, alter, alter, onTable])();
}

async function columnsOf(database: TestDatabase): Promise<string[]> {
  return (await database.query("SHOW COLUMNS FROM t")).map((row) => row.Field);
}

/** The source's own answer, as text. */
async function select(database: TestDatabase, where = "TRUE"): Promise<Row[]> {
  const list = (await database.query("SHOW COLUMNS FROM t")).map(
    ({ Field, Type }) => `CAST(${quoted(Field)}${/zerofill/.test(Type) ? " + 0" : ""} AS CHAR) AS ${quoted(Field)}`,
  );
  return database.query(`SELECT ${list} FROM t WHERE ${where} ORDER BY t.id`);
}

/** Gives the changes as rows by name, and applies them to a mirror that knows nothing but what the events say. */
function replay({ events }: Changes, mirror: Map<string, Row>): [Op, Row][] {
  const changes: [Op, Row][] = [];
  for (const event of events) {
    if (event.kind === "truncate") mirror.clear();
    if (event.kind === "schema") {
      const origin = (name: string) => (event.lineage?.has(name) ? event.lineage.get(name) : name);
      for (const [id, row] of mirror) {
        mirror.set(id, Object.fromEntries(event.table.columns.map(({ name }) => [name, row[origin(name)!] ?? null])));
      }
    }
    if (event.kind !== "batch") continue;
    for (const [index, cells] of rowsOf([event.batch]).entries()) {
      const row = Object.fromEntries(event.table.columns.map(({ name }, column) => [name, cells[column]])) as Row;
      const op = event.batch.ops[index] as Op;
      if (op !== Op.Before) changes.push([op, row]);
      if (op === Op.Before || op === Op.Delete) mirror.delete(row.id!);
      else mirror.set(row.id!, row);
    }
  }
  return changes;
}

test("a reader far behind random DDL gives each change its own columns, and doubts whenever rows changed", {
  timeout: 200_000 + RUNS * 30_000,
}, async () => {
  const tally = { altered: 0, changes: 0, undoubted: 0 };
  const steps = fc.array(fc.array(fc.nat(), { minLength: 40, maxLength: 40 }), { minLength: 40, maxLength: 40 });
  const property = fc.asyncProperty(fc.noBias(steps), async (steps) => {
    const database = await server.createDatabase();
    const history: string[] = [];
    const attempt = (sql: string) =>
      database.query(sql).then(
        () => history.push(sql),
        (error) => (error.sqlState ? 0 : Promise.reject(error)),
      );
    await attempt(`SET sql_mode = ''; CREATE TABLE t (id int PRIMARY KEY, a int, b varchar(9)) CHARSET utf8mb4;
      INSERT INTO t VALUES (1, -1, 'é'), (2, NULL, NULL)`);
    const trial = new Trial(database);
    await trial.copy();
    const [mirrored, appended] = [
      await newDestination("postgres", postgres),
      await newDestination("local-json", postgres),
    ];
    const connections = [
      await connect(trial.source, mirrored, [{ name: "t", syncMode: MIRROR }]),
      await connect(trial.source, appended, [{ name: "t", syncMode: APPEND }]),
    ];
    for (const connection of connections) await connection.sync();
    const byId = (rows: Row[]) => new Map(rows.map((row) => [row.id!, row]));
    let mirror = byId(await select(database));
    let expected: [Op, Row][] = [];
    const ids = ["1", "2"];

    for (const [index, numbers] of steps.entries()) {
      let drawn = 0;
      const pick: Pick = (items) => items[numbers[drawn++ % numbers.length]! % items.length]!;
      const others = (await columnsOf(database)).filter((name) => name !== "id");
      const statement = ddl(pick, others.length > 0 ? others : NAMES);
      // CONVERT TO garbles labels that are not ASCII, so only the catalog can tell what they become.
      const labelled = /enum|set\(/.test(statement + JSON.stringify(await database.query("SHOW COLUMNS FROM t")));
      if (await attempt(labelled ? statement.replaceAll("CONVERT TO", "DEFAULT") : statement)) tally.altered++;

      const columns = (await columnsOf(database)).filter((name) => name !== "id");
      const set = columns.map((name) => `${quoted(name)} = ${pick(VALUES)}`);
      const [before] = await select(database, `id >= ${pick([0, index - 3, 99])}`);
      const id = before?.id ?? index + 3;
      const write = before ? pick([`UPDATE t SET ${set}`, `UPDATE t SET ${set}`, "DELETE FROM t"]) : null;
      await attempt(write ? `${write} WHERE id = ${id}` : `INSERT INTO t SET ${[`id = ${id}`, ...set]}`);
      const [after] = await select(database, `id = ${id}`);
      if (JSON.stringify(before) !== JSON.stringify(after)) {
        expected.push([!before ? Op.Insert : after ? Op.Update : Op.Delete, (after ?? before)!]);
      }

      // The first steps are synced one by one, so that many syncs have no doubt in them.
      if (index > 7 && index < steps.length - 1) continue;
      const changes = await trial.sync();
      const story = history.join(";\n");
      expect(
        changes.doubts.filter((doubt) => doubt !== "t unlogged"),
        story,
      ).toEqual([]);
      expect(replay(changes, mirror), story).toEqual(expected);
      const source = byId(await select(database));
      if (changes.doubts.length === 0) expect(mirror, story).toEqual(source);
      tally.undoubted += Number(changes.doubts.length === 0);
      tally.changes += expected.length;
      ids.push(...expected.map(([, row]) => row.id!));
      [mirror, expected] = [source, []];
    }

    for (const connection of connections) await connection.sync();
    const story = history.join(";\n");
    const list = (await columnsOf(database)).map((name) => `"${name}"::text`);
    const landed = await mirrored.query(`SELECT ${list} FROM t ORDER BY t.id`);
    const rows = await select(database);
    // PostgreSQL has no zero date.
    const held = rows.map((row) =>
      Object.entries(row).map(([name, text]) => [name, /^\d{4}-(00-\d\d|\d\d-00)$/.test(text!) ? null : text]),
    );
    expect(landed, story).toEqual(held.map(Object.fromEntries));
    // A change of key is appended as two rows.
    const inTurn = (ids: string[]) => ids.filter((id, index) => id !== ids[index - 1]);
    expect(inTurn((await appended.rows("t")).map(({ id }) => String(id))), story).toEqual(inTurn(ids));
  });
  await fc.assert(property, { seed: SEED, numRuns: RUNS, endOnFailure: true });
  expect(tally.altered).toBeGreaterThan(10 * RUNS);
  expect(tally.changes).toBeGreaterThan(20 * RUNS);
  expect(tally.undoubted).toBeGreaterThan(RUNS);
});
