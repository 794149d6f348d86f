import { PostgresConnection } from "@rowtide/postgres";
import { type DatabaseServer, eventually, freePort, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { newDestination } from "../destinations.ts";
import { APPEND, connect, createSource, intercepted, MIRROR, pick, sorted, TOASTED } from "../pipeline.ts";

let postgres: DatabaseServer;
beforeAll(async () => {
  postgres = await startPostgres({ tls: true });
});
afterAll(() => postgres.stop());

const T = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')";
let users = 0;

async function database(sql) {
  const db = await postgres.createDatabase();
  await db.query(sql);
  return db;
}

async function withUser(db, attributes) {
  const username = `user_${++users}`;
  await db.query(`CREATE ROLE ${username} ${attributes} LOGIN PASSWORD 'secret'`);
  return { ...db.configuration, username, password: "secret" };
}

async function setUp(sql, syncMode = MIRROR, settings = {}) {
  const db = await database(sql);
  const place = await newDestination("postgres", postgres);
  const source = createSource("postgres", { ...db.configuration, ...settings });
  const connection = await connect(source, place, [{ name: "t", syncMode }]);
  await connection.sync();
  const expectEqual = async (...fields) =>
    expect(sorted(await place.rows("t"), ...fields)).toEqual(sorted(await db.query("SELECT * FROM t"), ...fields));
  return { db, place, source, connection, expectEqual, slot: (await source.logStatus(connection.reader)).slot };
}

const failures = async (configuration, scope) =>
  (await createSource("postgres", configuration).check(scope)).filter((finding) => finding.status === "failed");
const codes = (findings) => findings.map((finding) => finding.code);
const ownObjects = async (db) =>
  (
    await db.query(`SELECT slot_name AS name FROM pg_replication_slots WHERE database = current_database()
      UNION ALL SELECT pubname FROM pg_publication ORDER BY 1`)
  ).map((row) => row.name);

describe("the check", () => {
  test("names a wrong password, a closed port, and an unknown database or schema", async () => {
    const { configuration } = await database(T);
    const cases = [
      [{ password: "wrong" }, "PG_WRONG_PASSWORD"],
      [{ password: "" }, "PG_WRONG_PASSWORD"],
      [{ port: await freePort() }, "CONNECTION_REFUSED"],
      [{ database: "nope" }, "PG_NO_DATABASE"],
      [{ schemas: ["nope", " Public "] }, "PG_NO_SCHEMA"],
    ];
    for (const [change, code] of cases) {
      expect(await failures({ ...configuration, ...change })).toEqual([
        expect.objectContaining({ code, hint: expect.stringMatching(/\w/) }),
      ]);
    }
  });

  test("passes a user who may read only some columns for just those, and their key", async () => {
    const db = await database(`${T}; CREATE PUBLICATION p FOR TABLE t`);
    const configuration = { ...(await withUser(db, "REPLICATION")), replication_method: { publication: "p" } };
    await db.query(`GRANT SELECT (v) ON t TO ${configuration.username}`);
    const source = createSource("postgres", configuration);
    const unmet = async (logged, selectedFields?) => {
      const findings = await source.check({ streams: [{ namespace: "public", name: "t", logged, selectedFields }] });
      return findings.filter(({ status }) => status === "failed");
    };
    expect(await failures(configuration)).toEqual([]);
    expect(await unmet(false, ["v"])).toEqual([]);
    expect(codes(await unmet(false))).toEqual(["PG_NO_SELECT"]);
    const [key] = await unmet(true, ["v"]);
    expect(key.message).toContain("may not read id of public.t");

    await db.query(key.sql);
    expect(await unmet(true)).toEqual([]);
    const place = await newDestination("local-json");
    await (await connect(source, place)).sync();
    expect(pick(await place.rows("t"), "id")).toEqual([[1]]);
  });

  test("names every missing right at once, and its SQL is enough for a sync", async () => {
    const db = await database(`CREATE SCHEMA s; SET search_path = s; ${T}`);
    const configuration = { ...(await withUser(db, "")), schemas: ["s"] };
    const unmet = await failures(configuration);
    expect(codes(unmet)).toEqual(["PG_NO_SELECT", "PG_REPLICATION_ROLE", "PG_CANNOT_PUBLISH"]);
    for (const { sql } of unmet) await db.query(sql);

    const mended = { ...configuration, replication_method: { publication: "rowtide" } };
    expect(await failures(mended)).toEqual([]);
    const place = await newDestination("local-json");
    const connection = await connect(createSource("postgres", mended), place);
    await connection.sync();
    await db.query("INSERT INTO t VALUES (2, 'b')");
    await connection.sync();
    await connection.sync({ type: "refresh" });
    expect(pick(await place.rows("t"), "id").flat()).toEqual([1, 2, 1, 2]);
    await connection.source.release(connection.reader);
    expect(await ownObjects(db)).toEqual(["rowtide"]);
  });

  test("names wal_level and TLS on a server that lacks them, where full refresh still works", async () => {
    const plain = await startPostgres({ settings: { wal_level: "replica" } });
    try {
      const db = await plain.createDatabase();
      await db.query(T);
      expect(await failures(db.configuration)).toMatchObject([{ sql: "ALTER SYSTEM SET wal_level = logical;" }]);
      expect(codes(await failures({ ...db.configuration, ssl: true }))).toEqual(["PG_TLS_FAILED"]);
      const place = await newDestination("local-json");
      const logged = await connect(createSource("postgres", db.configuration), place);
      await expect(logged.sync()).rejects.toMatchObject({ code: "PG_WAL_LEVEL", retryable: false });
      expect(await ownObjects(db)).toEqual([]);

      const standard = { ...db.configuration, replication_method: { method: "standard" } };
      expect(await failures(standard)).toEqual([]);
      expect(await (await connect(createSource("postgres", standard), place)).sync()).toBe(1);
    } finally {
      await plain.stop();
    }
  });

  test("verifies the certificate as far as the TLS mode asks", async () => {
    const { configuration } = await database(T);
    const withTls = async (host, mode, ca_certificate) =>
      codes(await failures({ ...configuration, host, ssl_mode: { mode, ca_certificate } }));
    expect(await withTls("localhost", "verify-full", postgres.ca.replaceAll("\n", "\r\n"))).toEqual([]);
    expect(await withTls("127.0.0.1", "verify-full", postgres.ca)).toEqual(["PG_TLS_FAILED"]);
    expect(await withTls("127.0.0.1", "VERIFY_CA", postgres.ca)).toEqual([]);
    expect(await withTls("localhost", "verify-ca")).toEqual(["PG_TLS_FAILED"]);
    expect(await withTls("127.0.0.1", "require")).toEqual([]);
  });

  test("warns that WAL piles up between syncs that are far apart", async () => {
    const source = createSource("postgres", (await database(T)).configuration);
    expect(codes(await source.check({ longestPauseSeconds: 86400 }))).toContain("PG_WAL_MAY_FILL_DISK");
    expect(codes(await source.check({ longestPauseSeconds: 60 }))).not.toContain("PG_WAL_MAY_FILL_DISK");
  });
});

describe("slots and publications", () => {
  test("the slot shows the WAL that it holds, moves with each sync, and goes with the connection", async () => {
    const { db, source, connection, slot } = await setUp(T);
    await db.query("CREATE TABLE unsynced AS SELECT generate_series(1, 50000)");
    expect((await source.logStatus(connection.reader)).retainedBytes).toBeGreaterThan(1_000_000);
    const [{ lsn }] = await db.query("SELECT pg_current_wal_lsn() AS lsn");
    await connection.sync();
    const moved = "SELECT confirmed_flush_lsn >= $1 AS moved FROM pg_replication_slots WHERE slot_name = $2";
    expect(await db.query(moved, [lsn, slot])).toEqual([{ moved: true }]);
    expect(await ownObjects(db)).toEqual([slot, slot]);
    await source.release(connection.reader);
    await source.release(connection.reader);
    expect(await ownObjects(db)).toEqual([]);
  });

  test("a replication connection is opened ahead only when the log has moved", async ({ onTestFinished }) => {
    const { db, source, connection } = await setUp(T);
    const opening = vi.spyOn(PostgresConnection, "open");
    onTestFinished(() => opening.mockRestore());
    const open = () => source.open(connection.reader, { signal: new AbortController().signal, log: console });
    const opensAhead = async (meanwhile) => {
      const earlier = await open();
      const [tables, from] = [
        await earlier.describe([{ namespace: "public", name: "t" }]),
        await earlier.currentPosition(),
      ];
      await Promise.all([earlier.close(), db.query(meanwhile)]);
      const session = await open();
      opening.mockClear();
      expect(await session.follow(tables, from)).toEqual({ state: "intact" });
      await session.close();
      return opening.mock.calls.some(([, options]) => options.replication);
    };
    expect(await opensAhead("UPDATE t SET v = 'b'")).toBe(true);
    // The server writes WAL of its own now and then.
    await eventually(async () => !(await opensAhead("SELECT 1")));
  });

  test("the user's own are used and stay, and a second connection gets a slot of its own", async () => {
    const db = await database(
      `${T}; CREATE TABLE u (id int PRIMARY KEY); CREATE PUBLICATION "My 'pub'" FOR ALL TABLES`,
    );
    await db.query("SELECT pg_create_logical_replication_slot('mine', 'pgoutput')");
    const replication_method = { publication: "My 'pub'", replication_slot: "mine" };
    const source = createSource("postgres", { ...db.configuration, replication_method });
    const connections = [];
    for (const ordinal of [1, 2]) {
      const connection = await connect(source, await newDestination("local-json"), [{ name: "t" }]);
      connection.reader.ordinal = ordinal;
      await connection.sync();
      connections.push(connection);
    }
    await db.query("INSERT INTO u VALUES (1); INSERT INTO t VALUES (2, 'b')");
    for (const connection of connections) {
      expect(await connection.sync()).toBe(1);
      await source.release(connection.reader);
    }
    expect(await ownObjects(db)).toEqual(["My 'pub'", "mine"]);
  });

  test("a publication that leaves something out stops the sync, and its SQL mends it", async () => {
    const sql = `${T}; CREATE PUBLICATION p FOR TABLE t`;
    const { db, connection, expectEqual } = await setUp(sql, MIRROR, { replication_method: { publication: "p" } });
    for (const [id, change] of ["SET (publish = 'insert')", "DROP TABLE t"].entries()) {
      await db.query(`ALTER PUBLICATION p ${change}`);
      await db.query(`UPDATE t SET v = '${id}'`);
      const error = await connection.sync().catch((error) => error);
      await db.query(error.hint.slice(error.hint.indexOf("ALTER")));
      await connection.sync();
      await expectEqual("id", "v");
    }
  });

  test("a table with no identity is never published, so the application's updates go on", async () => {
    const db = await database(
      `${T}; CREATE TABLE n (a int); INSERT INTO n VALUES (1); CREATE TABLE child () INHERITS (t)`,
    );
    const place = await newDestination("postgres", postgres);
    const connection = await connect(createSource("postgres", db.configuration), place);
    await connection.sync();
    await db.query("INSERT INTO child VALUES (5, 'e'); UPDATE n SET a = 2; UPDATE child SET v = 'f'");
    await connection.sync();
    expect([pick(await place.rows("n"), "a"), pick(await place.rows("t"), "id")]).toEqual([[[2]], [[1]]]);
    await expect(connection.choose([{ name: "n", syncMode: MIRROR }])).rejects.toMatchObject({
      hint: expect.stringContaining('ALTER TABLE "public"."n" REPLICA IDENTITY FULL;'),
    });

    await db.query("ALTER TABLE t DROP CONSTRAINT t_pkey");
    await expect(connection.sync()).rejects.toMatchObject({ code: "PG_NO_REPLICA_IDENTITY" });
    await db.query("UPDATE t SET v = 'still allowed'");
  });

  test("row-level security stops the sync instead of hiding rows", async () => {
    const db = await database(
      `${T}; ALTER TABLE t ENABLE ROW LEVEL SECURITY; GRANT SELECT ON t TO PUBLIC; CREATE PUBLICATION p FOR TABLE t`,
    );
    const configuration = { ...(await withUser(db, "REPLICATION")), replication_method: { publication: "p" } };
    const connection = await connect(createSource("postgres", configuration), await newDestination("local-json"));
    await expect(connection.sync()).rejects.toMatchObject({ code: "PG_ROW_SECURITY" });
    await connection.choose([{ name: "t", syncMode: "full_refresh_overwrite" }]);
    await expect(connection.sync()).rejects.toMatchObject({ code: "PG_ROW_SECURITY" });
  });
});

describe("a log that does not continue", () => {
  const recreate = (slot) =>
    `SELECT pg_drop_replication_slot('${slot}'); SELECT pg_create_logical_replication_slot('${slot}', 'pgoutput')`;

  test("has a mirror copied again", async () => {
    const { db, connection, expectEqual, slot } = await setUp(T);
    for (const [id, loss] of [recreate(slot), `SELECT pg_drop_replication_slot('${slot}')`].entries()) {
      await db.query(`DELETE FROM t; INSERT INTO t VALUES (${id + 5}, 'x')`);
      await db.query(loss);
      await connection.sync();
      await expectEqual("id");
    }
  });

  test.each([
    [APPEND, {}],
    [MIRROR, { replication_method: { invalid_cdc_cursor_position_behavior: "Fail sync" } }],
  ])("stops %s %j until it is refreshed", async (mode, settings) => {
    const { db, place, connection, slot } = await setUp(T, mode, settings);
    await db.query("INSERT INTO t VALUES (2, 'b')");
    await db.query(recreate(slot));
    await expect(connection.sync()).rejects.toMatchObject({ code: "LOG_LOST", retryable: false });
    await connection.sync({ type: "refresh" });
    expect(sorted(await place.rows("t"), "id").flat()).toEqual(mode === APPEND ? [1, 1, 2] : [1, 2]);
  });

  test("stops and asks when the source is another database", async () => {
    const { place, connection } = await setUp(T);
    connection.source = createSource("postgres", (await database(`${T}, (2, 'b')`)).configuration);
    await expect(connection.sync()).rejects.toMatchObject({ code: "SOURCE_CHANGED" });
    await connection.sync({ type: "refresh" });
    expect(await place.rows("t")).toHaveLength(2);
  });
});

describe("what the log leaves out", () => {
  const PARTITIONED = `CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
    CREATE TABLE high (v text, id int PRIMARY KEY); ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
    INSERT INTO t VALUES (1, 'a'), (2, 'b'), (11, 'c'); CREATE PUBLICATION by_leaf FOR TABLE t`;

  test.each([undefined, "by_leaf"])("partitions arrive under their parent (publication %s)", async (publication) => {
    const { db, source, connection, expectEqual } = await setUp(PARTITIONED, MIRROR, {
      replication_method: { publication },
    });
    expect(pick(await source.discover(), "name")).toEqual([["t"]]);
    await db.query("UPDATE t SET id = 12 WHERE id = 1; UPDATE t SET v = 'z' WHERE id = 11");
    expect(await connection.sync()).toBe(3);
    await expectEqual("id", "v");
    for (const change of ["TRUNCATE low", "ALTER TABLE t DETACH PARTITION high"]) {
      await db.query(change);
      await connection.sync();
      await expectEqual("id", "v");
    }
  });

  test("DDL that changes rows reaches a mirror, and maintenance copies nothing", async () => {
    const { db, connection, expectEqual } = await setUp(
      `CREATE TYPE e AS ENUM ('x'); ${T}; ALTER TABLE t ADD e e DEFAULT 'x'`,
    );
    for (const change of [
      "ALTER TABLE t ALTER v TYPE text USING v || '!'",
      "ALTER TYPE e RENAME VALUE 'x' TO 'y'",
      "CREATE TYPE pair AS (a int, b e[]); ALTER TABLE t ADD p pair DEFAULT '(1,{y})'",
      "ALTER TYPE pair ADD ATTRIBUTE c int",
      "ALTER TABLE t DROP e, ADD e text; ALTER TABLE t ALTER p DROP DEFAULT",
      "ALTER TYPE e RENAME VALUE 'y' TO 'w'",
      "ALTER TABLE t DROP v, ADD v text DEFAULT 'new'",
      "ALTER TABLE t RENAME TO old; CREATE TABLE t (LIKE old INCLUDING ALL); INSERT INTO t VALUES (7)",
    ]) {
      await db.query(change);
      await connection.sync();
      await expectEqual("id", "v", "e", "p");
    }
    for (const maintenance of ["VACUUM FULL t", "CREATE INDEX ON t (v); ALTER TYPE e ADD VALUE 'z'"]) {
      await db.query(maintenance);
      expect(await connection.sync()).toBe(0);
    }
  });

  test("a generated column is right in a mirror", async () => {
    const { db, connection, expectEqual } = await setUp(
      `${T}; ALTER TABLE t ADD loud text GENERATED ALWAYS AS (upper(v)) STORED`,
    );
    await db.query("UPDATE t SET v = 'x'; INSERT INTO t VALUES (2, 'y'), (3, NULL)");
    await connection.sync();
    await expectEqual("id", "v", "loud");
  });

  test("an appended update gets its unchanged large value from the old row, or late and marked", async () => {
    const { db, place, connection } = await setUp(
      `CREATE TABLE t (id int PRIMARY KEY, body text, n int); INSERT INTO t VALUES (1, ${TOASTED}, 0), (2, ${TOASTED}, 0)`,
      APPEND,
    );
    await db.query(
      "UPDATE t SET n = 1; DELETE FROM t WHERE id = 2; ALTER TABLE t REPLICA IDENTITY FULL; UPDATE t SET n = 2",
    );
    await connection.sync();
    const rows = (await place.rows("t")).filter((row) => row.n > 0);
    expect(rows.map((row) => [row.id, row.body?.length, row._airbyte_meta?.changes[0].change])).toEqual([
      [1, 16000, "READ_LATE"],
      [2, undefined, "UNAVAILABLE"],
      [1, 16000, undefined],
    ]);
  });

  test("a table that is truncated between the snapshot and its copy is not taken for empty", async () => {
    const db = await database(T);
    const connection = await connect(createSource("postgres", db.configuration), await newDestination("local-json"));
    connection.destination = intercepted(connection.destination, (name, call) =>
      name === "stage" ? db.query("TRUNCATE t").then(call) : call(),
    );
    await expect(connection.sync()).rejects.toMatchObject({ code: "PG_TABLE_REWRITTEN", retryable: true });
  });
});

test("transactions arrive in commit order, and an asynchronous commit is not left behind", async () => {
  const { db, place, connection } = await setUp(T, APPEND);
  const slow = await db.connect();
  await slow.query("BEGIN; INSERT INTO t VALUES (2, 'begun first')");
  await db.query("SET synchronous_commit = off; INSERT INTO t VALUES (3, 'committed first')");
  expect(await connection.sync()).toBe(1);
  await slow.query("COMMIT");
  await slow.close();
  await connection.sync();
  expect(pick(await place.rows("t"), "id").flat()).toEqual([1, 3, 2]);
});

test("a wait for the snapshot names its blocker, and a cancelled job leaves no slot half made", async () => {
  const db = await database(T);
  const connection = await connect(createSource("postgres", db.configuration), await newDestination("local-json"));
  const blocker = await db.connect();
  const [{ pid }] = await blocker.query("BEGIN; INSERT INTO t VALUES (2, 'b'); SELECT pg_backend_pid() AS pid");
  const job = new AbortController();
  const syncing = connection.sync({ signal: job.signal });
  await eventually(() => connection.logs.join().includes(`pg_terminate_backend(${pid})`));
  job.abort(new Error("cancelled"));
  await expect(syncing).rejects.toThrow("cancelled");
  await eventually(async () => (await ownObjects(db)).length === 1);
  await blocker.close();
});
