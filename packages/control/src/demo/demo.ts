import { existsSync } from "node:fs";
import { join } from "node:path";
import { quoteText } from "@rowtide/core";
import pg from "pg";
import type { DemoStarted } from "../api-types.ts";
import { createConnection } from "../catalog/connection-edits.ts";
import { settingsOf } from "../catalog/connectors.ts";
import { createEndpoint, editEndpoint } from "../catalog/endpoints.ts";
import { requestJob } from "../jobs/jobs.ts";
import { Refusal } from "../problems.ts";
import type { Services } from "../services.ts";
import { lockKey, withSession } from "../store/session.ts";
import type { EndpointRow } from "../store/store.ts";
import { CREATE_SHOP } from "./shop.ts";

const EVERY_TEN_SECONDS = "0/10 * * * * ?";

interface Shop {
  readonly host: string;
  readonly port: number;
  readonly database: string;
  readonly user: string;
  readonly password: string;
  readonly ssl: pg.ClientConfig["ssl"];
}

/** Worked out from the configuration, never from the demo's source: a user may point that at real data. */
function shopOf({ workspaceId, vault }: Services, serverUrl: string): Shop {
  const { host, port, ssl } = new pg.Client(serverUrl);
  const name = `rowtide_demo_${workspaceId.slice(0, 8)}`;
  return { host, port, ssl, database: name, user: name, password: vault.derive("demo password") };
}

export async function findDemoConnection({ store }: Services): Promise<string | undefined> {
  return (await store.connection.findFirst({ where: { demo: true }, select: { id: true } }))?.id;
}

/** Makes the shop and syncs it to DuckDB, unless the demo's connection exists. */
export async function startDemo(services: Services): Promise<DemoStarted> {
  const serverUrl = services.config.demoDatabaseUrl;
  if (!serverUrl) {
    const hint = "Start Rowtide without DATABASE_URL, so that it runs its private PostgreSQL.";
    throw new Refusal(409, "DEMO_UNAVAILABLE", "There is no server on which the demo may make its database.", hint);
  }
  return withSession(serverUrl, async (server) => {
    await server.query("SELECT pg_advisory_lock($1)", [lockKey("demo")]);
    const existing = await findDemoConnection(services);
    if (existing) return { connectionId: existing };
    const shop = shopOf(services, serverUrl);
    await createShop(server, shop);
    const source = await shopSource(services, shop);
    const destination = await createEndpoint(services, "destination", {
      name: "Demo warehouse",
      configuration: { destinationType: "duckdb", destination_path: unusedFile(services.config.localRoot) },
    });
    const request = {
      sourceId: source.id,
      destinationId: destination.id,
      schedule: { cronExpression: EVERY_TEN_SECONDS },
    };
    const { id: connectionId } = await createConnection(services, { ...request, name: "Demo shop to DuckDB" }, true);
    await requestJob(services, { connectionId, jobType: "sync" });
    return { connectionId };
  });
}

async function createShop(server: pg.Client, shop: Shop): Promise<void> {
  const has = async (sql: string): Promise<boolean> => (await server.query(sql, [shop.user])).rowCount === 1;
  if (!(await has("SELECT FROM pg_roles WHERE rolname = $1"))) {
    await server.query(`CREATE ROLE ${shop.user} LOGIN REPLICATION PASSWORD ${quoteText(shop.password)}`);
  }
  if (!(await has("SELECT FROM pg_database WHERE datname = $1"))) {
    await server.query(`CREATE DATABASE ${shop.database} OWNER ${shop.user}`);
  }
  await withSession(shop, async (session) => {
    const { rows } = await session.query("SELECT to_regproc('trade') AS made");
    if (!rows[0].made) await session.query(CREATE_SHOP);
  });
}

/** The source of an earlier demo serves again. */
async function shopSource(services: Services, { host, port, database, user, password }: Shop): Promise<EndpointRow> {
  const configuration = { sourceType: "postgres", host, port, database, username: user, password };
  const sources = await services.store.endpoint.findMany({ where: { role: "source", type: "postgres" } });
  const earlier = sources.find((row) => settingsOf(services, "source", row).database === database);
  if (earlier) return editEndpoint(services, "source", earlier.id, { configuration }, "merge");
  return createEndpoint(services, "source", { name: "Demo shop", configuration });
}

/** The tables in an earlier demo's file belong to that demo's connection. */
function unusedFile(localRoot: string): string {
  let file = "demo/shop.duckdb";
  for (let number = 2; existsSync(join(localRoot, file)); number++) file = `demo/shop-${number}.duckdb`;
  return `/${file}`;
}

/** One step of the shop's business, while the demo's connection exists. */
export async function tradeInDemoShop(services: Services): Promise<void> {
  const serverUrl = services.config.demoDatabaseUrl;
  if (!serverUrl || !(await findDemoConnection(services))) return;
  await withSession({ ...shopOf(services, serverUrl), statement_timeout: 5000 }, (session) =>
    session.query("SELECT trade() WHERE pg_try_advisory_xact_lock($1)", [lockKey("trade")]),
  );
}
