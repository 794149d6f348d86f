import { randomUUID } from "node:crypto";
import { eventually, freePort, startPostgres } from "@rowtide/testkit";
import fc from "fast-check";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { openTestPlatform } from "../../test/platform.ts";

const MASK = "**********";
const postgres = await startPostgres({ settings: { timezone: "Asia/Kolkata" } });
const { platform, config, store, call, ok, addSource, addCars, request } = await openTestPlatform(postgres);
const cars = await addCars();
const { sourceId, destinationId, connectionId } = cars;
await cars.database.query("CREATE TABLE notes (body text); CREATE VIEW names AS SELECT name FROM cars");
afterAll(async () => {
  await platform.close();
  await postgres.stop();
});

describe("sources and destinations", () => {
  test("are created without their server, with defaults filled in and secrets masked and encrypted", async () => {
    const ssl_mode = { mode: "Verify_Full", client_key: "PRIVATE-KEY" };
    const source = await addSource(cars.database, { port: await freePort(), host: " localhost\n", ssl_mode });
    expect(source.configuration).toMatchObject({
      sourceType: "postgres",
      host: "localhost",
      password: MASK,
      ssl_mode: { mode: "verify-full", client_key: MASK },
      replication_method: { method: "CDC", replication_slot: expect.stringMatching(/^rowtide_/) },
    });
    expect(Math.abs(source.createdAt - Date.now() / 1000)).toBeLessThan(600);
    const stored = JSON.stringify(await store.query("SELECT * FROM endpoint"));
    for (const secret of [postgres.password, "PRIVATE-KEY"]) expect(stored).not.toContain(secret);
    const check = await ok("POST", `/sources/${source.sourceId}/check`);
    expect(check.status).toBe("failed");
    expect((await call("GET", `/streams?sourceId=${source.sourceId}`)).body).toMatchObject({
      status: 400,
      code: check.findings[0].code,
    });
  });

  test("PATCH merges, PUT replaces, and a mask that is sent back keeps the secret", async () => {
    const source = await addSource(cars.database, { schemas: ["public"], ssl_mode: { mode: "disable" } });
    const path = `/sources/${source.sourceId}`;
    const signsIn = async () => (await call("GET", `/streams?sourceId=${source.sourceId}`)).status === 200;
    expect(await ok("PUT", path, source)).toEqual(source);
    const patched = await ok("PATCH", path, { configuration: { schemas: null, ssl_mode: { ca_certificate: "x" } } });
    expect(patched.configuration).toMatchObject({ schemas: [], ssl_mode: { mode: "disable", ca_certificate: "x" } });
    const draft = { sourceId: source.sourceId, configuration: patched.configuration };
    expect((await ok("POST", "/sources/check", draft)).status).toBe("succeeded");
    expect(await signsIn()).toBe(true);

    const configuration = { ...cars.database.configuration, password: "wrong" };
    expect((await ok("PUT", path, { name: "New", configuration })).configuration.ssl_mode).toEqual({ mode: "prefer" });
    expect(await signsIn()).toBe(false);
    expect((await call("PATCH", path, { configuration: { sourceType: "mysql" } })).status).toBe(400);
    const copy = await call("POST", "/sources", { name: "Copy", configuration: source.configuration });
    expect(copy.body.errors).toMatchObject([{ path: ["configuration", "password"] }]);
  });

  test("take what Airbyte's SDK sends by default", async () => {
    const [{ workspaceId }] = (await ok("GET", "/workspaces?includeDeleted=false&limit=20&offset=0")).data;
    const replication_method = {
      method: "CDC",
      plugin: "pgoutput",
      queue_size: 10000,
      heartbeat_action_query: "",
      initial_load_timeout_hours: 8,
      initial_waiting_seconds: 1200,
      invalid_cdc_cursor_position_behavior: "Fail sync",
      lsn_commit_behaviour: "After loading Data in the destination",
    };
    const source = await ok("POST", "/sources", {
      name: "By definition",
      workspaceId,
      definitionId: "decd338e-5647-4c0b-adf4-da0e75f5a750",
      configuration: { ...cars.database.configuration, jdbc_url_params: null, replication_method },
    });
    expect(source).toMatchObject({ sourceType: "postgres", workspaceId });
    const tuning = { drop_cascade: false, disable_type_dedupe: false, unconstrained_number: false, ssl: false };
    const destination = await ok("POST", "/destinations", {
      name: "Warehouse",
      configuration: { destinationType: "postgres", ...cars.database.configuration, ...tuning },
    });
    const connection = await ok("POST", "/connections", {
      sourceId: source.sourceId,
      destinationId: destination.destinationId,
      configurations: { streams: [{ name: "cars", cursorField: [], primaryKey: [], selectedFields: [], mappers: [] }] },
      dataResidency: "auto",
      namespaceFormat: null,
      nonBreakingSchemaUpdatesBehavior: "ignore",
      prefix: "",
    });
    expect(connection.configurations.streams).toMatchObject([{ syncMode: "incremental_deduped_history" }]);
  });

  test.each([
    [{ pasword: "x" }, "pasword"],
    [{ ssl_mode: { mod: "require" } }, "ssl_mode.mod"],
    [{ jdbc_url_params: "sslmode=require" }, "jdbc_url_params"],
    [{ replication_method: { method: "Xmin" } }, "Xmin"],
    [{ tunnel_method: { tunnel_method: "SSH_KEY_AUTH", tunnel_host: "h", ssh_key: "k" } }, "SSH_KEY_AUTH"],
    [{ sourceType: "oracle" }, "oracle"],
    [{ host: null }, "host: Required"],
  ])("refuse %j by name", async (settings, named) => {
    const configuration = { sourceType: "postgres", ...cars.database.configuration, ...settings };
    const { status, body, text } = await call("POST", "/sources", { name: "Bad", configuration });
    expect([status, body.detail]).toEqual([400, expect.stringContaining(named)]);
    expect(text).not.toContain(postgres.password);
  });

  test("refuse `ssl` where it would not bring TLS", async () => {
    const create = (configuration) => call("POST", "/destinations", { name: "With TLS", configuration });
    const kafka = await create({ destinationType: "kafka", bootstrap_servers: "127.0.0.1:9092", ssl: true });
    expect(kafka.body.errors).toMatchObject([{ path: ["configuration", "ssl"] }]);
    const database = await create({ destinationType: "postgres", ...cars.database.configuration, ssl: true });
    expect(database.body.configuration.ssl_mode).toEqual({ mode: "require" });
  });

  test("definitions give forms their defaults and flags", async () => {
    const { sources, destinations, localRoot } = await ok("GET", "/definitions");
    const { schema } = sources.find(({ type }) => type === "postgres");
    expect(schema.required).toEqual(["host", "database", "username"]);
    expect(schema.properties).toMatchObject({
      port: { type: "integer", default: 5432 },
      password: { secret: true },
      ssl_mode: { properties: { mode: { default: "prefer", enum: expect.arrayContaining(["require"]) } } },
    });
    expect(destinations.map(({ type }) => type)).toEqual(
      expect.arrayContaining(["local-json", "postgres", "duckdb", "kafka", "webhook"]),
    );
    expect(localRoot).toBe(config.localRoot);
  });
});

