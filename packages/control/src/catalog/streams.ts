import { CURSOR, isIncremental, readsLog, type StreamSettings, tableId } from "@rowtide/core";
import { defaultSyncMode, resolveStreams, syncModesOf } from "@rowtide/engine";
import type { Stream, StreamProperties, StreamRequest } from "../api-types.ts";
import type { Services } from "../services.ts";
import type { ConnectionRow, EndpointRow } from "../store/store.ts";
import { destinationOf, sourceOf } from "./connectors.ts";

/** A stream as the store keeps it. */
export interface StoredStream extends StreamSettings {
  /** The table's key when the stream was chosen. It is only shown; a sync asks the source. */
  readonly key: readonly string[];
}

export function streamsOf(connection: Pick<ConnectionRow, "streams">): StoredStream[] {
  return connection.streams as unknown as StoredStream[];
}

export async function discoverStreams(
  services: Services,
  sourceRow: EndpointRow,
  destinationRow?: EndpointRow,
): Promise<StreamProperties[]> {
  const source = sourceOf(services, sourceRow);
  const destination = destinationRow && destinationOf(services, destinationRow);
  return (await source.discover()).map((table) => {
    const syncModes = syncModesOf(table, source, destination);
    const logged = source.readsLog && syncModes.some(isIncremental);
    return {
      streamName: table.name,
      streamnamespace: table.namespace,
      syncModes,
      defaultSyncMode: destination && defaultSyncMode(table, source, destination),
      sourceDefinedPrimaryKey: table.key.map((name) => [name]),
      sourceDefinedCursorField: logged,
      defaultCursorField: logged ? [CURSOR] : [],
      propertyFields: table.columns.map(({ name }) => [name]),
      kind: table.kind,
      columns: table.columns.map(({ name, sourceType }) => ({ name, type: sourceType })),
      estimatedRows: table.estimatedRows,
      captureObstacle: table.captureObstacle,
    };
  });
}

/** Checks the requested streams against the source's tables. None means every table. */
export async function chooseStreams(
  services: Services,
  sourceRow: EndpointRow,
  destinationRow: EndpointRow,
  requests: readonly StreamRequest[],
): Promise<StoredStream[]> {
  const source = sourceOf(services, sourceRow);
  const tables = await source.discover();
  const keys = new Map(tables.map((table) => [tableId(table), table.key]));
  const flattened = requests.map((request) => ({
    ...request,
    cursorField: request.cursorField?.[0],
    primaryKey: request.primaryKey?.flat(),
    selectedFields: request.selectedFields?.flatMap(({ fieldPath }) => fieldPath),
    destinationObjectName: request.destinationObjectName || undefined,
  }));
  return resolveStreams(flattened, tables, source, destinationOf(services, destinationRow)).map((stream) => ({
    ...stream,
    key: keys.get(tableId(stream)) ?? [],
  }));
}

export function describeStream(stream: StoredStream): Stream {
  return {
    name: stream.name,
    namespace: stream.namespace,
    syncMode: stream.syncMode,
    cursorField: readsLog(stream) ? [CURSOR] : [stream.cursorField ?? []].flat(),
    primaryKey: stream.key.map((name) => [name]),
    selectedFields: (stream.selectedFields ?? []).map((name) => ({ fieldPath: [name] })),
    destinationObjectName: stream.destinationObjectName,
    initialCopy: true,
    adopt: false,
    mappers: [],
  };
}
