import type { Table, TableName } from "@rowtide/core";
import { fingerprintOf, withFingerprint } from "../layout.ts";
import type { Server } from "../server.ts";
import type { Step } from "./statements.ts";

/** Whether a step changes, removes or makes the table of this name. */
export function concerns(server: Server, step: Step, name: TableName): boolean {
  if (step.action === "set-charset") return false;
  if (step.action === "drop-database") return server.fold(step.database) === server.fold(name.namespace);
  return server.sameTable(step.table, name) || (step.action === "rename" && server.sameTable(step.to, name));
}

/** The name under which the binlog has a stream's rows. Null while it has no table. */
export function loggedName(table: Table): TableName | null {
  const { loggedAs } = fingerprintOf(table);
  return loggedAs === undefined ? table : loggedAs;
}

/** The name that a stream goes back to as soon as any table has it. */
export function homeName(table: Table): TableName {
  return fingerprintOf(table).formerName ?? table;
}

export function loggedUnder(server: Server, table: Table, name: TableName | null): Table {
  if (name && server.sameTable(name, table))
    return withFingerprint(table, { loggedAs: undefined, formerName: undefined });
  return withFingerprint(table, { loggedAs: name && { namespace: name.namespace, name: name.name } });
}

/**
 * Where a step leaves a stream. It follows its table from name to name until another takes its own. Null if the step
 * neither moves its table nor brings a newcomer.
 */
export function move(server: Server, table: Table, step: Step): { to: TableName | null; newcomer: boolean } | null {
  const [name, home] = [loggedName(table), homeName(table)];
  const isOwn = (other: TableName): boolean => name !== null && server.sameTable(other, name);
  switch (step.action) {
    case "rename":
      if (isOwn(step.table)) return { to: step.to, newcomer: false };
      return server.sameTable(step.to, home) ? { to: home, newcomer: true } : null;
    case "create":
      return server.sameTable(step.table, home) && !(step.onlyIfMissing && isOwn(home))
        ? { to: home, newcomer: true }
        : null;
    case "drop":
    case "drop-database":
      return name && concerns(server, step, name) ? { to: null, newcomer: false } : null;
    default:
      return null;
  }
}
