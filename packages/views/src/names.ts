import { shortHash, type TableName, tableId } from "@rowtide/core";
import type { ViewInput } from "./definition.ts";

export const CATALOG = "rowtide_views";
export const RESULTS = "views";

export function inputSchema(sourceId: string): string {
  return `rowtide_inputs_${shortHash(sourceId)}`;
}

/** The name of an input's mirror. It begins with the table's own, for whoever looks into the database. */
export function inputTableName(table: TableName): string {
  return `t_${table.name.replace(/\W/g, "").slice(0, 40)}_${shortHash(tableId(table))}`;
}

export function mirrorOf(input: ViewInput): TableName {
  return { namespace: inputSchema(input.sourceId), name: inputTableName(input) };
}

export function resultTable(name: string): TableName {
  return { namespace: RESULTS, name };
}
