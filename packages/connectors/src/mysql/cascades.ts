import type { TableName } from "@rowtide/core";
import { arrange } from "./alteration.ts";
import type { TableDeclaration } from "./create-table.ts";
import type { Edit } from "./edits.ts";
import type { CascadeSource } from "./layout.ts";
import type { Server } from "./server.ts";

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
  return [...ancestors.values()].map(({ table, declaration, deletes, columns }) => {
    // A system-versioned table logs its deletes as updates.
    const names = declaration && !declaration.versioned ? declaration.columns : null;
    const onUpdateOf = names?.flatMap((name, index) => (columns.has(lower(name)) ? [index] : [])) ?? null;
    return { ...table, onDelete: deletes, onUpdateOf, columns: onUpdateOf?.length ? names! : [] };
  });
}

/** Keeps track of a source's columns through an ALTER TABLE. Null if more of its changes may now cascade. */
export function sourceAfter(source: CascadeSource, edits: readonly Edit[]): CascadeSource | null {
  if (edits.some(({ action }) => action === "add-cascade" || action === "unknown")) return null;
  const { onUpdateOf, columns } = source;
  if (!onUpdateOf?.length) return source;
  const { slots, fits } = arrange(columns, edits);
  const places = slots.flatMap(({ from }, place) => (from !== null && onUpdateOf.includes(from) ? [place] : []));
  return fits ? { ...source, onUpdateOf: places, columns: slots.map(({ name }) => name) } : null;
}

/** Whether watching `watched` has shown every change that `sources` call for. */
export function covers(server: Server, watched: readonly CascadeSource[], sources: readonly CascadeSource[]): boolean {
  return sources.every((source) => {
    const own = watched.find((other) => server.keyOf(other) === server.keyOf(source));
    if (!own || (source.onDelete && !own.onDelete)) return false;
    return own.onUpdateOf === null || (source.onUpdateOf?.every((place) => own.onUpdateOf!.includes(place)) ?? false);
  });
}
