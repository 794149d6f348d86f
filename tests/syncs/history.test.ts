import { type DatabaseServer, eventually, startPostgres } from "@rowtide/testkit";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ALL_DATABASE_TYPES, newDestination } from "../destinations.ts";
import { mysqlDestinationServer } from "../mysql-destination.ts";
import { connect, createSource, pick, sorted, TOASTED } from "../pipeline.ts";
import { startStreaming } from "../streaming.ts";

let postgres: DatabaseServer;
beforeAll(async () => {
  [postgres] = await Promise.all([startPostgres(), mysqlDestinationServer()]);
});
afterAll(() => postgres.stop());

const HISTORY = "incremental_history";
const OTHER_SESSIONS = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
const CARS = "CREATE TABLE cars (id int PRIMARY KEY, name text); INSERT INTO cars VALUES (1, 'one'), (2, 'two')";

async function setUp(type, sql, { source = "postgres", streams = [{ name: "cars", syncMode: HISTORY }] } = {}) {
  const db = await (source === "postgres" ? postgres : await mysqlDestinationServer()).createDatabase();
  await db.query(sql);
  const place = await newDestination(type, postgres);
  const connection = await connect(createSource(source, db.configuration), place, streams);
  await connection.sync();

  /** Each key's versions in order, as `field` and how it ended, once it is sure that they neither overlap nor part. */
  async function versions(field = "name", key = "id") {
    const byKey = {};
    for (const row of await place.rows("cars")) byKey[row[key]] = [...(byKey[row[key]] ?? []), row];
    for (const rows of Object.values(byKey)) {
      for (const [index, { _ab_valid_from: from, _ab_valid_to: to, _ab_cdc_deleted_at: deleted }] of rows.entries()) {
        const next = rows[index + 1]?._ab_valid_from;
        expect([typeof from, from <= (to ?? from)]).toEqual(["string", true]);
        if (deleted === null) expect(to).toBe(next ?? null);
        else expect([typeof to, to <= (next ?? to)]).toEqual(["string", true]);
      }
    }
    const label = (row) => `${row[field]}${row._ab_cdc_deleted_at === null ? "" : " deleted"}`;
    return Object.fromEntries(Object.entries(byKey).map(([id, rows]) => [id, rows.map(label)]));
  }
  return { db, place, connection, versions };
}

