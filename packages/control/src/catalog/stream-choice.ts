import { isDeepStrictEqual } from "node:util";
import {
  awaitsChanges,
  displayName,
  loosely,
  RowtideError,
  readsLog,
  type Table,
  type TableName,
  tableId,
  toStreamRequest,
} from "@rowtide/core";
import { type StreamRequest as EngineRequest, namedColumns, resolveStreams } from "@rowtide/engine";
import type { StreamRequest } from "../api-types.ts";
import { invalidField } from "../problems.ts";
import type { Services } from "../services.ts";
import type { Ends } from "./connections.ts";
import { destinationOf, sourceOf } from "./connectors.ts";
import { openKeys, sealKeys, unmaskKeys } from "./hash-keys.ts";
import { describeStream, namedBy, type StoredStream } from "./streams.ts";

export interface StreamChoice {
  readonly streams: readonly StoredStream[];
  /** All that there was to choose from. */
  readonly tables: readonly TableName[];
}

const SETTINGS = [
  "syncMode",
  "cursorField",
  "primaryKey",
  "selectedFields",
  "destinationObjectName",
  "initialCopy",
  "adopt",
  "mappers",
  "outbox",
] as const;

/** Whether the stream names a key or columns that its table no longer has. */
function isOutdated(stream: StoredStream, table: Table): boolean {
  if (awaitsChanges(table)) return true;
  const columns = new Set(table.columns.map(({ name }) => name));
  return !isDeepStrictEqual(stream.key, table.key) || namedColumns(stream).some((name) => !columns.has(name));
}

/** The present stream that a request stands for, if the source has changed so that it could not be chosen anew. */
function streamToKeep(
  request: EngineRequest,
  index: number,
  [stream, other]: readonly StoredStream[],
  tables: ReadonlyMap<string, Table>,
): StoredStream | undefined {
  if (!stream || other) return undefined;
  const table = tables.get(tableId(stream));
  if (table && !isOutdated(stream, table)) return undefined;
  const isExact = stream.name === request.name && stream.namespace === (request.namespace || stream.namespace);
  if (!isExact && namedBy(request, [...tables.values()]).some((named) => named !== table)) return undefined;

  const stored = { ...toStreamRequest(describeStream(stream)), mappers: stream.mappers };
  const changed = SETTINGS.filter((setting) => !isDeepStrictEqual(request[setting], stored[setting]));
  const given = changed.find((setting) => request[setting] !== undefined);
  if (table) {
    // Leaving out any other setting asks for its default.
    const implied = ["syncMode", "primaryKey", "initialCopy", ...(readsLog(stream) ? ["cursorField"] : [])];
    const isSame = !given && changed.every((setting) => implied.includes(setting));
    return isSame ? { ...stream, key: table.key } : undefined;
  }
  if (!given) return stream;
  throw invalidField(
    `configurations.streams.${index}.${given}`,
    `The source no longer has ${displayName(stream)}, so its stream cannot be changed`,
    "Send the stream back as it is, or take it out.",
  );
}

/** Checks the requested streams against the source's tables. None means every table but the signal table. */
export async function chooseStreams(
  services: Services,
  ends: Ends,
  requests: readonly StreamRequest[],
  signalTable: TableName | null,
  stored: readonly StoredStream[] = [],
): Promise<StreamChoice> {
  const { vault } = services;
  // By name, or an edit of thousands of streams would compare each with each.
  const present = new Map<string, StoredStream[]>();
  const namesakesOf = ({ name }: Pick<TableName, "name">): StoredStream[] => present.get(loosely(name)) ?? [];
  for (const stream of stored) present.set(loosely(stream.name), [...namesakesOf(stream), openKeys(vault, stream)]);
  const source = sourceOf(services, ends.source);
  const tables = await source.discover();
  const byId = new Map(tables.map((table) => [tableId(table), table]));
  const offered =
    requests.length === 0 && signalTable ? tables.filter((table) => tableId(table) !== tableId(signalTable)) : tables;
  const flattened = requests.map((request, index) =>
    unmaskKeys(
      toStreamRequest(request),
      request.mappers?.length ? namedBy(request, namesakesOf(request))[0] : undefined,
      `configurations.streams.${index}`,
    ),
  );
  const kept = flattened.map((request, index) =>
    streamToKeep(request, index, namedBy(request, namesakesOf(request)), byId),
  );
  const others = flattened.filter((_, index) => !kept[index]);
  const resolved =
    others.length === 0 && kept.length > 0
      ? []
      : resolveStreams(others, offered, source, destinationOf(services, ends.destination));
  const chosen = resolved.map((stream) => ({ ...stream, key: byId.get(tableId(stream))!.key }));
  const streams = kept.length === 0 ? chosen : kept.map((stream) => stream ?? chosen.shift()!);
  const ids = streams.map(tableId);
  const twice = kept.find((stream) => stream && ids.indexOf(tableId(stream)) !== ids.lastIndexOf(tableId(stream)));
  if (twice)
    throw new RowtideError("DUPLICATE_STREAM", `${displayName(twice)} is listed twice.`, { hint: "List it once." });
  return { streams: streams.map((stream) => sealKeys(vault, stream)), tables };
}
