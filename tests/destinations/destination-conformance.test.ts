import { setTimeout as sleep } from "node:timers/promises";
import { BATCH_BYTES } from "@rowtide/core";
import { type DatabaseServer, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { newWarehouse } from "../airbyte/places.ts";
import { ALL_DATABASE_TYPES, ALL_DESTINATION_TYPES, newDestination } from "../destinations.ts";
import {
  APPEND,
  connect,
  createDestination,
  createSource,
  intercepted,
  overtakeNextCommit,
  pick,
  sorted,
  TOASTED,
} from "../pipeline.ts";

let postgres: DatabaseServer;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.stop());

const CARS = "CREATE TABLE cars (id int PRIMARY KEY, name text); INSERT INTO cars VALUES (1, 'one'), (2, 'two')";
const TWO_CARS = [
  [1, "one"],
  [2, "two"],
];
const SOFT = { cdc_deletion_mode: "Soft delete" };

/** It is only written to, so it knows no owners, soft deletes, rows without a key, or SQL. */
const AIRBYTE = "an Airbyte-protocol warehouse";
const newPlace = (type, settings?) => (type === AIRBYTE ? newWarehouse() : newDestination(type, postgres, settings));

async function setUp(type, sql, { streams, place: placeSettings, ...settings } = {}) {
  const db = await postgres.createDatabase();
  await db.query(sql);
  const place = await newPlace(type, placeSettings);
  const connection = await connect(createSource("postgres", db.configuration), place, streams, settings);
  return { db, place, connection, cars: async () => sorted(await place.rows("cars"), "id", "name") };
}

const carsIn = (syncMode) => ({ streams: [{ name: "cars", syncMode }] });

/** Makes the next job fail just before, or just after, its first call of the writer's `method`. */
async function failAt(connection, method, when, job) {
  const { destination } = connection;
  connection.destination = intercepted(destination, (name, call) => {
    if (name !== method) return call();
    return (when === "after" ? call() : Promise.resolve()).then(() => Promise.reject(new Error("injected")));
  });
  await expect(connection.sync(job)).rejects.toThrow("injected");
  connection.destination = destination;
}

