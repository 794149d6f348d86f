import { type CaptureObstacle, displayName, quoteName, quoteTable } from "@rowtide/core";
import type { ColumnRow, PartRow, TableRow } from "./catalog.ts";

/** Why a table's changes cannot be captured. `leaves` hold its rows: they are its partitions, or `self`. */
export function findObstacle(
  table: TableRow,
  self: PartRow,
  leaves: readonly PartRow[],
  columns: readonly ColumnRow[],
): CaptureObstacle | null {
  const label = displayName(table);
  const key = self.key ?? [];
  const alter = (parts: readonly PartRow[], change: string): Pick<CaptureObstacle, "hint" | "sql"> => ({
    hint: "Sync it with full refresh, or run as its owner:",
    sql: parts.map((part) => `ALTER TABLE ${quoteTable(part)} ${change};`).join("\n"),
  });

  if (leaves.some((leaf) => leaf.kind !== "r")) {
    const message = `${label} is a view or holds a foreign table, so the log has no changes for it.`;
    return { code: "PG_NOT_A_TABLE", message, hint: "Sync it with full refresh." };
  }
  if (table.isPartition) {
    const message = `${label} has become a partition, and the log can give its changes under its parent's name.`;
    return { code: "PG_IS_PARTITION", message, hint: "Sync its parent in its place, or sync it with full refresh." };
  }
  const unlogged = leaves.filter((leaf) => !leaf.logged);
  if (unlogged.length > 0) {
    return { code: "PG_UNLOGGED", message: `${label} is unlogged.`, ...alter(unlogged, "SET LOGGED") };
  }
  const logsKey = (leaf: PartRow): boolean =>
    leaf.identity !== "n" && key.length > 0 && key.every((name) => leaf.key?.includes(name));
  const unidentified = leaves.filter((leaf) => leaf.identity !== "f" && !logsKey(leaf));
  if (unidentified.length > 0 || (leaves.length === 0 && key.length === 0)) {
    const message = `${label} has no primary key that the log uses, so its updates and deletes cannot be captured.`;
    const parts = unidentified.length > 0 ? unidentified : [self];
    return { code: "PG_NO_REPLICA_IDENTITY", message, ...alter(parts, "REPLICA IDENTITY FULL") };
  }
  // From version 18, publishing a table whose identity has a virtual column makes its updates fail.
  const logsWholeRows = leaves.some((leaf) => leaf.identity === "f");
  const hidden = columns.find(
    ({ name, generated }) =>
      generated && (key.length === 0 || key.includes(name) || (generated === "v" && logsWholeRows)),
  );
  if (hidden) {
    return {
      code: "PG_GENERATED_IDENTITY",
      message: `The generated column ${quoteName(hidden.name)} is part of what identifies a row of ${label}, and the log leaves it out.`,
      hint: "Give the table a primary key of ordinary columns and REPLICA IDENTITY DEFAULT, or sync it with full refresh.",
    };
  }
  return null;
}
