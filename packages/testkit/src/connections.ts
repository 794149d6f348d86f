import type { Row } from "./database.ts";
import { eventually } from "./eventually.ts";
import type { Rowtide } from "./rowtide.ts";

const BUILD_PATIENCE = { timeoutMs: 600_000, intervalMs: 100 };

/** Makes a source, a destination and a connection through the API, and gives the connection's id. */
export async function createConnection(
  rowtide: Rowtide,
  source: Row,
  destination: Row,
  fields: Row = {},
): Promise<string> {
  const name = `${source.sourceType} to ${destination.destinationType}`;
  const { sourceId } = await rowtide.api("POST", "/sources", { name, configuration: source });
  const { destinationId } = await rowtide.api("POST", "/destinations", { name, configuration: destination });
  return (await rowtide.api("POST", "/connections", { name, sourceId, destinationId, ...fields })).connectionId;
}

/** Syncs a view continuously to a new destination, and gives the connection's id. */
export async function connectView(rowtide: Rowtide, view: Row, configuration: Row): Promise<string> {
  const name = `${view.name} to ${configuration.destinationType}`;
  const { destinationId } = await rowtide.api("POST", "/destinations", { name, configuration });
  const connection = await rowtide.api("POST", "/connections", {
    ...{ name, sourceId: view.sourceId, destinationId, schedule: { scheduleType: "continuous" } },
  });
  return connection.connectionId;
}

/** Waits until a continuous connection passes changes on as they come. */
export async function untilStreaming(rowtide: Rowtide, connectionId: string): Promise<void> {
  const state = async (): Promise<string> =>
    (await rowtide.api("GET", `/connections/${connectionId}`)).continuous.state;
  await eventually(async () => (await state()) === "streaming", BUILD_PATIENCE);
}