describe.each([...ALL_DESTINATION_TYPES, AIRBYTE])("%s", (type) => {
  test("its check passes and leaves nothing behind", async () => {
    const place = await newPlace(type);
    const findings = await createDestination(place).check();
    expect(new Set(findings.map((finding) => finding.status))).toEqual(new Set(["passed"]));
    expect(await place.names()).toEqual([]);
  });

  test("an append stream holds the copy, then each change once and in order", async () => {
    const { db, place, connection } = await setUp(type, CARS, carsIn(APPEND));
    expect(await connection.sync()).toBe(2);
    await db.query("INSERT INTO cars VALUES (3, 'three'); UPDATE cars SET name = 'drei' WHERE id = 3");
    await db.query("UPDATE cars SET id = 4 WHERE id = 3; DELETE FROM cars WHERE id = 1");
    expect(await connection.sync()).toBe(5);
    expect(await connection.sync()).toBe(0);

    const rows = await place.rows("cars");
    expect(rows.map((row) => [row.id, row.name, row._ab_cdc_deleted_at !== null])).toEqual([
      [1, "one", false],
      [2, "two", false],
      [3, "three", false],
      [3, "drei", false],
      [3, null, true],
      [4, "drei", false],
      [1, null, true],
    ]);
    for (let row = 2; row < rows.length; row++) {
      expect(rows[row]._ab_cdc_cursor).toBeGreaterThan(rows[row - 1]._ab_cdc_cursor);
      expect(rows[row]._ab_cdc_lsn).toBeGreaterThanOrEqual(rows[row - 1]._ab_cdc_lsn);
    }
    expect(rows[6]._ab_cdc_deleted_at).toBe(rows[6]._ab_cdc_updated_at);
  });

  test("an overwrite shows the old rows until the new ones are whole", async () => {
    const { db, place, connection, cars } = await setUp(type, CARS, carsIn("full_refresh_overwrite"));
    await connection.sync();
    await db.query("DELETE FROM cars WHERE id = 1; INSERT INTO cars VALUES (3, 'three')");
    await failAt(connection, "commit", "before");
    expect(await cars()).toEqual(TWO_CARS);
    await connection.sync();
    expect(await cars()).toEqual([TWO_CARS[1], [3, "three"]]);
    expect(await place.names()).toEqual(["cars"]);
    expect((await place.rows("cars"))[0]).not.toHaveProperty("_ab_cdc_cursor");
  });

  test("a full refresh appends one copy for each job, however often the job is tried", async () => {
    const { connection, cars } = await setUp(type, CARS, carsIn("full_refresh_append"));
    await connection.sync();
    await failAt(connection, "commit", "before", { id: "second" });
    await failAt(connection, "commit", "after", { id: "second" });
    await connection.sync({ id: "second" });
    expect(await cars()).toEqual([TWO_CARS[0], TWO_CARS[0], TWO_CARS[1], TWO_CARS[1]]);
  });

  test("a failure on either side of a commit loses and doubles nothing", async () => {
    const { db, connection, cars } = await setUp(type, CARS, carsIn(APPEND));
    await failAt(connection, "commit", "before");
    await failAt(connection, "commit", "after");
    await db.query("INSERT INTO cars VALUES (3, 'three')");
    await failAt(connection, "commit", "before");
    expect(await cars()).toEqual(TWO_CARS);
    await failAt(connection, "commit", "after");
    await connection.sync();
    expect(await cars()).toEqual([...TWO_CARS, [3, "three"]]);
  });

  test("a commit that fails while later changes are being written loses and doubles nothing", async () => {
    const { db, place, connection } = await setUp(type, CARS, carsIn(APPEND));
    await connection.sync();
    const { destination } = connection;
    let lastId = 2;
    for (const isStored of [false, true]) {
      // Each of these transactions fills a batch.
      for (const _ of [1, 2, 3]) await db.query(`INSERT INTO cars VALUES (${++lastId}, repeat('x', ${BATCH_BYTES}))`);
      let commits = 0;
      connection.destination = intercepted(destination, (name, call) => {
        if (name === "isDue") return true;
        if (name !== "commit") return call();
        commits++;
        return (isStored ? call() : Promise.resolve())
          .then(() => sleep(100))
          .then(() => Promise.reject(new Error("injected")));
      });
      await expect(connection.sync()).rejects.toThrow("injected");
      expect(commits).toBe(1);
      connection.destination = destination;
      await connection.sync();
    }
    expect(pick(await place.rows("cars"), "id").flat()).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
  });

  test("clear empties a stream and the next sync copies it; refresh keeps appended rows", async () => {
    const { db, connection, cars } = await setUp(type, CARS, carsIn(APPEND));
    await connection.sync();
    await connection.sync({ type: "clear" });
    expect(await cars()).toEqual([]);
    await connection.sync();
    await db.query("UPDATE cars SET name = 'uno' WHERE id = 1");
    expect(await connection.sync({ type: "refresh" })).toBe(3);
    expect(await cars()).toEqual([[1, "one"], [1, "uno"], [1, "uno"], TWO_CARS[1], TWO_CARS[1]]);
  });

  test("a switch of mode neither doubles a copy nor erases appended rows", async () => {
    const { connection, cars } = await setUp(type, CARS, carsIn("full_refresh_overwrite"));
    await connection.sync();
    await connection.choose(carsIn(APPEND).streams);
    await connection.sync();
    expect(await cars()).toEqual(TWO_CARS);
    await connection.choose(carsIn("full_refresh_overwrite").streams);
    await expect(connection.sync()).rejects.toMatchObject({ code: "STREAM_NEEDS_CLEARING" });
  });

  test("odd, long and clashing names stay apart", async () => {
    const long = "é".repeat(31);
    const columns = `id int PRIMARY KEY, "a b""; --" text, "Select" text, "select" text, _airbyte_meta text, rowid text`;
    const tables = ["public.t", "other.t", 'public."T"', `public."${long}a"`, `public."${long}b"`, `public."../x'""y"`];
    const create = tables.map((name) => `CREATE TABLE ${name} (${columns});`).join("");
    const { db, place, connection } = await setUp(type, `CREATE SCHEMA other; ${create}`, { prefix: "p_" });
    await connection.sync();
    for (const [index, name] of tables.entries())
      await db.query(`INSERT INTO ${name} VALUES (${index}, 'a', 'b', 'c', 'd', 'e')`);
    await connection.sync();

    const names = await place.names();
    expect(names).toContain("p_other_t");
    const rows = [];
    for (const name of names) rows.push(...(await place.rows(name)));
    expect([names.length, sorted(rows, "id").flat()]).toEqual([6, [0, 1, 2, 3, 4, 5]]);
    for (const row of rows) expect(Object.values(row)).toEqual(expect.arrayContaining([..."abcde"]));
  });

  test("an append stream follows columns that come, go and widen between syncs", async () => {
    const { db, place, connection } = await setUp(type, CARS, carsIn(APPEND));
    await connection.sync();
    await db.query("INSERT INTO cars VALUES (3, 'three')");
    await db.query("ALTER TABLE cars ADD seats int; INSERT INTO cars VALUES (4, 'four', 4)");
    await db.query("ALTER TABLE cars DROP name, ALTER seats TYPE bigint; INSERT INTO cars VALUES (5, 5000000000)");
    await connection.sync();
    const rows = (await place.rows("cars")).slice(2);
    expect(rows.map((row) => [row.id, row.name ?? null, row.seats ?? null])).toEqual([
      [3, "three", null],
      [4, "four", 4],
      [5, null, 5000000000],
    ]);
  });

  test("only selected fields leave the source, and an added stream alone is copied", async () => {
    const streams = [{ name: "cars", selectedFields: ["id"] }];
    const { db, place, connection } = await setUp(type, `${CARS}; CREATE TABLE more (LIKE cars INCLUDING ALL)`, {
      streams,
    });
    await connection.sync();
    await db.query("INSERT INTO cars VALUES (3, 'three'); INSERT INTO more VALUES (9, 'nine')");
    await connection.choose([...streams, { name: "more" }]);
    expect(await connection.sync()).toBe(2);
    expect(sorted(await place.rows("cars"), "id", "name")).toEqual([1, 2, 3].map((id) => [id, undefined]));
    expect(pick(await place.rows("more"), "name")).toEqual([["nine"]]);
  });
});

