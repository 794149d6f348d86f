import { eventually, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ALL_DATABASE_TYPES, newDestination } from "../destinations.ts";
import { connect, intercepted, MIRROR, sorted } from "../pipeline.ts";
import { beforeEachRange, CONTINUOUS } from "../streaming.ts";
import { expectEqual, expectMended, SOFT } from "../verify/setting.ts";
import { handKeptResult, shapeOf } from "./result.ts";

const SHAPE = shapeOf({ shop: "integer", region: "text", total: "integer" }, ["shop", "region"], true);
const NAMES = ["shop", "region", "total"];
const FEW = "VALUES (1, 'a', 1), (1, NULL, 2), (NULL, 'a', 3), (NULL, NULL, 4), (NULL, '', 5)";
const MANY = "SELECT CASE WHEN n > 3 THEN n END, nullif(n, 2), 0 FROM generate_series(1, 25000) n";
const CHANGES = `UPDATE views.v SET total = total + 10 WHERE region IS NULL; DELETE FROM views.v WHERE total = 3;
  UPDATE views.v SET shop = 2 WHERE total = 5; INSERT INTO views.v VALUES (3, NULL, 6)`;

let postgres = null;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.stop());

async function setUp(type, { rows = FEW, shape = SHAPE, syncMode = MIRROR, settings = {} } = {}) {
  const result = await handKeptResult(postgres, shape);
  await result.db.query(`${result.creation(shape)} INSERT INTO views.v ${rows}`);
  const place = await newDestination(type, postgres, settings);
  const connection = await connect(result.source, place, [{ name: "v", syncMode }]);
  const held = async (where = "true") => sorted(await place.query(`SELECT ${NAMES} FROM v WHERE ${where}`), ...NAMES);
  const expectCurrent = async (where?) =>
    expect(await held(where)).toEqual(sorted(await result.db.query("SELECT * FROM views.v"), ...NAMES));
  const change = (sql) => result.db.query(sql).then(() => connection.sync());
  return { ...result, place, connection, held, expectCurrent, change };
}

describe.for(ALL_DATABASE_TYPES)("a key with nulls in %s", (type) => {
  test("is mirrored, verified and repaired", async () => {
    const { place, connection, expectCurrent, change } = await setUp(type);
    await connection.sync();
    await change(CHANGES);
    await expectCurrent();
    await expectEqual(connection);
    await place.query("DELETE FROM v WHERE total = 12");
    await place.query("UPDATE v SET total = 0 WHERE total = 14");
    await place.query("INSERT INTO v (region, total) VALUES ('b', 0)");
    await expectMended(connection, ["different null/null total", "extra null/b", "missing 1/null"]);
    await change("DELETE FROM views.v WHERE shop IS NULL");
    await expectCurrent();
  });

  test("is marked as deleted, comes back, and outlasts a new copy", async () => {
    const { connection, held, expectCurrent, change } = await setUp(type, { settings: SOFT });
    await connection.sync();
    await change("DELETE FROM views.v WHERE region IS NULL");
    await change("INSERT INTO views.v VALUES (NULL, NULL, 40)");
    await connection.sync({ type: "refresh" });
    await expectCurrent("_ab_cdc_deleted_at IS NULL");
    expect(await held("_ab_cdc_deleted_at IS NOT NULL")).toEqual([[1, null, 2]]);
  });

  test("has versions, also when it has only just begun to take nulls", async () => {
    const shape = { ...SHAPE, keyMayBeNull: false };
    const { connection, held, expectCurrent, change, record } = await setUp(type, {
      ...{ shape, rows: "VALUES (1, 'a', 1)", syncMode: "incremental_history" },
    });
    await connection.sync();
    await change(`ALTER TABLE views.v DROP CONSTRAINT v_pkey, ALTER region DROP NOT NULL; ${record(SHAPE)};
      INSERT INTO views.v VALUES (1, NULL, 2)`);
    await change("UPDATE views.v SET total = 3 WHERE total = 2; UPDATE views.v SET total = 4 WHERE total = 3");
    await connection.sync({ type: "refresh" });
    await expectCurrent("_ab_valid_to IS NULL");
    await change("DELETE FROM views.v WHERE region IS NULL");
    expect(await held("_ab_valid_to IS NOT NULL")).toEqual([2, 3, 4].map((total) => [1, null, total]));
  });

  test("is copied in ranges, with changes between two attempts", async () => {
    const { connection, expectCurrent, change } = await setUp(type, { rows: MANY });
    const { destination } = connection;
    connection.destination = intercepted(destination, (method, call) => {
      if (method === "publish") throw new Error("interrupted");
      return method === "isDue" || call();
    });
    await expect(connection.sync()).rejects.toThrow("interrupted");
    connection.destination = destination;
    await change("UPDATE views.v SET total = 1 WHERE shop IS NULL; DELETE FROM views.v WHERE region = '3'");
    expect(connection.logs.join()).toMatch(/the copy goes on after/);
    await expectCurrent();
  });
});

test("a backfill alongside the changes has the null, and tells it from an empty text", async () => {
  const shape = shapeOf({ shop: "integer", region: "text", total: "integer" }, ["region"], true);
  const rows = "SELECT 1, n::text, 0 FROM generate_series(1, 12000) n UNION ALL VALUES (1, NULL, 0), (1, '', 0)";
  const { db, place, connection, expectCurrent } = await setUp("postgres", { shape, rows });
  await connection.sync();
  await place.query("DELETE FROM v");
  Object.assign(connection.settings, CONTINUOUS);
  connection.source = beforeEachRange(connection.source, async () => {
    await db.query("UPDATE views.v SET total = 1 WHERE region = '' AND total = 0");
    await eventually(async () => (await place.query("SELECT FROM v WHERE region = ''")).length === 1);
  });
  await connection.sync({ type: "backfill" });
  await expectCurrent();
});

test("an array that is null is not the empty one", async () => {
  const shape = shapeOf({ shop: "integer", region: "text[]", total: "integer" }, ["region"], true);
  const rows = "VALUES (1, NULL, 1), (1, '{}', 2), (1, '{NULL}', 3)";
  const { connection, expectCurrent, change } = await setUp("postgres", { shape, rows });
  await connection.sync();
  await change("UPDATE views.v SET total = 9 WHERE region IS NULL; DELETE FROM views.v WHERE region = '{}'");
  await expectCurrent();
});

test("PostgreSQL looks up such keys in its index", async () => {
  const { place, connection, change } = await setUp("postgres", { rows: MANY });
  const readWhole = async () => {
    const sessions =
      "SELECT FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'";
    await eventually(async () => expect(await place.query(sessions)).toHaveLength(1));
    return (await place.query("SELECT seq_tup_read::int AS rows FROM pg_stat_user_tables WHERE relname = 'v'"))[0].rows;
  };
  await connection.sync();
  const before = await readWhole();
  await change(
    "UPDATE views.v SET total = 1 WHERE shop IS NULL OR shop < 100; DELETE FROM views.v WHERE region IS NULL",
  );
  expect(await readWhole()).toBe(before);
});

test("MySQL looks up such keys in its index", async () => {
  const { place, connection, change } = await setUp("mysql", { rows: MANY });
  const readWhole = async () => Number((await place.query("SHOW GLOBAL STATUS LIKE 'Handler_read_rnd_next'"))[0].Value);
  await connection.sync();
  const before = await readWhole();
  await change(
    "UPDATE views.v SET total = 1 WHERE shop IS NULL OR shop < 100; DELETE FROM views.v WHERE region IS NULL",
  );
  expect((await readWhole()) - before).toBeLessThan(10_000);
});
