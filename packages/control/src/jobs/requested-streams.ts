import { displayName, readsLog, type Table, type TableName, tableId } from "@rowtide/core";
import { parseCondition } from "@rowtide/engine";
import type { JobCreateRequest } from "../api-types.ts";
import type { LoadedConnection } from "../catalog/connections.ts";
import { sourceOf } from "../catalog/connectors.ts";
import { namedBy, streamsOf } from "../catalog/streams.ts";
import { atField, invalidField } from "../problems.ts";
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
  const streams = streamsOf(connection);
  if (jobType === "backfill" && !streams.some(readsLog)) {
    throw invalidField(
      "jobType",
      "No stream is read from the log, so there is nothing to backfill",
      "Ask for a refresh.",
    );
  }
  if (!requested?.length) return undefined;
  const picked = requested.map(({ name, namespace, filter }, index): RequestedStream => {
    const [stream, other] = namedBy({ name, namespace }, streams);
    if (filter && jobType !== "backfill") {
      throw invalidField(`streams.${index}.filter`, "Only a backfill takes a filter", "Set jobType to backfill.");
    }
    if (stream && !other && jobType === "backfill" && !readsLog(stream)) {
      const problem = `${displayName(stream)} is not read from the log, so it takes no backfill`;
      throw invalidField(`streams.${index}`, problem, "Refresh the stream, which copies it again.");
    }
    if (stream && !other) return { namespace: stream.namespace, name: stream.name, filter: filter || undefined };
    const typed = displayName({ namespace: namespace ?? "", name });
    throw invalidField(
      `streams.${index}`,
      stream ? `More than one stream is named ${typed}` : `The connection has no stream ${typed}`,
      "Give the name and namespace that the connection lists.",
    );
  });
  if (!picked.some(({ filter }) => filter)) return picked;
  const mirrors = streams.filter(({ syncMode }) => syncMode === "incremental_deduped_history").map(tableId);
  checkFilters(picked, await sourceOf(services, connection.source).discover(), new Set(mirrors));
  return picked;
}

function checkFilters(
  streams: readonly RequestedStream[],
  tables: readonly Table[],
  mirrors: ReadonlySet<string>,
): void {
  const byId = new Map(tables.map((table) => [tableId(table), table]));
  const seen = new Set<string>();
  for (const [index, stream] of streams.entries()) {
    const [id, label] = [tableId(stream), displayName(stream)];
    if (seen.has(id)) throw invalidField(`streams.${index}`, `${label} is listed twice`, "Join its filters with OR.");
    seen.add(id);
    if (!stream.filter) continue;
    const table = byId.get(id);
    if (table?.key.length === 0 && mirrors.has(id)) {
      const problem = `${label} has no key, so its mirror cannot take only some rows`;
      throw invalidField(`streams.${index}.filter`, problem, "Leave the filter out.");
    }
    if (!table) throw invalidField(`streams.${index}`, `The source no longer has ${label}`, "Leave it out.");
    try {
      parseCondition(stream.filter, table);
    } catch (error) {
      throw atField(`streams.${index}.filter`, error);
    }
  }
}