describe.each(ALL_DESTINATION_TYPES)("the tables of %s", (type) => {
  test("what another connection made is never written to, and what a user removed is made again", async () => {
    const { db, place, connection, cars } = await setUp(type, CARS);
    await connection.sync();
    const other = await connect(createSource("postgres", db.configuration), place);
    await expect(other.sync()).rejects.toMatchObject({ code: "DESTINATION_NAME_TAKEN" });
    await expect(other.sync({ type: "clear" })).rejects.toMatchObject({ code: "DESTINATION_NAME_TAKEN" });
    await place.drop("cars");
    await connection.sync();
    expect(await cars()).toEqual(TWO_CARS);

    await place.drop("cars");
    await db.query("INSERT INTO cars VALUES (3, 'three')");
    await other.sync();
    await expect(connection.sync()).rejects.toMatchObject({ code: "DESTINATION_NAME_TAKEN" });
    expect(await cars()).toHaveLength(3);
  });
});

describe.each([...ALL_DATABASE_TYPES, AIRBYTE])("a mirror in %s", (type) => {
  test("takes many changes of one key, key swaps and truncates", async () => {
    const { db, connection, cars } = await setUp(type, CARS);
    await connection.sync();
    await db.query(`UPDATE cars SET id = 9 WHERE id = 1; UPDATE cars SET id = 1 WHERE id = 2; UPDATE cars SET id = 2 WHERE id = 9;
      INSERT INTO cars VALUES (3, 'a'); UPDATE cars SET name = 'b' WHERE id = 3; DELETE FROM cars WHERE id = 3;
      INSERT INTO cars VALUES (3, 'c'), (4, 'd'); DELETE FROM cars WHERE id = 4`);
    await connection.sync();
    expect(await cars()).toEqual([
      [1, "two"],
      [2, "one"],
      [3, "c"],
    ]);
    await db.query("INSERT INTO cars VALUES (5, 'e'); TRUNCATE cars; INSERT INTO cars VALUES (1, 'f')");
    await connection.sync();
    expect(await cars()).toEqual([[1, "f"]]);
  });

  test("takes changes of one key that are spread over the batches of one commit", async () => {
    const { db, place, connection } = await setUp(
      type,
      `${CARS}; ALTER TABLE cars ALTER name SET STORAGE EXTERNAL; CREATE TABLE vans (LIKE cars INCLUDING ALL);
       CREATE TABLE filler (id serial PRIMARY KEY, text text)`,
    );
    await connection.sync();
    connection.destination = intercepted(connection.destination, (name, call) => name !== "isDue" && call());
    const transactions = [
      "INSERT INTO $t VALUES (9, 'first')",
      "INSERT INTO $t VALUES (3, 'new'), (4, 'brief'), (5, 'moves'); DELETE FROM $t WHERE id = 1",
      "UPDATE $t SET name = '$t' WHERE id IN (2, 3); DELETE FROM $t WHERE id = 4",
      "INSERT INTO $t VALUES (1, 'back'), (7, repeat('$t', 2000)); UPDATE $t SET id = 6 WHERE id = 5",
      "UPDATE $t SET id = 8 WHERE id = 7; UPDATE $t SET name = 'between' WHERE id = 3",
      "DELETE FROM $t WHERE id = 2; UPDATE $t SET name = 'last' WHERE id = 3; INSERT INTO $t VALUES (7, 'again')",
      "UPDATE $t SET name = 'and again' WHERE id = 7; DELETE FROM $t WHERE id = 9",
      "INSERT INTO $t VALUES (10, 'alone')",
      "UPDATE $t SET name = 'no longer' WHERE id = 10",
      "TRUNCATE vans",
      "INSERT INTO $t VALUES (4, 'after'); DELETE FROM $t WHERE id = 6",
    ];
    for (const sql of transactions) {
      const endsBatch = `INSERT INTO filler (text) VALUES (repeat('x', ${BATCH_BYTES}))`;
      await db.query([sql.replaceAll("$t", "cars"), sql.replaceAll("$t", "vans"), endsBatch].join("; "));
    }
    await connection.sync();
    for (const table of ["cars", "vans"]) {
      expect(sorted(await place.rows(table), "id", "name")).toEqual(
        sorted(await db.query(`TABLE ${table}`), "id", "name"),
      );
    }
  });

  test("keeps a large value that an update leaves out, also under a new key", async () => {
    const { db, place, connection } = await setUp(
      type,
      `CREATE TABLE docs (id int PRIMARY KEY, body text, n int); INSERT INTO docs SELECT n, n || ${TOASTED}, 0 FROM generate_series(1, 3) n`,
    );
    await connection.sync();
    await db.query(`UPDATE docs SET n = 1; UPDATE docs SET id = 9 WHERE id = 1; UPDATE docs SET id = 1 WHERE id = 2;
      INSERT INTO docs VALUES (4, ${TOASTED}, 0); UPDATE docs SET n = n + 1`);
    await connection.sync();
    const fields = ["id", "body", "n"];
    expect(sorted(await place.rows("docs"), ...fields)).toEqual(
      sorted(await db.query("SELECT * FROM docs"), ...fields),
    );
  });
});

