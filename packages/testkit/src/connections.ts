import type { Row } from "./database.ts";
import type { Rowtide } from "./rowtide.ts";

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
