import { type DatabaseServer, startMariadb, startPostgres } from "@rowtide/testkit";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { newDestination } from "../../../../tests/destinations.ts";
import { APPEND, connect, MIRROR, pick } from "../../../../tests/pipeline.ts";
import { createReader, isMariadb, Trial } from "./trial.ts";

const ROUNDS = Number(process.env.ROWTIDE_TEST_RUNS ?? ("ROWTIDE_TEST_MYSQLD" in process.env ? 1 : 4));
let server: DatabaseServer;
let postgres: DatabaseServer;

beforeAll(async () => {
  [server, postgres] = await Promise.all([startMariadb(), startPostgres()]);
  await createReader(server);
});
afterAll(() => Promise.all([server.stop(), postgres.stop()]));

const refers = (column: string, parent: string, actions = "ON DELETE CASCADE") =>
  `FOREIGN KEY (${column}) REFERENCES ${parent} (id) ${actions}`;
const P = "CREATE TABLE p (note text, id int PRIMARY KEY); INSERT INTO p (id) VALUES (1), (2), (3)";
const child = (name: string, parent: string, actions?: string) =>
  `CREATE TABLE ${name} (id int PRIMARY KEY, up int, CONSTRAINT ${name}_up ${refers("up", parent, actions)});
   INSERT INTO ${name} VALUES (1, 1), (2, 2), (3, 2)`;

async function mirrored(setup: string, names: string[], type = "postgres", settings = {}) {
  const database = await server.createDatabase();
  await database.query(setup);
  const place = await newDestination(type, postgres, settings);
  const streams = names.map((name) => ({ name, syncMode: MIRROR }));
  const connection = await connect(new Trial(database).source, place, streams);
  await connection.sync();
  /** Syncs, checks that every mirror equals its table, and gives those that were copied again. */
  const after = async (sql: string) => {
    await database.query(sql);
    connection.logs.length = 0;
    await connection.sync();
    for (const name of names) {
      const fields = (await database.query(`SHOW COLUMNS FROM ${name}`)).map((row) => row.Field);
      const texts = (rows: object[]) =>
        pick(rows, ...fields)
          .map(String)
          .sort();
      const list = fields.map((field) => `"${field}"::text AS "${field}"`);
      const live = await place.query(`SELECT ${list} FROM "${name}" WHERE _ab_cdc_deleted_at IS NULL`);
      expect(texts(live), `${name} after ${sql}`).toEqual(texts(await database.query(`SELECT * FROM ${name}`)));
    }
    return names.filter((name) => connection.logs.some((line) => line.includes(`.${name}: copied`)));
  };
  return { database, place, connection, after };
}

test.each([
  ["postgres", "Hard delete"],
  ["postgres", "Soft delete"],
  ["duckdb", "Hard delete"],
  ["duckdb", "Soft delete"],
])("random deletes cascade through a diamond of mirrors in %s (%s) with no new copy", async (type, mode) => {
  const { database, after } = await mirrored(
    `CREATE TABLE top (id bigint unsigned PRIMARY KEY);
     CREATE TABLE west (id int PRIMARY KEY, top bigint unsigned, ${refers("top", "top")});
     CREATE TABLE east (id int PRIMARY KEY, top bigint unsigned, west int, ${refers("top", "top")}, ${refers("west", "west")});
     CREATE TABLE bottom (west int, east int, ${refers("west", "west", "ON DELETE SET NULL")}, ${refers("east", "east")})`,
    mode === "Hard delete" ? ["top", "west", "east", "bottom"] : ["west", "east", "bottom"],
    type,
    { cdc_deletion_mode: mode },
  );
  const key = fc.integer({ min: 1, max: 5 });
  const optional = fc.oneof({ weight: 5, arbitrary: key }, fc.constant("NULL"));
  const statement = fc.tuple(fc.nat(15), key, optional, optional).map(([choice, id, a, b]) => {
    const inserts = [
      `INSERT IGNORE INTO top VALUES (~0 - ${id}), (~0 - 1), (~0 - 2)`,
      `INSERT IGNORE INTO west VALUES (${id}, ~0 - ${a}), (${a} + 0 <=> 1, ~0 - ${b})`,
      `INSERT IGNORE INTO east VALUES (${id}, ~0 - ${a}, ${b}), (1, ~0 - ${id}, NULL)`,
      `INSERT IGNORE INTO bottom VALUES (${a}, ${b}), (${a}, ${b}), (${id}, NULL), (NULL, ${id})`,
    ];
    return [
      ...inserts,
      ...inserts,
      `UPDATE IGNORE east SET west = ${a}, top = ~0 - ${b} WHERE id = ${id}`,
      `UPDATE IGNORE bottom SET east = ${a} WHERE west = ${id} LIMIT 1`,
      `DELETE FROM top WHERE id IN (~0 - ${id}, ~0 - ${a})`,
      `REPLACE INTO top VALUES (~0 - ${id})`,
      `DELETE FROM west WHERE id = ${id}`,
      `DELETE FROM east WHERE id = ${id}`,
      `DELETE FROM bottom WHERE west = ${id} LIMIT 1`,
      `SET foreign_key_checks = 0; DELETE FROM west WHERE id = ${id}; SET foreign_key_checks = 1`,
    ][choice]!;
  });
  const rounds = fc.sample(fc.noBias(fc.array(statement, { minLength: 60, maxLength: 60 })), {
    seed: 3,
    numRuns: ROUNDS,
  });
  for (const [index, statements] of rounds.entries()) {
    expect(await after(index % 2 ? `BEGIN; ${statements.join(";\n")}; COMMIT` : statements.join(";\n"))).toEqual([]);
  }
  expect(await database.query("SELECT * FROM bottom")).not.toEqual([]);
});

