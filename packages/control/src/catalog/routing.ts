import { displayName, type Route, type Source, type TableName } from "@rowtide/core";
import { requireSignalTable } from "@rowtide/engine";
import type { ConnectionPatchRequest } from "../api-types.ts";
import { atField, invalidField } from "../problems.ts";
import type { ConnectionRow } from "../store/store.ts";
import { namedBy } from "./streams.ts";

export function routesOf(connection: Pick<ConnectionRow, "routes">): Route[] {
  return connection.routes as Route[];
}

export function signalTableOf(connection: Pick<ConnectionRow, "signalTable">): TableName | null {
  return connection.signalTable as TableName | null;
}

/** The signal table after a request. The source is asked only about one that is new. */
export async function chooseSignalTable(
  source: Source,
  request: ConnectionPatchRequest["signalTable"],
  present: TableName | null,
): Promise<TableName | null> {
  if (request === undefined) return present;
  if (!request?.name.trim()) return null;
  if (request.name === present?.name && request.namespace === present.namespace) return present;
  const [table, other] = namedBy(request, await source.discover());
  const typed = displayName({ namespace: request.namespace ?? "", name: request.name });
  const hint = "Make it with: CREATE TABLE rowtide_signal (id varchar(64) PRIMARY KEY, type varchar(32), data text);";
  if (table?.kind !== "table") throw invalidField("signalTable", `The source has no table ${typed}`, hint);
  if (other) throw invalidField("signalTable", `More than one table is named ${typed}`, "Give its namespace too.");
  try {
    return requireSignalTable(table, source);
  } catch (error) {
    throw atField("signalTable", error);
  }
}