describe("connections", () => {
  test("streams are discovered, and with none given every table is taken in its best mode", async () => {
    const streams = await ok("GET", `/streams?sourceId=${sourceId}&destinationId=${destinationId}&ignoreCache=false`);
    expect(streams.find(({ streamName }) => streamName === "cars")).toMatchObject({
      streamnamespace: "public",
      sourceDefinedPrimaryKey: [["id"]],
      propertyFields: [["id"], ["name"]],
      defaultSyncMode: "incremental_append",
    });
    const connection = await ok("POST", "/connections", { sourceId, destinationId, configurations: { streams: [] } });
    expect(connection).toMatchObject({
      name: "Shop → Files",
      status: "active",
      schedule: { scheduleType: "manual" },
      nonBreakingSchemaUpdatesBehavior: "propagate_columns",
      configurations: {
        streams: [
          { name: "cars", syncMode: "incremental_append" },
          { name: "notes", syncMode: "full_refresh_overwrite" },
        ],
      },
    });
    const path = `/connections/${connection.connectionId}`;
    expect(await ok("PATCH", path, connection)).toEqual(connection);
    expect(await ok("PATCH", path, { name: " Renamed " })).toEqual({ ...connection, name: "Renamed" });
  });

  const withStream = (stream) => ({ configurations: { streams: [{ name: "cars", ...stream }] } });
  test.each([
    [withStream({ name: "bikes" }), "bikes"],
    [withStream({ syncMode: "incremental_history" }), "history"],
    [withStream({ syncMode: "incremental_deduped_history" }), "mirror"],
    [withStream({ sync_mode: "incremental_append" }), "sync_mode"],
    [withStream({ mappers: [{ type: "hashing" }] }), "mappers"],
    [withStream({ outbox: {} }), "outbox"],
    [withStream({ cursorField: ["name"] }), "takes no cursor"],
    [withStream({ cursorField: ["name", "first"] }), "cursorField"],
    [{ schedule: { scheduleType: "basic" } }, "basic"],
    [{ schedule: { scheduleType: "cron" } }, "cronExpression"],
    [{ schedule: { scheduleType: "cron", cronExpression: "daily" } }, "daily"],
    [{ schedule: { scheduleType: "cron", cronExpression: "0 0 0 * * ? 2001" } }, "past"],
    [{ nonBreakingSchemaUpdatesBehavior: "propagate_all" }, "propagate_all"],
  ])("refuse %j by name", async (fields, named) => {
    const { status, body } = await call("POST", "/connections", { sourceId, destinationId, ...fields });
    expect([status, body.detail]).toEqual([400, expect.stringContaining(named)]);
  });

  test("each takes the smallest ordinal that its source has free, also when made at once", async () => {
    const { sourceId, destinationId, connectionId } = await addCars();
    const add = () => ok("POST", "/connections", { sourceId, destinationId });
    const slotOf = async ({ connectionId }) => (await ok("GET", `/connections/${connectionId}/log-status`)).slot;
    const first = await slotOf({ connectionId });
    const slots = await Promise.all([1, 2, 3].map(() => add().then(slotOf)));
    expect(slots.sort()).toEqual([`${first}_2`, `${first}_3`, `${first}_4`]);
    await ok("DELETE", `/connections/${connectionId}`);
    expect(await slotOf(await add())).toBe(first);
    await ok("DELETE", `/destinations/${destinationId}`);
    expect((await ok("GET", `/connections?sourceId=${sourceId}`)).data).toEqual([]);
  });

  test("a paused one has no next run and refuses a sync", async () => {
    const { connectionId } = await addCars({
      schedule: { scheduleType: "cron", cronExpression: "0 3 * * * Asia/Tokyo" },
    });
    const path = `/connections/${connectionId}`;
    expect((await ok("PATCH", path, { status: "inactive" })).nextRunAt).toBeNull();
    expect((await call("POST", "/jobs", { connectionId, jobType: "sync" })).status).toBe(409);
    expect((await ok("PATCH", path, { status: "active" })).nextRunAt).toMatch(/T18:00:00.000Z$/);
    expect((await ok("PATCH", path, { schedule: { scheduleType: "manual" } })).nextRunAt).toBeNull();
  });

  test("one that is sent back with its streams unchanged can be paused while its source is down", async () => {
    const { sourceId, connectionId } = await addCars();
    await ok("PATCH", `/sources/${sourceId}`, { configuration: { port: await freePort(), password: "pw" } });
    const path = `/connections/${connectionId}`;
    const paused = { ...(await ok("GET", path)), status: "inactive" };
    expect(await ok("PATCH", path, paused)).toEqual(paused);
  });

  test("the check covers both ends and the chosen streams", async () => {
    const saved = await ok("POST", `/connections/${connectionId}/check`);
    expect(saved.status).toBe("succeeded");
    expect(saved.findings.map(({ code }) => code)).toContain("PATH_WRITABLE");
    const keyless = withStream({ name: "notes", syncMode: "incremental_append" });
    const draft = await ok("POST", "/connections/check", { sourceId, destinationId, ...keyless });
    expect(draft.findings[0]).toMatchObject({ status: "failed", hint: expect.stringContaining("REPLICA IDENTITY") });
  });
});

