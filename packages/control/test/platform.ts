// biome-ignore-all lint/style/noRestrictedImports: only tests import this file.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { eventually, readJsonl, temporaryFolder } from "@rowtide/testkit";
import { expect } from "vitest";
import { openPlatform } from "../src/index.ts";

export const ORIGIN = "http://localhost:8000";
export const API = `${ORIGIN}/api/public/v1`;

/** A platform on a store of its own, and shorthands for driving its API. */
export async function openTestPlatform(postgres, overrides = {}) {
  const store = await postgres.createDatabase();
  const localRoot = temporaryFolder();
  const config = { databaseUrl: store.url, secretKey: "test key", apiToken: "test-token", localRoot, ...overrides };
  const platform = await openPlatform(config);
  let folders = 0;

  async function call(method, path, body?, headers = { authorization: "Bearer test-token" }) {
    const isRaw = typeof body === "string" || body instanceof Uint8Array;
    const init = { method, headers, body: isRaw ? body : JSON.stringify(body) };
    const response = await platform.fetch(new Request(path.startsWith("/") ? API + path : path, init));
    const text = await response.text();
    return { status: response.status, headers: response.headers, text, body: text && JSON.parse(text) };
  }

  async function ok(method, path, body?) {
    const response = await call(method, path, body);
    expect(response.status, response.text).toBe(method === "DELETE" && !path.startsWith("/jobs") ? 204 : 200);
    return response.body;
  }

  const addSource = (database, settings = {}) =>
    ok("POST", "/sources", {
      name: "Shop",
      configuration: { sourceType: "postgres", ...database.configuration, ...settings },
    });

  /** A database with two cars, synced to a JSONL folder of its own. */
  async function addCars(connection = {}, server = postgres) {
    const database = await server.createDatabase();
    await database.query(
      "CREATE TABLE cars (id int PRIMARY KEY, name text); INSERT INTO cars VALUES (1, 'a'), (2, 'b')",
    );
    const { sourceId } = await addSource(database, {
      sourceType: new URL(database.url).protocol === "mysql:" ? "mysql" : "postgres",
    });
    const folder = `out${++folders}`;
    const { destinationId } = await ok("POST", "/destinations", {
      name: "Files",
      configuration: { destinationType: "local-json", destination_path: folder },
    });
    const { connectionId } = await ok("POST", "/connections", { sourceId, destinationId, ...connection });
    const rows = (stream = "cars") => {
      const file = join(localRoot, folder, `_airbyte_raw_${stream}.jsonl`);
      return existsSync(file) ? readJsonl(file) : [];
    };
    const slots = () =>
      database.query("SELECT slot_name FROM pg_replication_slots WHERE database = current_database()");
    return { database, sourceId, destinationId, connectionId, rows, slots };
  }

  /** A connection from a database that `sql` fills into a PostgreSQL database, and shorthands for it. */
  async function addRoute(
    sql,
    { server = postgres, source = {}, destination = undefined, connection = {}, intoItself = false } = {},
  ) {
    const database = await server.createDatabase();
    await database.query(sql);
    const warehouse = intoItself ? database : await postgres.createDatabase();
    const { sourceId } = await addSource(database, {
      sourceType: server === postgres ? "postgres" : "mysql",
      ...source,
    });
    const { destinationId } = await ok("POST", "/destinations", {
      name: "Warehouse",
      configuration: destination ?? { destinationType: "postgres", ...warehouse.configuration },
    });
    const { connectionId } = await ok("POST", "/connections", { sourceId, destinationId, ...connection });
    const path = `/connections/${connectionId}`;
    const show = () => ok("GET", path);
    return {
      ...{ database, warehouse, sourceId, destinationId, connectionId, path, show },
      edit: (fields) => ok("PATCH", path, fields),
      sync: () => run(connectionId),
      /** Gives the job whatever its status. */
      trySync: async () => reached(await request(connectionId)),
      streamNames: async () => (await show()).configurations.streams.map(({ name }) => name),
      changes: async () => (await ok("GET", `${path}/schema-changes?limit=100`)).data,
      landed: async (table) => (await warehouse.query(`SELECT id FROM "${table}" ORDER BY id`)).map(({ id }) => id),
    };
  }

  /** The same with a continuous schedule. */
  async function addContinuous(sql, options = {}) {
    const connection = { schedule: { scheduleType: "continuous" }, ...options.connection };
    const route = await addRoute(sql, { ...options, connection });
    const log = async () => (await ok("GET", `${route.path}/logs`)).data.map(({ message }) => message).join("\n");
    return {
      ...route,
      log,
      reaches: (state) =>
        eventually(async () => {
          const { continuous } = await route.show();
          expect(continuous.state, continuous.error?.message).toBe(state);
          return continuous;
        }),
      holds: (table, ids) => eventually(async () => expect(await route.landed(table)).toEqual(ids)),
    };
  }

  async function deleteConnections() {
    for (const { connectionId } of (await ok("GET", "/connections")).data)
      await ok("DELETE", `/connections/${connectionId}`);
  }

  const request = (connectionId, jobType = "sync", streams?) => ok("POST", "/jobs", { connectionId, jobType, streams });

  /** Waits for the job to reach one of these statuses, or else any final one. */
  const reached = ({ jobId }, ...statuses) =>
    eventually(async () => {
      const job = await ok("GET", `/jobs/${jobId}`);
      return [...statuses, "succeeded", "failed", "cancelled"].includes(job.status) && job;
    });

  async function run(connectionId, jobType?, streams?) {
    const job = await reached(await request(connectionId, jobType, streams));
    expect(job.status, JSON.stringify(job.error)).toBe("succeeded");
    return job;
  }

  return {
    platform,
    config,
    store,
    call,
    ok,
    addSource,
    addCars,
    addRoute,
    addContinuous,
    deleteConnections,
    request,
    reached,
    run,
  };
}
