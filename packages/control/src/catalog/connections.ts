import type { ConnectionSettings, Reader } from "@rowtide/core";
import { notFound } from "../problems.ts";
import type { Services } from "../services.ts";
import type { ConnectionRow, EndpointRow, Transaction } from "../store/store.ts";
import { namingOf } from "./connection-options.ts";
import { openKeys } from "./hash-keys.ts";
import { routesOf, signalTableOf } from "./routing.ts";
import { approvedLayoutsOf } from "./schema-changes.ts";
import { streamsOf } from "./streams.ts";

export type LoadedConnection = ConnectionRow & { readonly source: EndpointRow; readonly destination: EndpointRow };

export type Ends = Pick<LoadedConnection, "source" | "destination">;

export const WITH_ENDPOINTS = { source: true, destination: true } as const;

export async function findConnection(store: Transaction, id: string): Promise<LoadedConnection> {
  const connection = await store.connection.findUnique({ where: { id }, include: WITH_ENDPOINTS });
  if (!connection) throw notFound("connection", id);
  return connection;
}

export function engineSettingsOf({ vault }: Services, connection: ConnectionRow): ConnectionSettings {
  const { scheduleType, refreshSeconds, pollSeconds } = connection;
  return {
    streams: streamsOf(connection).map((stream) => openKeys(vault, stream)),
    // One for all connections, so that their hashes can be joined.
    hashKey: vault.derive("hashing mapper"),
    routes: routesOf(connection),
    signalTable: signalTableOf(connection) ?? undefined,
    continuous: scheduleType === "continuous" ? { refreshSeconds, pollSeconds } : undefined,
    ...namingOf(connection),
    schemaPolicy: connection.schemaBehavior as ConnectionSettings["schemaPolicy"],
    approvedLayouts: approvedLayoutsOf(connection),
  };
}

export function readerOf({ id, ordinal }: ConnectionRow): Reader {
  return { connectionId: id, ordinal };
}
