import { type CaptureObstacle, displayName, type TableName } from "@rowtide/core";
import { quoteTable, type Row } from "@rowtide/mysql";
import { grant } from "./hosting.ts";
import type { Definition } from "./layout.ts";
import type { Server } from "./server.ts";
import { whyUndecodable } from "./types.ts";

/** The engines whose tables a consistent snapshot covers. */
const SNAPSHOT_ENGINES = ["innodb", "rocksdb"];

/** Why a table's changes cannot be captured. `unreadable` is it, or a parent of it, whose declaration is denied. */
export async function findObstacle(
  server: Server,
  name: TableName,
  { TABLE_TYPE: type, ENGINE: engine }: Row,
  definitions: readonly Definition[],
  unreadable: TableName | null,
): Promise<CaptureObstacle | null> {
  const obstacle = (code: string, problem: string, remedy: string, sql?: string): CaptureObstacle => ({
    code,
    message: `${displayName(name)} ${problem}.`,
    hint: `${remedy}, or sync it with full refresh.`,
    ...(sql && { sql }),
  });
  const alter = (change: string): string => `ALTER TABLE ${quoteTable(name)} ${change};`;
  if (type!.endsWith("VIEW")) {
    return obstacle("MYSQL_VIEW", "is a view, and the binlog has no changes of views", "Sync its tables");
  }
  if (type === "SYSTEM VERSIONED") {
    const problem = "is system-versioned, so the binlog mixes its history with its rows";
    const remedy = "Drop its system versioning, which deletes its history";
    return obstacle("MYSQL_SYSTEM_VERSIONED", problem, remedy, alter("DROP SYSTEM VERSIONING"));
  }
  if (!SNAPSHOT_ENGINES.includes(engine?.toLowerCase() ?? "")) {
    const problem = `uses the ${engine} engine, which has no snapshot that the binlog could continue from`;
    return obstacle("MYSQL_NOT_TRANSACTIONAL", problem, "Move it to InnoDB", alter("ENGINE = InnoDB"));
  }
  if (unreadable) {
    const problem =
      unreadable === name
        ? "can be read only in part, so its binlog rows cannot be decoded"
        : `is changed by a foreign key to ${displayName(unreadable)}, which the user may not read`;
    const { sql } = await grant(server, "SELECT", quoteTable(unreadable));
    return obstacle("MYSQL_PERMISSION_DENIED", problem, `Let the user read all of ${displayName(unreadable)}`, sql);
  }
  for (const definition of definitions) {
    const why = whyUndecodable(definition);
    if (!why) continue;
    const problem = `has a column that Rowtide cannot read from the binlog: ${definition.column.name} ${why.problem}`;
    return obstacle("MYSQL_UNSUPPORTED_COLUMN", problem, why.remedy, why.alteration && alter(why.alteration));
  }
  return null;
}
