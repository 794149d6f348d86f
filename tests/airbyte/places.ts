import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { connectorFolder } from "@rowtide/airbyte";
import { airbyteSource } from "@rowtide/connectors";
import { airbyteDestination } from "@rowtide/destinations";
import { installConnector, memoryCheckpoints, temporaryFolder } from "@rowtide/testkit";

export async function newAirbyteSource(program, script, configuration = {}, keeper = undefined) {
  const folder = temporaryFolder();
  const installed = installConnector(folder, "source-test", program, script);
  const connector = airbyteSource(await connectorFolder(folder).find("source", "source-test"), keeper);
  return { ...installed, source: connector.create(connector.settings.parse(configuration), "id") };
}

/** Like `newDestination`, for the stand-in of a warehouse's connector. */
export async function newWarehouse(script = {}) {
  const folder = temporaryFolder();
  const file = join(folder, ".tables.json");
  const installed = installConnector(folder, "warehouse", "warehouse", script);
  const connector = airbyteDestination(await connectorFolder(folder).find("destination", "warehouse"));
  const tables = () => (existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {});
  return {
    ...installed,
    destination: connector.create({ file }, { localRoot: folder, checkpoints: memoryCheckpoints() }),
    records: (name) => tables()[name],
    rows: async (name) => tables()[name].map(({ data }) => data),
    names: async () => Object.keys(tables()).sort(),
  };
}

export function stream(name, properties, more = {}) {
  const schemas = Object.entries(properties).map(([field, type]) => [
    field,
    typeof type === "string" ? { type: ["null", type] } : type,
  ]);
  return {
    name,
    json_schema: { type: "object", properties: Object.fromEntries(schemas) },
    supported_sync_modes: ["full_refresh", "incremental"],
    source_defined_cursor: true,
    source_defined_primary_key: [["id"]],
    ...more,
  };
}

const json = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** `data` and `state` may be JSON text. */
export const record = (name, data) =>
  `{"type":"RECORD","record":{"stream":"${name}","data":${json(data)},"emitted_at":1}}`;
export const records = (name, ...ids) => ids.map((id) => record(name, { id }));
export const streamState = (name, state) => `{"stream_descriptor":{"name":"${name}"},"stream_state":${json(state)}}`;
export const state = (name, value) => `{"type":"STATE","state":{"type":"STREAM","stream":${streamState(name, value)}}}`;
export const status = (name, status) => ({
  type: "TRACE",
  trace: { type: "STREAM_STATUS", stream_status: { stream_descriptor: { name }, status } },
});
export const traceError = (message, failure_type = "system_error") => ({
  type: "TRACE",
  trace: { type: "ERROR", error: { message, failure_type } },
});
export const newSettings = (config) => ({
  type: "CONTROL",
  control: { type: "CONNECTOR_CONFIG", connectorConfig: { config } },
});
