import { isDeepStrictEqual } from "node:util";
import {
  displayName,
  type Finding,
  failedWith,
  RowtideError,
  type StreamRequest,
  type Table,
  type TableName,
  tableId,
} from "@rowtide/core";
import { checkRoutes, resolveStreams, routeTables } from "@rowtide/engine";
import type { Services } from "../services.ts";
import { engineSettingsOf, type LoadedConnection } from "./connections.ts";
import { destinationOf, sourceOf } from "./connectors.ts";
import { sealKeys } from "./hash-keys.ts";
import type { StoredStream } from "./streams.ts";

export interface NewStreams {
  readonly streams: readonly StoredStream[];
  /** Why the other tables cannot be streams, by `tableId`. */
  readonly refusals: ReadonlyMap<string, Finding[]>;
}

/**
 * Makes streams of new tables. One that is routed to the table of present streams is a new shard, and takes their
 * settings: with the defaults, columns that they hash or leave out would arrive in the clear.
 */
export function streamsForNewTables(
  services: Services,
  connection: LoadedConnection,
  tables: readonly Table[],
): NewStreams {
  const source = sourceOf(services, connection.source);
  const destination = destinationOf(services, connection.destination);
  const settings = engineSettingsOf(services, connection);
  const targetsOf = (names: readonly TableName[]): (string | undefined)[] =>
    routeTables(settings.routes ?? [], names).map(
      (routed) => routed && JSON.stringify([routed.namespace, routed.name]),
    );
  const routable = settings.streams.filter(({ destinationObjectName }) => !destinationObjectName);
  const targets = targetsOf(routable);
  const streams: StoredStream[] = [];
  const refusals = new Map<string, Finding[]>();
  for (const table of tables) {
    try {
      const [target] = targetsOf([table]);
      const shards = target ? routable.filter((_, index) => targets[index] === target) : [];
      const [stream] = resolveStreams([requestLike(shards, table)], [table], source, destination);
      if (target) checkRoutes({ ...settings, streams: [...settings.streams, ...streams, stream!] }, destination);
      streams.push({ ...stream!, key: table.key });
    } catch (error) {
      refusals.set(tableId(table), [failedWith(error)]);
    }
  }
  return { streams: streams.map((stream) => sealKeys(services.vault, stream)), refusals };
}

function requestLike(shards: readonly StreamRequest[], { namespace, name }: TableName): StreamRequest {
  const [first, ...others] = shards.map(({ syncMode, cursorField, primaryKey, selectedFields, mappers, outbox }) => {
    return { syncMode, cursorField, primaryKey, selectedFields, mappers, outbox };
  });
  // Even beside shards that began without a copy: its rows were written since, and before its changes were captured.
  if (others.every((other) => isDeepStrictEqual(other, first))) return { ...first, namespace, name, initialCopy: true };
  const label = displayName({ namespace, name });
  throw new RowtideError("SHARDS_DIFFER", `${label} is routed to one table with streams whose settings differ.`, {
    hint: "Add it to the streams with the settings that it should have.",
  });
}
