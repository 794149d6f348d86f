import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import {
  createConnection,
  type DatabaseServer,
  eventually,
  type Row,
  type Rowtide,
  type TestDatabase,
} from "@rowtide/testkit";
import type { Contestant } from "./baselines.ts";
import { type SourceType, SUMMARY } from "./workloads.ts";

export const DESTINATIONS = ["postgres", "duckdb", "local-json"] as const;

async function summariseWithDuckdb(orders: string, setUp = "SELECT 1"): Promise<string> {
  const instance = await DuckDBInstance.create();
  const connection = await instance.connect();
  try {
    await connection.run(setUp);
    return String((await connection.runAndReadAll(`WITH orders AS (${orders}) ${SUMMARY}`)).value(0, 0));
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}

/** A connection at default settings, driven through the API from the request to the job's end. */
export async function rowtideConnection(
  rowtide: Rowtide,
  sourceType: SourceType,
  source: TestDatabase,
  destinationType: (typeof DESTINATIONS)[number],
  postgres: DatabaseServer,
): Promise<Contestant> {
  const target = destinationType === "postgres" ? await postgres.createDatabase() : null;
  const name = randomUUID();
  const path = join(rowtide.localRoot, name);
  const { sourceId } = await rowtide.api("POST", "/sources", {
    name,
    configuration: { sourceType, ...source.configuration },
  });
  const configuration = { destinationType, ...(target?.configuration ?? { destination_path: name }) };
  const { destinationId } = await rowtide.api("POST", "/destinations", { name, configuration });
  const { connectionId } = await rowtide.api("POST", "/connections", { sourceId, destinationId });
  const sync = async (): Promise<void> => {
    const job = await rowtide.sync(connectionId);
    if (job.status !== "succeeded") throw new Error(JSON.stringify(job));
  };
  return {
    name: `Rowtide to ${destinationType}`,
    copy: sync,
    pause: async () => {},
    catchUp: sync,
    async summary(): Promise<string> {
      if (target) return (await target.query(SUMMARY))[0]!.summary;
      if (destinationType === "duckdb")
        return summariseWithDuckdb("FROM copy.orders", `ATTACH '${path}' AS copy (TYPE duckdb)`);
      return summariseWithDuckdb(`FROM (SELECT unnest(_airbyte_data) FROM read_ndjson('${path}/_airbyte_raw_orders.jsonl',
        columns = {_airbyte_data: 'STRUCT(id INT8, quantity INT, _ab_cdc_cursor INT8, _ab_cdc_deleted_at TEXT)'}))
        QUALIFY row_number() OVER (PARTITION BY id ORDER BY _ab_cdc_cursor DESC) = 1 AND _ab_cdc_deleted_at IS NULL`);
    },
    async close(): Promise<void> {
      await rowtide.api("DELETE", `/sources/${sourceId}`);
    },
  };
}

/** A continuous connection at default settings, once it passes changes on as they come. */
export async function streamingConnection(rowtide: Rowtide, source: Row, destination: Row): Promise<string> {
  const connectionId = await createConnection(rowtide, source, destination, {
    schedule: { scheduleType: "continuous" },
  });
  await eventually(
    async () => (await rowtide.api("GET", `/connections/${connectionId}`)).continuous.state === "streaming",
  );
  return connectionId;
}