describe.each(ALL_DATABASE_TYPES)("a history in %s", (type) => {
  test("has a version for each change, by commit time, through deletes, new keys and a truncate", async () => {
    const { db, place, connection, versions } = await setUp(type, CARS);
    await db.query("UPDATE cars SET name = 'uno' WHERE id = 1; UPDATE cars SET name = 'eins' WHERE id = 1");
    await db.query(
      "DELETE FROM cars WHERE id = 2; INSERT INTO cars VALUES (3, 'brief'); DELETE FROM cars WHERE id = 3",
    );
    await connection.sync();
    await db.query("INSERT INTO cars VALUES (2, 'back')");
    await db.query("UPDATE cars SET id = 4 WHERE id = 1");
    await connection.sync();
    const rows = await place.rows("cars");
    expect(pick(rows, "_ab_valid_from")).toEqual(pick(rows, "_ab_cdc_updated_at"));
    expect(
      sorted(
        rows.filter((row) => row._ab_valid_to === null),
        "id",
      ),
    ).toEqual([[2], [4]]);

    await db.query("TRUNCATE cars; INSERT INTO cars VALUES (4, 'anew')");
    await connection.sync();
    expect(await versions()).toEqual({
      1: ["one", "uno", "eins deleted"],
      2: ["two deleted", "back deleted"],
      3: ["brief deleted"],
      4: ["eins deleted", "anew"],
    });
    await connection.sync({ type: "clear" });
    expect(await place.rows("cars")).toEqual([]);
  });

  test("has every version after random changes, with the large values that they leave out", async () => {
    const { db, place, connection, versions } = await setUp(
      type,
      "CREATE TABLE cars (id text PRIMARY KEY, n int, body text)",
    );
    const id = fc.constantFrom("a", "A", "a ", "b");
    const step = fc.tuple(fc.constantFrom("write", "write", "delete", "move"), id, id);
    const rounds = fc.sample(fc.array(step, { minLength: 5, maxLength: 12 }), { seed: 5, numRuns: 5 });
    const [expected, bodies] = [{}, new Map()];
    let n = 0;
    const start = (id, body) => {
      bodies.set(id, body);
      expected[id] = [...(expected[id] ?? []), body];
    };
    const end = (id) => bodies.delete(id) && expected[id].push(`${expected[id].pop()} deleted`);
    for (const steps of rounds) {
      for (const [action, id, other] of steps) {
        const body = bodies.get(id);
        if (!body) {
          await db.query(`INSERT INTO cars VALUES ('${id}', ${++n}, ${n} || ${TOASTED})`);
          start(id, (await db.query(`SELECT body FROM cars WHERE id = '${id}'`))[0].body);
        } else if (action === "delete") {
          await db.query(`DELETE FROM cars WHERE id = '${id}'`);
          end(id);
        } else {
          const next = action === "move" && !bodies.has(other) ? other : id;
          await db.query(`UPDATE cars SET n = ${++n}, id = '${next}' WHERE id = '${id}'`);
          if (next !== id) end(id);
          start(next, body);
        }
      }
      await connection.sync();
    }
    expect(await versions("body")).toEqual(expected);
    expect(await place.rows("cars")).toHaveLength(n);
  });

  test("gets versions from a new copy or a backfill only for the rows that differ", async () => {
    const { db, connection, versions } = await setUp(type, `${CARS}, (3, NULL), (4, 'four')`);
    await connection.sync({ type: "refresh" });
    await connection.sync({ type: "backfill" });
    expect(await versions()).toEqual({ 1: ["one"], 2: ["two"], 3: ["null"], 4: ["four"] });

    await db.query(`CREATE TABLE next (LIKE cars INCLUDING ALL); DROP TABLE cars; ALTER TABLE next RENAME TO cars;
      INSERT INTO cars VALUES (1, 'one'), (3, ''), (4, 'vier'), (5, 'five')`);
    await connection.sync();
    const after = { 1: ["one"], 2: ["two deleted"], 3: ["null", ""], 4: ["four", "vier"], 5: ["five"] };
    expect(await versions()).toEqual(after);
  });

  test("follows columns and keys that change, and keeps what earlier versions held", async () => {
    const { db, connection, versions } = await setUp(type, CARS);
    await db.query(`UPDATE cars SET name = 'uno' WHERE id = 1; ALTER TABLE cars RENAME name TO title;
      ALTER TABLE cars ADD seats int; UPDATE cars SET seats = 2 WHERE id = 2`);
    await connection.sync();
    await db.query("ALTER TABLE cars ALTER id TYPE bigint");
    await connection.sync();
    expect(await versions("title")).toEqual({ 1: ["one", "uno"], 2: ["two", "two"] });

    await db.query("ALTER TABLE cars DROP title, ADD doors int DEFAULT 5");
    await connection.sync();
    expect(await versions("title")).toEqual({ 1: ["one", "uno", "null"], 2: ["two", "two", "null"] });
    expect(await versions("doors")).toEqual({ 1: ["null", "null", "5"], 2: ["null", "null", "5"] });

    await db.query(
      "DELETE FROM cars WHERE id = 1; ALTER TABLE cars DROP CONSTRAINT cars_pkey, ADD PRIMARY KEY (seats)",
    );
    await connection.sync();
    await db.query("UPDATE cars SET doors = 3");
    await connection.sync();
    expect(await versions("doors")).toEqual({ 1: ["null", "null", "5 deleted"], 2: ["null", "null", "5", "5", "3"] });
  });

  test("can take the place of a mirror, and give it back", async () => {
    const { db, connection, versions, place } = await setUp(type, CARS, { streams: [{ name: "cars" }] });
    for (const name of ["uno", "eins"]) {
      await connection.choose([{ name: "cars", syncMode: HISTORY }]);
      await connection.sync();
      await db.query(`UPDATE cars SET name = '${name}' WHERE id = 1`);
      await connection.sync();
      expect(await versions()).toEqual({ 1: [name === "uno" ? "one" : "uno", name], 2: ["two"] });
      await connection.choose([{ name: "cars" }]);
      await connection.sync({ type: "clear" });
      await connection.sync();
      expect(await place.rows("cars")).toHaveLength(2);
    }
  });

  test("has no version end before it starts, though the source's clock steps back", async () => {
    const { db, place, connection, versions } = await setUp(type, CARS, { source: "mysql" });
    const at = (year, sql) => db.query(`SET timestamp = unix_timestamp('${year}-06-01'); ${sql}`);
    await at(2001, "UPDATE cars SET name = 'early' WHERE id = 1");
    await at(2036, "UPDATE cars SET name = 'late' WHERE id = 1");
    await at(2034, "UPDATE cars SET name = 'between'");
    await at(2035, "DELETE FROM cars WHERE id = 2");
    await connection.sync();
    await at(2002, "INSERT INTO cars VALUES (2, 'back')");
    await at(2003, "UPDATE cars SET name = 'last' WHERE id = 2");
    await connection.sync();
    expect(await versions()).toEqual({
      1: ["one", "early", "late", "between"],
      2: ["two", "between deleted", "back", "last"],
    });
    const years = (await place.rows("cars")).slice(3).map((row) => row._ab_valid_from.slice(0, 4));
    // Oracle's MySQL logs the true time of a commit, whatever the session's clock says.
    const [{ version, year }] = await db.query("SELECT version() AS version, concat(year(sysdate())) AS year");
    expect(years).toEqual(version.includes("MariaDB") ? ["2036", "2036", "2034", "2035", "2035"] : Array(5).fill(year));
  });

  test("takes what MySQL's foreign keys do, without a new copy", async () => {
    const sql = `CREATE TABLE makers (id int PRIMARY KEY); INSERT INTO makers VALUES (10), (20);
      CREATE TABLE models (id int PRIMARY KEY, maker int, FOREIGN KEY (maker) REFERENCES makers (id) ON DELETE CASCADE);
      CREATE TABLE cars (id int PRIMARY KEY, model int, FOREIGN KEY (model) REFERENCES models (id) ON DELETE SET NULL);
      INSERT INTO models VALUES (7, 10), (8, 20); INSERT INTO cars VALUES (1, 7), (2, 8)`;
    const streams = ["makers", "models", "cars"].map((name) => ({ name, syncMode: HISTORY }));
    const { db, place, connection, versions } = await setUp(type, sql, { source: "mysql", streams });
    await db.query("DELETE FROM makers WHERE id = 10");
    await connection.sync();
    expect(await versions("model")).toEqual({ 1: ["7", "null"], 2: ["8"] });
    expect(
      pick(
        (await place.rows("models")).filter((row) => row._ab_valid_to === null),
        "id",
      ),
    ).toEqual([[8]]);
    expect(connection.logs.filter((line) => line.includes(": copied "))).toHaveLength(3);
  });
});