describe("jobs that wait for a worker", () => {
  test("a sync shares the last job only if that is a sync that has not begun", async () => {
    expect((await call("GET", "/health")).body).toMatchObject({
      status: 503,
      detail: expect.stringContaining("worker"),
    });
    const { connectionId } = await addCars();
    const [one, same] = await Promise.all([request(connectionId), request(connectionId)]);
    expect(same.jobId).toBe(one.jobId);
    expect(one).toMatchObject({ status: "pending", startTime: one.createdAt, duration: "PT0S", rowsSynced: 0 });
    const reset = await request(connectionId, "reset", [" CARS"]);
    const later = await request(connectionId);
    expect((await ok("DELETE", `/jobs/${one.jobId}`)).status).toBe("cancelled");

    const list = (query) => ok("GET", `/jobs?connectionId=${connectionId}&${query}`);
    const ids = (page) => page.data.map(({ jobId }) => jobId);
    expect(ids(await list("jobType=clear"))).toEqual([reset.jobId]);
    expect(ids(await list("status=cancelled&createdAtStart=2001-01-01T00:00:00+00:00"))).toEqual([one.jobId]);
    const page = await list("orderBy=createdAt|DESC&limit=2");
    expect([ids(page), page.previous]).toEqual([[later.jobId, reset.jobId], null]);
    const last = await ok("GET", page.next);
    expect([ids(last), last.next]).toEqual([[one.jobId], null]);
    expect(await ok("GET", last.previous)).toEqual(page);
  });
});

