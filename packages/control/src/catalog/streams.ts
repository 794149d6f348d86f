import {
  type CheckedStream,
  CURSOR,
  type Destination,
  readsLog,
  type StreamSettings,
  type TableName,
} from "@rowtide/core";
import { cursorCandidates, defaultSyncMode, syncModesOf, whyUnverifiable } from "@rowtide/engine";
import type { Stream, StreamProperties, StreamRequest } from "../api-types.ts";
import { Refusal } from "../problems.ts";
import type { Services } from "../services.ts";
import type { ConnectionRow, EndpointRow } from "../store/store.ts";
import { destinationOf, sourceOf } from "./connectors.ts";
import { maskKeys } from "./hash-keys.ts";

/** A stream as the store keeps it, where the keys of its hashing mappers are sealed. */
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
    const { pulled } = table;
    const logged = (source.readsLog || pulled?.hasChanges === true) && syncModes.includes("incremental_append");
    const choosesCursor = pulled ? pulled.isIncremental && pulled.choosesCursor : !source.readsLog;
    const candidates = pulled ? table.columns.filter(({ type }) => type.kind !== "json") : cursorCandidates(table);
    const cursors = choosesCursor ? candidates.map(({ name }) => name) : [];
    const [cursor] = pulled ? [pulled.cursor] : cursors;
    return {
      streamName: table.name,
      streamnamespace: table.namespace,
      syncModes,
      defaultSyncMode: destination && defaultSyncMode(table, source, destination),
      sourceDefinedPrimaryKey: table.key.map((name) => [name]),
      sourceDefinedCursorField: logged || (pulled?.isIncremental === true && !choosesCursor),
      defaultCursorField: logged ? [CURSOR] : cursor ? [cursor] : [],
      cursorCandidates: cursors,
      propertyFields: table.columns.map(({ name }) => [name]),
      kind: table.kind,
      columns: table.columns.map(({ name, sourceType }) => ({ name, type: sourceType })),
      estimatedRows: table.estimatedRows,
      captureObstacle: source.readsLog ? table.captureObstacle : undefined,
    };
  });
}

/** Those that a user means by a name: the exact ones, or else those that differ in case or stray spaces. */
export function namedBy<Named extends TableName>(
  { name, namespace }: Pick<StreamRequest, "name" | "namespace">,
  among: readonly Named[],
): Named[] {
  const matching = (form: (text: string) => string): Named[] =>
    among.filter((one) => form(one.name) === form(name) && (!namespace || form(one.namespace) === form(namespace)));
  const exact = matching((text) => text);
  return exact.length > 0 ? exact : matching((text) => text.trim().toLowerCase());
}

/** Refuses, at the request's `field`, a comparison that could only fail. */
export function requireVerifiable(streams: readonly StreamSettings[], destination: Destination, field: string): void {
  const reasons = streams.map((stream) => whyUnverifiable(stream, destination));
  if (reasons.includes(undefined)) return;
  const message = `No stream can be verified. ${reasons[0] ?? "The connection has none."}`;
  const hint = "Verify and repair take mirrors, and full refreshes that overwrite, in a database.";
  throw new Refusal(400, "VERIFY_NOT_POSSIBLE", message, hint, [{ path: [field], message }]);
}

export function checkedStream(stream: StoredStream): CheckedStream {
  const { namespace, name, selectedFields, cursorField } = stream;
  return { namespace, name, selectedFields, cursorField, logged: readsLog(stream) };
}

export function describeStream(stream: StoredStream): Stream {
  return {
    name: stream.name,
    namespace: stream.namespace,
    syncMode: stream.syncMode,
    cursorField: readsLog(stream) ? [CURSOR] : stream.cursorField ? [stream.cursorField] : [],
    primaryKey: (stream.primaryKey ?? stream.key).map((name) => [name]),
    selectedFields: (stream.selectedFields ?? []).map((name) => ({ fieldPath: [name] })),
    destinationObjectName: stream.destinationObjectName,
    initialCopy: stream.initialCopy ?? true,
    adopt: stream.adopt ?? false,
    mappers: [...(maskKeys(stream).mappers ?? [])],
    outbox: stream.outbox,
  };
}
