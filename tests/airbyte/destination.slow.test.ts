import { startPostgres } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { APPEND, connect, createSource, MIRROR, sorted } from "../pipeline.ts";
import { startStreaming } from "../streaming.ts";
import { newAirbyteSource, newWarehouse, record, state, stream } from "./places.ts";

const postgres = await startPostgres();
afterAll(() => postgres.stop());

const CARS = "CREATE TABLE cars (id int PRIMARY KEY, name text); INSERT INTO cars VALUES (1, 'one'), (2, 'two')";

async function setUp(script = {}, sql = CARS, streams = []) {
  const db = await postgres.createDatabase();
  await db.query(sql);
  const place = await newWarehouse(script);
  const connection = await connect(createSource("postgres", db.configuration), place, streams);
  const isEqual = async (...fields) =>
    expect(sorted(await place.rows("cars"), ...fields)).toEqual(sorted(await db.query("TABLE cars"), ...fields));
  return { db, place, connection, isEqual };
}

test.each([
  ["no echo", "STATE_NOT_ECHOED", "without confirming"],
  ["fails after echo", "CONNECTOR_FAILED", "the merge was refused"],
])("the checkpoint stays where a connector has the fault %s", async (fault, code, words) => {
  const { db, place, connection, isEqual } = await setUp();
  await connection.sync();
  await db.query("DELETE FROM cars WHERE id = 1; INSERT INTO cars VALUES (3, 'three')");
  place.script({ fault });
  await expect(connection.sync()).rejects.toMatchObject({ code, message: expect.stringContaining(words) });
  place.script({ fault: undefined });
  expect(await connection.sync()).toBe(2);
  await isEqual("id", "name");
  const writes = place.calls("write").map(({ catalog }) => catalog.streams[0]);
  expect(writes[2]).toMatchObject({
    destination_sync_mode: "append_dedup",
    primary_key: [["id"]],
    cursor_field: ["_ab_cdc_cursor"],
  });
  expect(writes[2].sync_id).toBeGreaterThan(writes[1].sync_id);
  await connection.sync();
  expect(place.calls("write")).toHaveLength(3);
});

test.each([{}, { legacy: true }])("a mirror that is copied again loses its vanished rows (%o)", async (script) => {
  const { db, connection, isEqual } = await setUp(script);
  await connection.sync();
  await db.query("DELETE FROM cars WHERE id = 1");
  await connection.sync({ type: "refresh" });
  await isEqual("id", "name");
  await db.query("ALTER TABLE cars RENAME name TO title");
  await connection.sync();
  await isEqual("id", "title");
});

test.each([{}, { legacy: true }])("a mirror is replaced by its new copy in one write (%o)", async (script) => {
  const { db, place, connection, isEqual } = await setUp(script);
  await connection.sync();
  await db.query("DELETE FROM cars WHERE id = 1");
  await connection.sync({ type: "refresh" });
  expect(place.calls("write")).toHaveLength(2);
  await db.query("UPDATE cars SET name = 'due'");
  await connection.sync();
  await isEqual("id", "name");
});

test("a mirror is copied again after a job that may have emptied it has failed", async () => {
  const { place, connection, isEqual } = await setUp();
  await connection.sync();
  place.script({ fault: "no echo" });
  await expect(connection.sync({ type: "clear" })).rejects.toMatchObject({ code: "STATE_NOT_ECHOED" });
  expect(await place.rows("cars")).toEqual([]);
  place.script({ fault: undefined });
  await connection.sync();
  await isEqual("id", "name");
  expect(await connection.sync()).toBe(0);
});

test("values keep their digits, under the types that the catalog gives", async () => {
  const sql = `CREATE TABLE cars (id bigint PRIMARY KEY, n numeric, at timestamptz, doc jsonb);
    INSERT INTO cars VALUES (9007199254740993, 0.12345678901234567890123, '2024-03-10 02:30+02', '[1.10]')`;
  const { place, connection } = await setUp({}, sql);
  await connection.sync();
  expect(place.records("cars")[0].line).toContain(
    '{"id":9007199254740993,"n":0.12345678901234567890123,"at":"2024-03-10T00:30:00Z","doc":[1.10],',
  );
  expect(place.calls("write")[0].catalog.streams[0].stream.json_schema.properties).toMatchObject({
    id: { type: ["null", "integer"] },
    at: { format: "date-time", airbyte_type: "timestamp_with_timezone" },
  });
});

test("only the modes that the connector has are offered", async () => {
  const { connection } = await setUp({ modes: ["append"] });
  expect(connection.settings.streams[0].syncMode).toBe(APPEND);
  for (const syncMode of [MIRROR, "full_refresh_overwrite", "incremental_history"])
    await expect(connection.choose([{ name: "cars", syncMode }])).rejects.toMatchObject({ code: "MODE_NOT_SUPPORTED" });
});

function startPolling(connection) {
  connection.settings.continuous = { pollSeconds: 0.1, refreshSeconds: 3600 };
  return startStreaming(connection);
}

test("a continuous connection delivers to a connector that echoes only at the end of its input", async () => {
  const { db, connection, isEqual } = await setUp();
  const run = startPolling(connection);
  for (const change of ["SELECT", "UPDATE cars SET name = 'uno' WHERE id = 1", "DELETE FROM cars WHERE id = 2"]) {
    await db.query(change);
    await run.until(() => isEqual("id", "name"));
  }
  await run.stop();
  expect(run.error.message).toBe("stopped");
  expect(await connection.sync()).toBeLessThan(2);
});

test("a continuous connection polls one connector into another", async () => {
  const streams = [stream("a", { id: "integer", v: "string", _ab_cdc_deleted_at: "string" })];
  const { source, script } = await newAirbyteSource("scripted", { streams, read: [] });
  const place = await newWarehouse();
  const run = startPolling(await connect(source, place));
  for (const v of ["first", "second"]) {
    script({ read: [record("a", { id: 1, v }), state("a", { v })] });
    await run.until(async () => expect(sorted(await place.rows("a"), "v")).toEqual([[v]]));
  }
  await run.stop();
  expect(run.error.message).toBe("stopped");
});