test("in PostgreSQL, small commits read no table whole, and leave neither new files nor dead index entries", async () => {
  const sql = `CREATE TABLE cars (id int PRIMARY KEY, name text); INSERT INTO cars SELECT n, 'x' FROM generate_series(1, 20000) n;
    CREATE TABLE vans (LIKE cars INCLUDING ALL); INSERT INTO vans TABLE cars`;
  const streams = [{ name: "cars", syncMode: HISTORY }, { name: "vans" }];
  const { db, place, connection } = await setUp("postgres", sql, { streams });
  const counts = async () => {
    // A session reports its counts as it ends.
    await eventually(async () => (await place.query(OTHER_SESSIONS)).length === 0);
    const rows = await place.query(`SELECT relname, seq_tup_read::int AS scanned, n_tup_upd::int AS updated,
      (n_tup_ins + n_tup_upd - n_tup_hot_upd)::int AS indexed FROM pg_stat_all_tables`);
    return Object.fromEntries(rows.map((row) => [row.relname, row]));
  };
  const before = await counts();
  const run = startStreaming(connection);
  const commits = 30;
  for (let id = 1; id <= commits; id++) {
    await db.query(`UPDATE cars SET name = 'y' WHERE id = ${id}; UPDATE vans SET name = 'y' WHERE id = ${id};
      DELETE FROM vans WHERE id = ${100 + id}`);
    await run.until(() => run.progress.get("cars")?.committedRows === id);
  }
  await run.stop();
  const after = await counts();
  const added = (table, count) => after[table][count] - before[table][count];
  expect([added("cars", "scanned"), added("vans", "scanned")]).toEqual([0, 0]);
  expect(added("pg_class", "updated")).toBeLessThan(commits / 2);
  expect(added("_rowtide_checkpoints", "indexed")).toBeLessThan(commits / 2);
});

test("in MySQL, a few changes read neither a history nor a mirror whole, nor a key's earlier versions", async () => {
  const rows = 10_000;
  const sql = `CREATE TABLE cars (id text PRIMARY KEY, n int); INSERT INTO cars SELECT n, 0 FROM generate_series(1, ${rows}) n;
    CREATE TABLE vans (id int PRIMARY KEY, n int); INSERT INTO vans SELECT id::int, n FROM cars`;
  const streams = [{ name: "cars", syncMode: HISTORY }, { name: "vans" }];
  const { db, place, connection } = await setUp("mysql", sql, { streams });
  await db.query("UPDATE cars SET n = n + 1 WHERE id = '1';".repeat(rows / 5));
  await connection.sync();
  // The server's own Handler_read counts would include its data dictionary, which other tests fill.
  const reads = async () => {
    const counts = await place.query(`SELECT OBJECT_NAME AS name, COUNT_FETCH AS fetched
      FROM performance_schema.table_io_waits_summary_by_table WHERE OBJECT_SCHEMA = DATABASE()`);
    return Object.fromEntries(counts.map(({ name, fetched }) => [name, Number(fetched)]));
  };
  const before = await reads();
  for (const table of ["cars", "vans"]) {
    await db.query(
      `UPDATE ${table} SET n = -1 WHERE id = '1'; DELETE FROM ${table} WHERE id = '2'; INSERT INTO ${table} VALUES (0)`,
    );
  }
  await connection.sync();
  const after = await reads();
  for (const table of ["cars", "vans"]) {
    // MySQL lists a renamed table only once it is opened again.
    const fetched = after[table] - (before[table] ?? 0);
    expect(fetched, table).toBeGreaterThan(0);
    expect(fetched, table).toBeLessThan(100);
  }
  expect(await place.query("SELECT n FROM cars WHERE id = '1' AND _ab_valid_to IS NULL")).toEqual([{ n: -1 }]);
});
