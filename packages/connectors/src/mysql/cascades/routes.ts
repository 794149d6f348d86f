import type { TableName } from "@rowtide/core";
import type { ForeignKey } from "../ddl/create-table.ts";
import { type Route, sameName } from "../layout.ts";
import type { Server } from "../server.ts";

/** Each is a statement at the destination, for every delete. */
const MOST_ROUTES = 16;

export interface Link extends ForeignKey {
  readonly table: TableName;
}

function overlap(left: readonly string[], right: readonly string[]): boolean {
  return left.some((name) => right.some((other) => sameName(name, other)));
}

/**
 * All the ways by which a delete from `parent` changes `child`, given the foreign keys of the child and of the tables
 * above it. Null where running each once, the longest first, might not do what the server did.
 */
export function findRoutes(
  server: Server,
  links: readonly Link[],
  child: TableName,
  parent: TableName,
): Route[] | null {
  const losesRows = new Set([server.keyOf(parent)]);
  for (const key of losesRows) {
    for (const link of links) {
      if (link.onDelete === "deleted" && server.keyOf(link.parent) === key) losesRows.add(server.keyOf(link.table));
    }
  }
  const acting = links.filter((link) => link.onDelete !== "nothing" && losesRows.has(server.keyOf(link.parent)));
  const entangled = (nulling: Link): boolean =>
    acting.some(
      (link) =>
        link !== nulling && server.sameTable(link.table, nulling.table) && overlap(link.columns, nulling.columns),
    ) ||
    links.some((link) => server.sameTable(link.parent, nulling.table) && overlap(link.parentColumns, nulling.columns));
  if (acting.some((link) => link.onDelete === "updated" && entangled(link))) return null;

  const linksOf = (table: TableName): Link[] => acting.filter((link) => server.sameTable(link.table, table));
  const routes: Route[] = [];
  const pending = linksOf(child).map((link) => [link]);
  for (const path of pending) {
    const above = path.at(-1)!.parent;
    if (routes.length === MOST_ROUTES || path.some(({ table }) => server.sameTable(table, above))) return null;
    if (server.sameTable(above, parent)) {
      routes.push({
        action: path[0]!.onDelete === "deleted" ? "delete" : "set-null",
        path: path.map(({ table: { namespace, name }, columns, parentColumns }) => ({
          namespace,
          name,
          columns,
          parentColumns,
        })),
      });
    }
    for (const link of linksOf(above)) if (link.onDelete === "deleted") pending.push([...path, link]);
    if (pending.length > MOST_ROUTES ** 2) return null;
  }
  return routes;
}
