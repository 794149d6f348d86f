import { eventually, startMariadb, startPostgres } from "@rowtide/testkit";
import { describe, expect, test } from "vitest";
import { ALL_DATABASE_TYPES, newDestination } from "../destinations.ts";
import { APPEND, connect, createSource, intercepted, sorted } from "../pipeline.ts";
import { expectEqual, listed, SOFT, serverOf, setUp, synced } from "./setting.ts";

const UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
const SOURCE = `CREATE TABLE t (id int PRIMARY KEY, "Full Name" varchar(20), price numeric(10,2), ref uuid, weight float8, added text);
  INSERT INTO t SELECT n, 'n' || n, n / 4.0, '${UUID}', n / 8.0, NULL FROM generate_series(1, 5) n`;
const ADOPT = [{ name: "t", adopt: true }];
const TYPES = {
  postgres: { text: "varchar", time: "timestamptz", json: "jsonb" },
  duckdb: { text: "varchar", time: "timestamptz", json: "json" },
  mysql: { text: "varchar(1024)", time: "timestamp(6)", json: "json" },
};

/** As Airbyte declares a table. Row 1 is right; 2 is old; 3 is there twice; 4 is missing; 5 is marked; 9 is stray. */
function airbyteTable(to) {
  const { text, time, json } = TYPES[to];
  const rows = [
    [1],
    [2, "old"],
    [3, "earlier", 2023],
    [3],
    [5, "n5", 2024, "'2024-01-01T00:00:00Z'"],
    [9],
    ["NULL"],
  ].map(
    ([id, name = `n${id}`, year = 2024, deletedAt = "NULL"]) => `('raw ${id}', '${year}-01-01 00:00:00',
      '{"changes": [], "sync_id": 1}', 1, ${id}, '${name}', ${id} / 4.0, '${UUID}', ${id} / 8.0, 7, ${deletedAt})`,
  );
  return `CREATE TABLE t (_airbyte_raw_id varchar(36) NOT NULL, _airbyte_extracted_at ${time} NOT NULL,
      _airbyte_meta ${json} NOT NULL, _airbyte_generation_id bigint, id bigint, full_name ${text}, price decimal(38,9),
      ref ${text}, weight decimal(38,9), _ab_cdc_lsn decimal(38,9), _ab_cdc_deleted_at ${text});
    INSERT INTO t VALUES ${rows}; CREATE INDEX by_price ON t (price);
    CREATE VIEW names AS SELECT _airbyte_raw_id, id, full_name, price, ref FROM t WHERE _ab_cdc_deleted_at IS NULL`;
}

const INDEXES = {
  postgres: "SELECT 1 FROM pg_indexes WHERE indexname = 'by_price'",
  duckdb: "SELECT 1 FROM duckdb_indexes() WHERE index_name = 'by_price'",
  mysql: "SHOW INDEX FROM t WHERE key_name = 'by_price'",
};

