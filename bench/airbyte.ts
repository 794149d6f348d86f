import { createWriteStream, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { type Row, type TestDatabase, temporaryFolder } from "@rowtide/testkit";
import type { Servers } from "./servers.ts";
import type { Options } from "./throughput.ts";
import { timedFirstSyncs } from "./timed-job.ts";

const ROWS_PER_STATE = 10_000;
const SPEC = { type: "SPEC", spec: { connectionSpecification: {} } };
const PROPERTIES = {
  ...{ id: { type: "integer" }, price: { type: "number" }, paid: { type: "boolean" }, note: { type: "string" } },
  ...{ placed_at: { type: "string", format: "date-time" }, tags: { type: "object" } },
};
const ORDERS = {
  ...{ name: "orders", json_schema: { properties: PROPERTIES }, supported_sync_modes: ["full_refresh", "incremental"] },
  ...{ source_defined_cursor: true, source_defined_primary_key: [["id"]] },
};

function* messages(rows: number): Generator<string> {
  for (let id = 1; id <= rows; id++) {
    const placed_at = new Date(1.7e12 + id * 1000).toISOString();
    const data = {
      id,
      price: id / 4,
      paid: id % 2 === 0,
      note: `Order ${id}, to be left at the door`,
      placed_at,
      tags: { id },
    };
    yield `${JSON.stringify({ type: "RECORD", record: { stream: "orders", data, emitted_at: 1 } })}\n`;
    if (id % ROWS_PER_STATE > 0 && id < rows) continue;
    const stream = { stream_descriptor: { name: "orders" }, stream_state: { id } };
    yield `${JSON.stringify({ type: "STATE", state: { type: "STREAM", stream } })}\n`;
  }
}

/** Rowtide's own share of a sync with Airbyte-protocol connectors: the source is `cat`, and the destination `grep`. */
export async function measureAirbyte(servers: Servers, options: Options): Promise<void> {
  const [folder, file] = [join(servers.rowtide.home, "connectors"), join(temporaryFolder(), "messages")];
  await pipeline(messages(options.rows), createWriteStream(file));
  const script = `#!/bin/sh
case $1 in
  spec) echo '${JSON.stringify(SPEC)}';;
  check) echo '{"type":"CONNECTION_STATUS","connectionStatus":{"status":"SUCCEEDED"}}';;
  discover) echo '${JSON.stringify({ type: "CATALOG", catalog: { streams: [ORDERS] } })}';;
  read) exec cat '${file}';;
  write) exec grep '^{"type":"STATE"';;
esac\n`;
  mkdirSync(folder, { recursive: true });
  for (const name of ["source-cat", "destination-grep"]) writeFileSync(join(folder, name), script, { mode: 0o755 });

  const results: Row[] = [];
  for (const to of ["postgres", "local-json", "destination-grep"].filter((type) => options.entries.test(type))) {
    const destinationIn = (db: TestDatabase): Row => ({
      destinationType: to,
      ...{ postgres: db.configuration, "local-json": { destination_path: db.name } }[to],
    });
    results.push({ to, ...(await timedFirstSyncs(servers, options, { sourceType: "source-cat" }, destinationIn)) });
  }
  console.log(`\n${options.rows.toLocaleString("en")} records of an Airbyte-protocol source`);
  console.table(results);
}