test("a cascade marks the rows of a soft-delete mirror with the delete's own place in the log", async () => {
  const soft = { cdc_deletion_mode: "Soft delete" };
  const { after, place } = await mirrored(`${P}; ${child("c", "p")}`, ["p", "c"], "postgres", soft);
  expect(await after("DELETE FROM p WHERE id = 2; INSERT INTO p (id) VALUES (2); INSERT INTO c VALUES (3, 2)")).toEqual(
    [],
  );
  const rows = await place.query("SELECT id, up, _ab_cdc_deleted_at IS NOT NULL AS gone FROM c ORDER BY id");
  expect(pick(rows, "id", "up", "gone")).toEqual([
    [1, 1, false],
    [2, 2, true],
    [3, 2, false],
  ]);
  await after("DELETE FROM p WHERE id = 1");
  const marks = (name: string) => place.query(`SELECT _ab_cdc_deleted_at, _ab_cdc_log_pos FROM ${name} WHERE id = 1`);
  expect(await marks("c")).toEqual(await marks("p"));
});

test("a delete is run on the mirror also from another database, by a composite key and after DDL", async () => {
  const other = await server.createDatabase();
  const p = `${other.name}.p`;
  await other.query(
    "CREATE TABLE p (a int, x int, y smallint, PRIMARY KEY (y, x)); INSERT INTO p VALUES (0, 1, -2), (0, 2, -2)",
  );
  const { after } = await mirrored(
    `CREATE TABLE c (id int PRIMARY KEY, x int, y smallint, FOREIGN KEY (y, x) REFERENCES ${p} (Y, X) ON DELETE CASCADE);
     INSERT INTO c VALUES (1, 1, -2), (2, 2, -2), (3, 1, NULL)`,
    ["c"],
  );
  expect(await after(`ALTER TABLE ${p} DROP a; ALTER TABLE c ADD z int FIRST; DELETE FROM ${p} WHERE x = 1`)).toEqual(
    [],
  );
  expect(await after(`ALTER TABLE c RENAME COLUMN x TO w; RENAME TABLE ${p} TO ${p}2`)).toEqual([]);
  expect(await after(`SET binlog_row_image = MINIMAL; DELETE FROM ${p}2`)).toEqual([]);
});