describe.each(ALL_DATABASE_TYPES)("a mirror in the database %s", (type) => {
  test("with soft deletes marks deleted, truncated and vanished rows and keeps their values", async () => {
    const { db, place, connection } = await setUp(type, `${CARS}, (3, 'three'), (4, 'four')`, { place: SOFT });
    const gone = async () => (await place.rows("cars")).filter((row) => row._ab_cdc_deleted_at !== null);
    await connection.sync();
    await db.query("DELETE FROM cars WHERE id <= 2; INSERT INTO cars VALUES (2, 'back')");
    await connection.sync();
    expect(pick(await gone(), "id", "name")).toEqual([[1, "one"]]);

    await db.query("DELETE FROM cars WHERE id = 3; ALTER TABLE cars ADD seats int DEFAULT 4");
    await connection.sync();
    expect(sorted(await gone(), "id", "name")).toEqual([
      [1, "one"],
      [3, "three"],
    ]);
    await db.query("TRUNCATE cars");
    await connection.sync();
    expect(sorted(await gone(), "name", "seats")).toEqual([
      ["back", 4],
      ["four", 4],
      ["one", null],
      ["three", null],
    ]);

    connection.destination = createDestination({
      ...place,
      configuration: { ...place.configuration, cdc_deletion_mode: "Hard delete" },
    });
    await expect(connection.sync()).rejects.toMatchObject({ code: "STREAM_NEEDS_CLEARING" });
    await connection.sync({ type: "clear" });
    await connection.sync();
    expect(await place.rows("cars")).toEqual([]);
  });

  test.each([{}, SOFT])("of a table with no key counts equal rows (%o)", async (settings) => {
    const { db, place, connection } = await setUp(
      type,
      `CREATE TABLE log (a int, b json); ALTER TABLE log REPLICA IDENTITY FULL;
       INSERT INTO log VALUES (1, '{}'), (1, '{}'), (1, '{}'), (NULL, NULL), (NULL, NULL)`,
      { place: settings },
    );
    await connection.sync();
    await db.query(`DELETE FROM log WHERE ctid IN ('(0,1)', '(0,4)'); UPDATE log SET a = 2 WHERE ctid = '(0,2)';
      INSERT INTO log VALUES (3, '[]'), (3, '[]'); DELETE FROM log WHERE ctid = '(0,7)'`);
    for (const job of ["sync", "refresh"]) {
      await connection.sync({ type: job });
      const rows = await place.rows("log");
      const live = rows.filter((row) => row._ab_cdc_deleted_at === null);
      const source = await db.query(`SELECT a, ${type === "mysql" ? "b::text" : "b"} FROM log`);
      expect(sorted(live, "a", "b")).toEqual(sorted(source, "a", "b"));
      expect(rows.length - live.length).toBe(settings === SOFT ? 3 : 0);
    }
  });

  test("follows DDL by a new copy that keeps dropped columns and the user's view", async () => {
    const { db, place, connection } = await setUp(type, `${CARS}; ALTER TABLE cars ADD price int DEFAULT 1`);
    await connection.sync();
    await place.query("CREATE VIEW report AS SELECT id FROM cars");
    await db.query("ALTER TABLE cars DROP name, ADD seats int DEFAULT 7, ALTER price TYPE text USING price || '!'");
    await db.query("INSERT INTO cars VALUES (3)");
    await connection.sync();
    await db.query("UPDATE cars SET seats = 8 WHERE id = 1");
    await connection.sync();
    expect(sorted(await place.rows("cars"), "id", "name", "price", "seats")).toEqual([
      [1, "one", "1!", 8],
      [2, "two", "1!", 7],
      [3, null, "1", 7],
    ]);
    expect(await place.query("SELECT * FROM report")).toHaveLength(3);
  });

  test("leaves out a new column where the connection ignores schema changes", async () => {
    const { db, place, connection } = await setUp(type, CARS, { schemaPolicy: "ignore" });
    await connection.sync();
    await db.query("ALTER TABLE cars ADD secret text; INSERT INTO cars VALUES (3, 'three', 'x')");
    expect(await connection.sync()).toBe(1);
    expect((await place.rows("cars"))[2]).not.toHaveProperty("secret");
    expect(connection.logs.join()).toContain("secret is ignored");
  });

  test("gives each commit a later _airbyte_extracted_at, in the source's schema if asked", async () => {
    const { db, place, connection } = await setUp(type, `CREATE SCHEMA shop; SET search_path = shop; ${CARS}`, {
      namespaceDefinition: "source",
    });
    await connection.sync();
    await db.query("UPDATE cars SET name = 'uno' WHERE id = 1");
    await connection.sync();
    const newest =
      "SELECT id FROM shop.cars WHERE _airbyte_extracted_at > (SELECT min(_airbyte_extracted_at) FROM shop.cars)";
    expect(await place.query(newest)).toEqual([{ id: 1 }]);
  });

  test("commits nothing once the epoch has moved on, though its session lives", async () => {
    const { db, place, connection, cars } = await setUp(type, CARS);
    await connection.sync();
    await db.query("UPDATE cars SET name = 'stale' WHERE id = 1");
    connection.destination = intercepted(connection.destination, (name, call) =>
      name === "commit" ? place.query("UPDATE _rowtide_connections SET epoch = epoch + 1").then(call) : call(),
    );
    await expect(connection.sync()).rejects.toMatchObject({ code: "TAKEN_OVER" });
    expect(await cars()).toEqual(TWO_CARS);
  });

  test("shuts out an attempt that wakes after it was taken over", async () => {
    const { db, place, connection, cars } = await setUp(type, CARS);
    await connection.sync();
    await db.query("UPDATE cars SET name = 'stale' WHERE id = 1");
    overtakeNextCommit(connection, () => db.query("UPDATE cars SET name = 'fresh' WHERE id = 1"));
    await expect(connection.sync()).rejects.toMatchObject({ retryable: true });
    expect(await cars()).toEqual([[1, "fresh"], TWO_CARS[1]]);
    expect(await place.names()).toEqual(["cars"]);
  });
});

test("PostgreSQL's refusal of a statement is reported, though rows for later ones were sent after it", async () => {
  const { db, place, connection, cars } = await setUp("postgres", CARS);
  await connection.sync();
  await place.query("ALTER TABLE cars ADD CONSTRAINT short CHECK (length(name) < 6)");
  await db.query("UPDATE cars SET name = 'too long' WHERE id = 1; INSERT INTO cars VALUES (3, 'three')");
  await expect(connection.sync()).rejects.toThrow(/violates check constraint "short"/);
  expect(await cars()).toEqual(TWO_CARS);
  await place.query("ALTER TABLE cars DROP CONSTRAINT short");
  await connection.sync();
  expect(await cars()).toEqual([[1, "too long"], TWO_CARS[1], [3, "three"]]);
});