describe.each(ALL_DATABASE_TYPES)("in %s", (to) => {
  test.each([
    ["hard", {}],
    ["soft", SOFT],
  ])("a table of Airbyte's is taken over in place, with %s deletes", async (_, destination) => {
    const { db, place, connection } = await setUp("postgres", to, SOURCE, { destination });
    await place.query(airbyteTable(to));
    const names = async () =>
      (await place.query("SELECT * FROM names"))
        .map((row) => `${row.id} ${row.full_name} ${row._airbyte_raw_id}`)
        .sort();
    const before = await place.rows("t");
    await expect(connection.sync()).rejects.toMatchObject({ code: "DESTINATION_NAME_TAKEN" });
    expect(await place.rows("t")).toEqual(before);

    await connection.choose(ADOPT);
    await connection.sync();
    expect(await names()).toEqual(["1 n1 raw 1", "2 n2 raw 2", "3 n3 raw 3", "4 n4 null", "5 n5 raw 5"]);
    const untouched = (await place.rows("t")).filter((row) => row._ab_cdc_cursor === null);
    expect(sorted(untouched, "full_name").flat()).toEqual(["n1", "n3"]);
    await expectEqual(connection);

    await db.query(`UPDATE t SET "Full Name" = 'new' WHERE id = 1; DELETE FROM t WHERE id IN (2, 5);
      ALTER TABLE t ADD later int; INSERT INTO t (id, later) VALUES (6, 6)`);
    for (const type of ["sync", "refresh"]) {
      await connection.sync({ type });
      expect(await names(), type).toEqual(["1 new raw 1", "3 n3 raw 3", "4 n4 null", "6 null null"]);
      await expectEqual(connection);
    }
    expect(await place.query(INDEXES[to])).toHaveLength(1);
  });

  test("keys that differ in case stay apart, a table with no key is matched by its values, and a primary key stays", async () => {
    const sql = `CREATE TABLE t (id varchar(9) PRIMARY KEY, v json, day date); INSERT INTO t VALUES ('a', '1', '2024-01-01'), ('A', '2', NULL);
      CREATE TABLE bag (v int); INSERT INTO bag VALUES (1), (1), (2)`;
    const streams = ["t", "bag"].map((name) => ({ name, adopt: true }));
    const { db, place, connection } = await setUp("mysql", to, sql.replace("varchar(9)", "$& COLLATE utf8mb4_bin"), {
      streams,
    });
    await place.query(`CREATE TABLE t (id varchar(20) PRIMARY KEY, v ${TYPES[to].json} NOT NULL, day int);
      INSERT INTO t VALUES ('a', '1', 20240101); CREATE TABLE bag (v bigint); INSERT INTO bag VALUES (1), (2), (2)`);
    expect(listed(await connection.repair())).toEqual(["different a day", "extra 2", "missing 1", "missing A"]);
    await db.query("DELETE FROM bag WHERE v = 2; UPDATE t SET v = NULL");
    await expectEqual(connection);
    expect(
      sorted(await place.rows("t"), "id", "v")
        .map(String)
        .sort(),
    ).toEqual(["A,", "a,"]);
  });
});

test("grants stay, and an adoption that is broken off is finished by the next attempt", async () => {
  const { db, place, connection } = await setUp("postgres", "postgres", SOURCE, { streams: ADOPT });
  await place.query(`${airbyteTable("postgres")}; GRANT SELECT ON t TO pg_monitor`);
  const { destination } = connection;
  connection.destination = intercepted(destination, (name, call) =>
    name === "merge" ? Promise.reject(new Error("crash")) : call(),
  );
  await expect(connection.sync()).rejects.toThrow("crash");
  expect(await place.query("SELECT behind FROM _rowtide_tables")).toEqual([{ behind: true }]);
  await db.query("DELETE FROM t WHERE id = 3");
  connection.destination = destination;
  expect(await connection.sync()).toBe(5);
  await expectEqual(connection);
  expect(
    await place.query("SELECT FROM t WHERE id = 1 AND has_table_privilege('pg_monitor', 't', 'SELECT')"),
  ).toHaveLength(1);
});

test.each([
  ["CREATE VIEW t AS SELECT 1 AS id", "not a table"],
  ["CREATE TABLE t (price int)", "no column id"],
  ["CREATE TABLE t (id date)", "its key id is date"],
  ["CREATE TABLE t (id int, own serial PRIMARY KEY)", "primary key (own)"],
  ["CREATE TABLE t (id int, price int); CREATE VIEW v AS SELECT price FROM t", "a view depends on it"],
])("%s is refused, and left as it is", async (sql, problem) => {
  const { place, connection } = await setUp("postgres", "postgres", SOURCE, { streams: ADOPT });
  await place.query(sql);
  await expect(connection.sync()).rejects.toMatchObject({
    code: "ADOPT_NOT_POSSIBLE",
    message: expect.stringContaining(problem),
  });
  expect(await place.query("SELECT FROM pg_attribute WHERE attname = '_ab_cdc_cursor'")).toEqual([]);
});

test("another connection's table is adopted with no row written, and that connection loses it for good", async () => {
  const { connection: first, another } = await synced("postgres", "postgres", SOURCE, { streams: ADOPT });
  const second = await another(ADOPT);
  expect(await second.sync()).toBe(0);
  await expect(first.sync()).rejects.toMatchObject({ code: "DESTINATION_NAME_TAKEN" });
  await expect(first.choose([{ ...ADOPT[0], syncMode: APPEND }])).rejects.toMatchObject({
    code: "ADOPT_NOT_SUPPORTED",
  });
  await expectEqual(second);
});

