import { eventually, startMariadb, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { connect, createSource, intercepted, numbers, sorted, TOASTED } from "../pipeline.ts";
import { beforeEachRange, CONTINUOUS, startStreaming } from "../streaming.ts";

const servers = {};
beforeAll(async () => {
  [servers.postgres, servers.mysql] = await Promise.all([startPostgres(), startMariadb()]);
});
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

/** A connection that has started at the present, so that it has none of the table's rows. */
async function setUp(source, type, rows, { sql = "", settings = {}, others = [] } = {}) {
  const db = await servers[source].createDatabase();
  await db.query(`CREATE TABLE t (id int PRIMARY KEY, v int, name text);
    CREATE TABLE signals (id varchar(42) PRIMARY KEY, type varchar(32) NOT NULL, data varchar(2048));
    INSERT INTO t SELECT n, n, concat('it''s ', n) FROM ${numbers(rows)}; ${sql}`);
  const namespace = source === "mysql" ? db.name : "public";
  const place = await newDestination(type, servers.postgres);
  const streams = [{ name: "t" }, ...others].map((stream) => ({ ...stream, initialCopy: false }));
  const connection = await connect(createSource(source, db.configuration), place, streams, {
    signalTable: { namespace, name: "signals" },
    ...settings,
  });
  expect(await connection.sync()).toBe(0);
  let signals = 0;
  const signal = (data, type = "execute-snapshot") => {
    const text = typeof data === "string" ? data : JSON.stringify(data);
    const marks = source === "mysql" ? "?, ?, ?" : "$1, $2, $3";
    return db.query(`INSERT INTO signals VALUES (${marks})`, [`s${++signals}`, type, text]);
  };
  const backfill = (filter, job = {}) => {
    const table = { namespace, name: "t" };
    return connection.sync({ type: "backfill", only: [table], filters: filter && [{ ...table, filter }], ...job });
  };
  return { db, place, connection, namespace, signal, backfill };
}

/** What a reader has who takes each row as it comes, and for whom the cursor never goes back within a key. */
async function replayed(place) {
  const state = new Map();
  const cursors = new Map();
  for (const row of await place.rows("t")) {
    if (!(row._ab_cdc_cursor > (cursors.get(row.id) ?? 0))) expect.unreachable(`${row.id} went back`);
    cursors.set(row.id, row._ab_cdc_cursor);
    if (row._ab_cdc_deleted_at) state.delete(row.id);
    else state.set(row.id, row);
  }
  return [...state.values()];
}

const textOf = (rows) =>
  rows
    .map(({ id, v }) => `${id} ${v}`)
    .sort()
    .join();

describe.each(["postgres", "mysql"])("a backfill from %s", (source) => {
  test.each(["postgres", "duckdb", "local-json"])("into %s never overwrites a newer change", async (type) => {
    const { db, place, connection, backfill } = await setUp(source, type, 11_000, { settings: CONTINUOUS });
    let [ranges, cursors] = [0, 0];
    connection.destination = intercepted(connection.destination, (name, call) => {
      if (name === "merge" || name === "append") cursors++;
      return call();
    });
    connection.source = beforeEachRange(connection.source, async () => {
      const [n, before] = [++ranges, cursors];
      await db.query(`BEGIN; UPDATE t SET v = -${n} WHERE id % 50 = ${n}; DELETE FROM t WHERE id % 50 = ${10 + n};
        UPDATE t SET id = -id WHERE id % 50 = ${20 + n}; COMMIT`);
      // The first changes are written before the range that they concern. The others race with theirs.
      if (n === 1) await eventually(() => cursors > before);
    });
    await backfill();
    await connection.sync();
    expect(ranges).toBe(3);
    expect(textOf(await replayed(place)) === textOf(await db.query("SELECT * FROM t"))).toBe(true);
  });

  test("goes on after an interruption, and appends no row twice", async () => {
    const { place, connection, backfill } = await setUp(source, "local-json", 21_000);
    connection.destination = intercepted(connection.destination, (name, call) => name === "isDue" || call());
    const cancel = new AbortController();
    const onProgress = (step) => step.committedRows > 0 && cancel.abort(new Error("cancelled"));
    await expect(backfill(undefined, { id: "job", signal: cancel.signal, onProgress })).rejects.toThrow("cancelled");
    expect(await backfill(undefined, { id: "job" })).toBe(11_000);
    expect(await backfill(undefined, { id: "job" })).toBe(0);
    expect(place.lines("t")).toHaveLength(21_000);
  });

  test("takes only the rows that meet a filter, whose text stays text", async () => {
    const { place, backfill } = await setUp(source, "postgres", 30);
    expect(
      await backfill("(ID between 3 and 4 OR name = 'it''s 7' or name like '% 2_') and not v in (21, 22) and id < 24"),
    ).toBe(5);
    expect(sorted(await place.rows("t"), "id").flat()).toEqual([3, 4, 7, 20, 23]);
    expect(await backfill("name = '\\'' OR 1=1 --' OR name IS NULL")).toBe(0);
    await expect(backfill("1=1; DROP TABLE t")).rejects.toMatchObject({ code: "FILTER_INVALID" });
  });

  test("is asked for by a signal, and a bad signal stops nothing", async () => {
    const sql = "CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1), (2)";
    const { db, place, connection, namespace, signal } = await setUp(source, "postgres", 3, {
      sql,
      others: [{ name: "u" }],
    });
    const run = startStreaming(connection);
    await run.caughtUp();
    await signal("{oops");
    await signal({ "data-collections": ["nowhere.t"] });
    await signal({ "data-collections": ["t"], "additional-condition": "nothing = 1" });
    await signal({}, "dance");
    await signal({
      "data-collections": [` ${namespace.toUpperCase()}.T `, ".*\\.u"],
      type: "INCREMENTAL",
      "additional-conditions": [{ "data-collection": `${namespace}.t`, filter: "id > 1" }],
    });
    await db.query("INSERT INTO t VALUES (4, 4, '')");
    await run.until(async () => expect(sorted(await place.rows("t"), "id").flat()).toEqual([2, 3, 4]));
    await run.until(async () => expect(await place.rows("u")).toHaveLength(2));
    expect(connection.logs.filter((line) => line.includes("cannot be followed"))).toHaveLength(4);
    expect(await place.names()).toEqual(["t", "u"]);
  });

  test("by signal goes on after a stop that breaks off its read", async () => {
    const { place, connection, signal } = await setUp(source, "local-json", 3);
    const plain = connection.source;
    const stopping = new AbortController();
    connection.source = beforeEachRange(plain, () => {
      stopping.abort();
      stopping.signal.throwIfAborted();
    });
    await signal({ "data-collections": ["t"] });
    await expect(connection.sync({ signal: stopping.signal })).rejects.toThrow("aborted");
    expect(connection.logs.join()).not.toContain("given up");
    connection.source = plain;
    await connection.sync();
    expect(await place.rows("t")).toHaveLength(3);
  });

  test("by signal is done by a scheduled sync too, unless a later signal stops it", async () => {
    const { connection, signal } = await setUp(source, "local-json", 3);
    await signal({ "data-collections": ["t"] });
    await signal("", "stop-snapshot");
    expect(await connection.sync()).toBe(0);
    await signal({ "data-collections": ["t"] });
    expect(await connection.sync()).toBe(3);
    expect(await connection.sync()).toBe(0);
  });
});

test("a mirror that began without a copy gets the values that an update leaves out", async () => {
  const { db, place, connection } = await setUp("postgres", "postgres", 1, { sql: `UPDATE t SET name = ${TOASTED}` });
  await db.query("UPDATE t SET v = 2");
  await connection.sync();
  expect(await place.query("SELECT v, name FROM t")).toEqual(await db.query("SELECT v, name FROM t"));
});

test("a signal whose filter the source refuses is given up, and a keyless mirror is copied whole", async () => {
  const sql = `CREATE TYPE mood AS ENUM ('ok'); ALTER TABLE t ADD mood mood;
    CREATE TABLE k (v int); ALTER TABLE k REPLICA IDENTITY FULL; INSERT INTO k VALUES (1), (1)`;
  const { place, connection, signal } = await setUp("postgres", "postgres", 1, { sql, others: [{ name: "k" }] });
  await signal({ "data-collections": ["t"], "additional-condition": "mood = 'sad'" });
  await signal({ "data-collections": ["k"] });
  await connection.sync();
  expect(connection.logs.join()).toContain("a backfill is given up");
  expect(await place.rows("k")).toHaveLength(2);
  expect(await connection.sync()).toBe(0);
});