describe("bad requests", () => {
  test.each([
    ["POST", "/sources", '{"password": hidden-word}', 400],
    ["POST", "/sources", "", 400],
    ["POST", "/sources", "null", 400],
    ["POST", "/tokens", Buffer.from('{"name": "caf\xe9"}', "latin1"), 400],
    ["POST", "/tokens", { name: "a\0b" }, 400],
    ["POST", "/tokens", { name: "\ud800" }, 400],
    ["POST", "/tokens", "[".repeat(50_000) + "]".repeat(50_000), 400],
    ["POST", "/tokens", " ".repeat(9_000_000), 413],
    ["POST", "/session", { password: "x".repeat(20_000) }, 413],
    ["POST", "/jobs", { connectionId, jobType: "audit" }, 400],
    ["POST", "/jobs", { connectionId, jobType: "clear", streams: [{ name: "bikes" }] }, 400],
    ["POST", "/jobs", { connectionId: randomUUID(), jobType: "sync" }, 404],
    ["POST", "/connections", { sourceId: destinationId, destinationId }, 404],
    ["POST", "/connections", { sourceId, destinationId, workspaceId: randomUUID() }, 404],
    ["POST", "/demo", undefined, 409],
    ["GET", "/sources/%00%zz", undefined, 404],
    ["GET", "/jobs/99999999999999999999", undefined, 404],
    ["GET", "/jobs/1/logs?after=1e30", undefined, 400],
    ["GET", "/jobs?connection_id=x", undefined, 400],
    ["GET", "/jobs?limit=-1", undefined, 400],
    ["GET", "/jobs?createdAtEnd=0000-01-01", undefined, 400],
    ["GET", `/connections/${randomUUID()}/schema-changes`, undefined, 404],
    ["PUT", "/jobs", {}, 405],
  ])("%s %s (%#) is a problem", async (method, path, body, status) => {
    const response = await call(method, path, body);
    expect(response.body).toMatchObject({ status, code: expect.any(String), hint: expect.any(String) });
    expect([response.status, response.headers.get("content-type")]).toEqual([status, "application/problem+json"]);
    expect(response.text).not.toContain("hidden-word");
  });

  test("no value in any field is an internal error", async () => {
    const { sourceId, connectionId } = await addCars();
    const fields = ["name", "configuration", "configurations", "schedule", "tags", "prefix", "status", "__proto__"];
    const settings = ["port", "ssl_mode", "schemas", "sourceType", "password", "replication_method", "constructor"];
    const edits = fc.oneof(
      fc.tuple(fc.constantFrom(`/connections/${connectionId}`, `/sources/${sourceId}`), objectWith(fields)),
      fc.tuple(fc.constant(`/sources/${sourceId}`), fc.record({ configuration: objectWith(settings) })),
    );
    const answered = fc.asyncProperty(edits, async ([path, body]) => {
      expect([200, 400]).toContain((await call("PATCH", path, body)).status);
    });
    await fc.assert(answered, { seed: 1, numRuns: 100 });
  });

  const objectWith = (keys) => fc.dictionary(fc.constantFrom(...keys), fc.jsonValue(), { minKeys: 1, maxKeys: 1 });
});

test("responses match the OpenAPI document, which includes each connector's settings", async () => {
  const { paths, components } = await ok("GET", "/openapi.json");
  expect(components.schemas["destination-duckdb"].properties).toHaveProperty("destination_path");
  await request(connectionId);
  for (const path of [
    "/sources",
    "/destinations",
    "/connections",
    "/jobs",
    "/workspaces",
    "/definitions",
    "/demo",
    "/views",
  ]) {
    const { schema } = paths[path].get.responses[200].content["application/json"];
    const standalone = JSON.stringify({ ...schema, $defs: components.schemas }).replaceAll(
      "/components/schemas/",
      "/$defs/",
    );
    expect(z.fromJSONSchema(JSON.parse(standalone)).safeParse(await ok("GET", path)).error, path).toBeUndefined();
  }
});

test("while the store is down requests get 503, and afterwards they work again", async () => {
  const quiet = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => quiet.mockRestore());
  await postgres.query(`ALTER DATABASE ${store.name} ALLOW_CONNECTIONS false`);
  await postgres.query("SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = $1", [
    store.name,
  ]);
  for (const path of ["/sources", "/health"]) expect((await call("GET", path)).status).toBe(503);
  await postgres.query(`ALTER DATABASE ${store.name} ALLOW_CONNECTIONS true`);
  await eventually(() => ok("GET", "/sources"));
});
