import { displayName, RowtideError, type Table, type TableName, tableId } from "@rowtide/core";
import { parseCondition } from "@rowtide/engine";
import type { JobCreateRequest } from "../api-types.ts";
import type { LoadedConnection } from "../catalog/connections.ts";
import { sourceOf } from "../catalog/connectors.ts";
import { namedBy, streamsOf } from "../catalog/streams.ts";
import { invalidField, Refusal } from "../problems.ts";
import type { Services } from "../services.ts";

export interface RequestedStream extends TableName {
  readonly filter?: string;
}

/** The streams that a request narrows its job to, with their filters checked against the source. */
export async function requestedStreams(
  services: Services,
  connection: LoadedConnection,
  { jobType, streams: requested }: JobCreateRequest,
): Promise<RequestedStream[] | undefined> {
  if (!requested?.length) return undefined;
  const streams = streamsOf(connection);
  const picked = requested.map(({ name, namespace, filter }, index): RequestedStream => {
    const [stream, other] = namedBy({ name, namespace }, streams);
    if (filter && jobType !== "backfill") {
      throw invalidField(`streams.${index}.filter`, "Only a backfill takes a filter", "Set jobType to backfill.");
    }
    if (stream && !other) return { namespace: stream.namespace, name: stream.name, filter: filter || undefined };
    const typed = displayName({ namespace: namespace ?? "", name });
    throw invalidField(
      `streams.${index}`,
      stream ? `More than one stream is named ${typed}` : `The connection has no stream ${typed}`,
      "Give the name and namespace that the connection lists.",
    );
  });
  if (picked.some(({ filter }) => filter)) checkFilters(picked, await sourceOf(services, connection.source).discover());
  return picked;
}

function checkFilters(streams: readonly RequestedStream[], tables: readonly Table[]): void {
  const byId = new Map(tables.map((table) => [tableId(table), table]));
  const seen = new Set<string>();
  for (const [index, stream] of streams.entries()) {
    const [id, label] = [tableId(stream), displayName(stream)];
    if (seen.has(id)) throw invalidField(`streams.${index}`, `${label} is listed twice`, "Join its filters with OR.");
    seen.add(id);
    if (!stream.filter) continue;
    const table = byId.get(id);
    if (!table) throw invalidField(`streams.${index}`, `The source no longer has ${label}`, "Leave it out.");
    try {
      parseCondition(stream.filter, table);
    } catch (error) {
      if (!(error instanceof RowtideError)) throw error;
      const { code, message, hint } = error;
      throw new Refusal(400, code, message, hint, [{ path: ["streams", String(index), "filter"], message }]);
    }
  }
}
