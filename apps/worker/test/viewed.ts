// biome-ignore-all lint/style/noRestrictedImports: only tests import this file.
import { openTestPlatform } from "@rowtide/control/test-platform";
import { eventually } from "@rowtide/testkit";
import pg from "pg";
import { expect } from "vitest";
import { startWorker } from "../src/index.ts";

const SHOP = `
  CREATE TABLE users (id int PRIMARY KEY, email text);
  CREATE TABLE orders (id int PRIMARY KEY, user_id int, quantity int);
  INSERT INTO users VALUES (1, 'a@x'), (2, 'b@x');
  INSERT INTO orders VALUES (1, 1, 5), (2, 2, 7)`;

export const JOINED = "SELECT o.id, u.email, o.quantity FROM orders o JOIN users u ON u.id = o.user_id";

/** A platform, and shorthands for views over small shops. */
export async function openViewsPlatform(postgres, overrides = {}) {
  const rowtide = await openTestPlatform(postgres, overrides);
  const { ok } = rowtide;

  const addWorker = (config = rowtide.config) =>
    startWorker(config, { retryDelaysMs: [50], reconnectDelays: { passingMs: [50], lastingMs: [200] } });

  async function addShop(sql = "") {
    const database = await postgres.createDatabase();
    await database.query(`${SHOP}; ${sql}`);
    const { sourceId } = await rowtide.addSource(database);
    const inputs = (...names) => names.map((name) => ({ sourceId, name }));
    const slots = () => database.query("SELECT FROM pg_replication_slots WHERE database = current_database()");
    return { database, sourceId, inputs, slots };
  }

  async function addView(name, sql, inputs, fields = {}) {
    const created = await ok("POST", "/views", { name, sql, inputs, ...fields });
    const path = `/views/${created.viewId}`;
    const show = () => ok("GET", path);
    const reaches = (state) =>
      eventually(async () => {
        const view = await show();
        expect(view.state, view.error?.message).toBe(state);
        return view;
      });
    return { created, path, show, reaches, input: { sourceId: created.sourceId, name } };
  }

  /** A connection from the view into a database of its own. */
  async function connect({ created }, fields = {}) {
    const warehouse = await postgres.createDatabase();
    const configuration = { destinationType: "postgres", ...warehouse.configuration };
    const { destinationId } = await ok("POST", "/destinations", { name: "Warehouse", configuration });
    const { connectionId } = await ok("POST", "/connections", { sourceId: created.sourceId, destinationId, ...fields });
    const rows = (columns, table = created.name) => warehouse.query(`SELECT ${columns} FROM "${table}" ORDER BY 1`);
    const trySync = async () => rowtide.reached(await rowtide.request(connectionId));
    return { connectionId, rows, trySync, sync: () => rowtide.run(connectionId) };
  }

  async function inViewsDatabase(sql) {
    const client = new pg.Client(rowtide.config.viewsUrl ?? `${rowtide.store.url}_views`);
    await client.connect();
    return (await client.query(sql).finally(() => client.end())).rows;
  }

  async function deleteViews() {
    for (const { viewId } of (await ok("GET", "/views")).data.reverse()) await ok("DELETE", `/views/${viewId}`);
  }

  return { ...rowtide, addWorker, addShop, addView, connect, inViewsDatabase, deleteViews };
}