test("shards adopt one table, each its own rows", async () => {
  const sql = ["a", "b"].map(
    (name) =>
      `CREATE TABLE ${name} (id int PRIMARY KEY, at date); INSERT INTO ${name} VALUES (1, '2024-01-01'), (2, NULL)`,
  );
  const { place, connection } = await setUp("postgres", "postgres", sql.join(";"), {
    streams: ["a", "b"].map((name) => ({ name, adopt: true })),
    settings: { routes: [{ pattern: "public\\..", replacement: "t", keyField: "origin" }] },
  });
  await place.query(`CREATE TABLE t (id bigint, at varchar, origin varchar);
    INSERT INTO t VALUES (1, '2024-01-01', 'public.a'), (2, NULL, 'public.a'), (1, '2024-01-01', 'public.b'), (3, NULL, 'public.b')`);
  expect(listed(await connection.repair())).toEqual(["extra 3/public.b", "missing 2/public.b"]);
  await expectEqual(connection);
});

test.each(["postgres", "mysql"])("the source's own table in %s is never adopted, by whatever address", async (type) => {
  const db = await (await serverOf(type)).createDatabase();
  await db.query("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)");
  const place = await newDestination(type, await serverOf(type), { ...db.configuration, host: "localhost" });
  const mappers = [{ type: "row-filtering", mapperConfiguration: { where: "id = 1" } }];
  const connection = await connect(createSource(type, db.configuration), place, [{ ...ADOPT[0], mappers }]);
  await expect(connection.sync()).rejects.toMatchObject({ code: "ADOPT_NOT_POSSIBLE" });
  expect(await db.query("SELECT * FROM t ORDER BY id")).toEqual([{ id: 1 }, { id: 2 }]);
});

test("nor is it on the primary of a standby that is the source", async ({ onTestFinished }) => {
  const primary = await startPostgres();
  onTestFinished(primary.stop);
  const configuration = { ...(await primary.createDatabase()).configuration, database: "postgres" };
  await primary.query("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)");
  const standby = await startPostgres({ standbyOf: primary });
  onTestFinished(standby.stop);
  await eventually(() => standby.query("SELECT FROM t"));
  // Only from version 16 has a standby a log to read, so the primary gives the rows, and the standby the identity.
  const { identify } = createSource("postgres", { ...configuration, port: standby.port });
  const source = { ...createSource("postgres", configuration), identify };
  const connection = await connect(source, await newDestination("postgres", primary, configuration), ADOPT);
  await expect(connection.sync()).rejects.toMatchObject({ code: "ADOPT_NOT_POSSIBLE" });
});

test("nor on the primary of a MySQL replica that is the source, though on another server", async ({
  onTestFinished,
}) => {
  const servers = [1, 2, 3].map((id) => startMariadb({ settings: { server_id: id, log_slave_updates: "ON" } }));
  const [primary, replica, other] = await Promise.all(servers);
  for (const server of [primary, replica, other]) onTestFinished(server.stop);
  const { host, port, username, password } = primary;
  await replica.query(`CHANGE MASTER TO MASTER_HOST = '${host}', MASTER_PORT = ${port}, MASTER_USER = '${username}',
    MASTER_PASSWORD = '${password}'; START SLAVE`);
  // With these rights MariaDB does not show the user whom it replicates from.
  await primary.query(`CREATE USER reader IDENTIFIED BY 'secret';
    GRANT SELECT, REPLICATION SLAVE, BINLOG MONITOR ON *.* TO reader`);
  const [original, copy] = await Promise.all([primary, other].map((server) => server.createDatabase("shop")));
  for (const db of [original, copy])
    await db.query("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)");
  await eventually(async () => (await replica.query("SELECT * FROM shop.t")).length === 2);
  const reader = { ...original.configuration, port: replica.port, username: "reader", password: "secret" };
  const mappers = [{ type: "row-filtering", mapperConfiguration: { where: "id = 1" } }];
  const adoptIn = async (server, db) => {
    const place = await newDestination("mysql", server, db.configuration);
    return (await connect(createSource("mysql", reader), place, [{ ...ADOPT[0], mappers }])).sync();
  };
  await expect(adoptIn(primary, original)).rejects.toMatchObject({ code: "ADOPT_NOT_POSSIBLE" });
  expect(await original.query("SELECT * FROM t ORDER BY id")).toEqual([{ id: 1 }, { id: 2 }]);
  await adoptIn(other, copy);
  expect(await copy.query("SELECT id FROM t")).toEqual([{ id: 1 }]);
});