describe("a mirror is copied again, and so equals its table,", () => {
  const C = `${P}; ${child("c", "p")}`;
  const hidden = (sql: string) => `SET sql_log_bin = 0; ${sql}; SET sql_log_bin = 1`;
  test.each([
    ["when a key's update cascades", `${P}; ${child("c", "p", "ON UPDATE CASCADE")}`, "UPDATE p SET id = id + 5"],
    [
      "when it refers to itself",
      `${child("c", "c")}; UPDATE c SET up = NULL WHERE id = 2`,
      "DELETE FROM c WHERE id = 2",
    ],
    [
      "when its parent refers to itself",
      `${child("p", "p")}; ${child("c", "p")}; UPDATE c SET up = 3`,
      "DELETE FROM p WHERE id = 2",
    ],
    [
      "when a table in between is not synced",
      `${P}; ${child("m", "p")}; ${child("c", "m")}`,
      "DELETE FROM p WHERE id = 2",
    ],
    [
      "when the key is text, which matches by collation",
      `CREATE TABLE p (id char(1) PRIMARY KEY); CREATE TABLE c (up char(1), ${refers("up", "p")});
       INSERT INTO p VALUES ('a'), ('b'); INSERT INTO c VALUES ('A'), ('b')`,
      "DELETE FROM p WHERE id = 'a'",
    ],
    [
      "when a column that it refers to is set to null",
      `${P}; ${child("m", "p", "ON DELETE SET NULL")}; DELETE FROM m WHERE id = 3; ALTER TABLE m ADD UNIQUE (up);
       CREATE TABLE c (up int, FOREIGN KEY (up) REFERENCES m (up) ON UPDATE CASCADE); INSERT INTO c VALUES (2)`,
      "DELETE FROM p WHERE id = 2",
    ],
    [
      "when a foreign key came and went between two syncs",
      `${P}; CREATE TABLE c (up int); INSERT INTO c VALUES (1), (2)`,
      `ALTER TABLE c ADD CONSTRAINT k ${refers("up", "p")}; DELETE FROM p WHERE id = 2; ALTER TABLE c DROP FOREIGN KEY k`,
    ],
    [
      "when its parent had a foreign key between two syncs",
      `${C}; CREATE TABLE g (id int PRIMARY KEY); INSERT INTO g VALUES (1), (2), (3)`,
      `ALTER TABLE p ADD CONSTRAINT k ${refers("id", "g")}; DELETE FROM g WHERE id = 2; ALTER TABLE p DROP FOREIGN KEY k`,
    ],
    ["when its foreign key was dropped before the delete", C, "ALTER TABLE c DROP FOREIGN KEY c_up; DELETE FROM p"],
    ["when that was not even logged", C, `${hidden("ALTER TABLE c DROP FOREIGN KEY c_up")}; DELETE FROM p`],
    [
      "when the columns swapped their names",
      C,
      "ALTER TABLE c CHANGE id up int, CHANGE up id int; DELETE FROM p WHERE id = 2",
    ],
    ["after a great many deletes", C, `${"REPLACE INTO p (id) VALUES (3);".repeat(210)} DELETE FROM p WHERE id = 2`],
  ])("%s", async (_, setup, sql) => {
    const { after } = await mirrored(setup, ["c"]);
    expect(await after(sql)).toEqual(["c"]);
  });

  test("when the delete was rolled back and logged all the same", async () => {
    const { after } = await mirrored(`${C}; CREATE TABLE flat (a int) ENGINE = MyISAM`, ["c"]);
    // Only MariaDB does that. With GTIDs, MySQL refuses such a transaction.
    const mariadb = await isMariadb(server);
    const undone = `BEGIN; INSERT INTO c VALUES (4, 1); SAVEPOINT s; DELETE FROM p;
      ${mariadb ? "INSERT INTO flat VALUES (1);" : ""} ROLLBACK TO s; COMMIT`;
    expect(await after(undone)).toEqual(mariadb ? ["c"] : []);
  });
});

test("in Sakila's shape, a deleted rental leaves its payment, and a new key reaches only its own children", async () => {
  const follows = "ON DELETE RESTRICT ON UPDATE CASCADE";
  const { after } = await mirrored(
    `SET foreign_key_checks = 0;
     CREATE TABLE store (id int PRIMARY KEY, manager int UNIQUE, ${refers("manager", "staff", follows)});
     CREATE TABLE staff (id int PRIMARY KEY, store int, name text, ${refers("store", "store", follows)});
     CREATE TABLE rental (id int PRIMARY KEY, staff int, ${refers("staff", "staff", follows)});
     CREATE TABLE payment (id int PRIMARY KEY, staff int, rental int, ${refers("staff", "staff", follows)},
       ${refers("rental", "rental", "ON DELETE SET NULL ON UPDATE CASCADE")});
     INSERT INTO store VALUES (1, 1); INSERT INTO staff VALUES (1, 1, 'a'), (2, 1, 'b');
     INSERT INTO rental VALUES (1, 2), (2, 2); INSERT INTO payment VALUES (1, 2, 1), (2, 2, 2); SET foreign_key_checks = 1`,
    ["store", "staff", "rental", "payment"],
  );
  expect(await after("UPDATE staff SET name = 'c'; DELETE FROM rental WHERE id = 1")).toEqual([]);
  expect(await after("UPDATE rental SET id = 5")).toEqual(["payment"]);
  expect(await after("UPDATE staff SET id = 7 WHERE id = 2")).toEqual(["store", "rental", "payment"]);
});

test("an append stream is warned of a cascade, and a mirror below it is copied again", async () => {
  const { after, connection } = await mirrored(`${P}; ${child("m", "p")}; ${child("c", "m")}`, ["c"]);
  await connection.choose([
    { name: "m", syncMode: APPEND },
    { name: "c", syncMode: MIRROR },
  ]);
  await connection.sync();
  expect(await after("DELETE FROM p WHERE id = 2")).toEqual(["c"]);
  expect(connection.logs).toContainEqual(expect.stringMatching(/\.m: .* foreign key.* No rows are appended/));
});
