import type { TableName } from "@rowtide/core";
import type { TableDeclaration } from "../ddl/create-table.ts";
import type { CascadeSource } from "../layout.ts";
import type { Server } from "../server.ts";
import { findRoutes } from "./routes.ts";

/** The changes of one table that end in a change of the child. */
interface Sensitivity {
  readonly table: TableName;
  readonly declaration: TableDeclaration | null;
  deletes: boolean;
  readonly columns: Set<string>;
}

/** Follows a table's foreign keys upwards, as far as an action can carry a change down to it. */
export async function findCascadeSources(
  server: Server,
  name: TableName,
  child: TableDeclaration,
  declarationOf: (table: TableName) => Promise<TableDeclaration | null>,
): Promise<CascadeSource[]> {
  const ancestors = new Map<string, Sensitivity>();
  const lower = (name: string): string => name.toLowerCase();
  const pending: Omit<Sensitivity, "table">[] = [
    { declaration: child, deletes: true, columns: new Set(child.columns.map(lower)) },
  ];
  for (const { declaration, deletes, columns } of pending) {
    for (const key of declaration?.foreignKeys ?? []) {
      const columnsMatter = key.columns.some((name) => columns.has(lower(name)));
      const byDelete = key.onDelete === "deleted" ? deletes : key.onDelete === "updated" && columnsMatter;
      const byUpdate = key.followsUpdates && columnsMatter;
      if (!byDelete && !byUpdate) continue;

      const parent = ancestors.get(server.keyOf(key.parent)) ?? {
        table: key.parent,
        declaration: await declarationOf(key.parent),
        deletes: false,
        columns: new Set<string>(),
      };
      ancestors.set(server.keyOf(key.parent), parent);
      const reach = (): number => parent.columns.size + Number(parent.deletes);
      const before = reach();
      parent.deletes ||= byDelete;
      if (byUpdate) for (const name of key.parentColumns) parent.columns.add(lower(name));
      if (reach() > before) pending.push(parent);
    }
  }
  const links = [{ table: name, declaration: child }, ...ancestors.values()].flatMap(({ table, declaration }, index) =>
    index > 0 && server.sameTable(table, name)
      ? []
      : (declaration?.foreignKeys.map((key) => ({ ...key, table })) ?? []),
  );
  return [...ancestors.values()].map(({ table, declaration, deletes, columns }) => {
    // A system-versioned table logs its deletes as updates.
    const names = declaration && !declaration.versioned ? declaration.columns : null;
    return {
      ...table,
      onDelete: deletes,
      onUpdateOf: names?.flatMap((name, index) => (columns.has(lower(name)) ? [index] : [])) ?? null,
      columns: names ?? [],
      routes: names && deletes ? findRoutes(server, links, name, table) : null,
    };
  });
}
