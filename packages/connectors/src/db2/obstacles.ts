import {
  type CaptureObstacle,
  displayName,
  quoteName,
  quoteTable,
  quoteText,
  type Table,
  type TableName,
} from "@rowtide/core";
import { serviceSql } from "./agent.ts";
import { controlTable } from "./connection.ts";
import { fingerprintOf } from "./layout.ts";
import type { Registration } from "./register.ts";
import type { Db2Settings } from "./settings.ts";
import type { Field } from "./types.ts";

export interface TableFlags {
  /** DATA CAPTURE CHANGES. */
  readonly isLogged: boolean;
  readonly hasAccessControl: boolean;
}

function procedureSql(settings: Db2Settings, procedure: string, { namespace, name }: TableName): string {
  return `CALL ${quoteName(settings.replication_method.capture_schema)}.${procedure}(${quoteText(namespace)}, ${quoteText(name)});`;
}

export function registerAgainSql(settings: Db2Settings, table: TableName): string {
  const calls = ["REMOVETABLE", "ADDTABLE"].map((procedure) => procedureSql(settings, procedure, table));
  return [...calls, serviceSql(settings, "reinit")].join("\n");
}

/** The columns that are read late. */
export function uncapturedFields(table: Table): Field[] {
  const { fields, capture } = fingerprintOf(table);
  return fields.filter(({ name }) => !capture?.columns.includes(name));
}

export function findObstacle(
  settings: Db2Settings,
  table: Table,
  flags: TableFlags,
  registration: Registration | undefined,
): CaptureObstacle | undefined {
  const obstacle = (code: string, problem: string, remedy: string, ...sql: string[]): CaptureObstacle => ({
    code,
    message: `${displayName(table)} ${problem}.`,
    hint: `Sync it with full refresh${remedy && `, or ${remedy}`}.`,
    ...(sql.length > 0 && { sql: sql.join("\n") }),
  });
  const itsRows = `WHERE SOURCE_OWNER = ${quoteText(table.namespace)} AND SOURCE_TABLE = ${quoteText(table.name)}`;
  const [register, subscribers] = [controlTable(settings, "REGISTER"), controlTable(settings, "PRUNCNTL")];
  const reinit = serviceSql(settings, "reinit");

  if (table.kind === "view") return obstacle("DB2_VIEW", "is a view, which has no changes of its own", "");
  if (flags.hasAccessControl) {
    return obstacle("DB2_ACCESS_CONTROL", "has row or column access control, which its change table does not obey", "");
  }
  if (!registration) {
    const remedy = "register it for SQL replication, with asnclp or with Debezium's procedures";
    return obstacle(
      "DB2_NOT_REGISTERED",
      "has no change table",
      remedy,
      procedureSql(settings, "ADDTABLE", table),
      reinit,
    );
  }
  if (!flags.isLogged) {
    const sql = `ALTER TABLE ${quoteTable(table)} DATA CAPTURE CHANGES;`;
    return obstacle(
      "DB2_NOT_LOGGED",
      "is not logged for capture",
      "have it logged, and refresh its stream",
      sql,
      reinit,
    );
  }
  if (!registration.isActive) {
    return obstacle(
      "DB2_REGISTRATION_INACTIVE",
      "is registered, but the capture agent passes over it",
      "start its capture, and refresh its stream",
      `UPDATE ${register} SET STATE = 'I' ${itsRows};`,
      `UPDATE ${subscribers} SET SYNCHPOINT = X'${"00".repeat(16)}', SYNCHTIME = CURRENT TIMESTAMP ${itsRows} AND SYNCHPOINT IS NULL;`,
      `INSERT INTO ${controlTable(settings, "SIGNAL")} (SIGNAL_TYPE, SIGNAL_SUBTYPE, SIGNAL_INPUT_IN, SIGNAL_STATE) SELECT 'CMD', 'CAPSTART', MIN(MAP_ID), 'P' FROM ${subscribers} ${itsRows};`,
    );
  }
  if (!registration.splitsUpdates && !fingerprintOf(table).capture?.beforePrefix) {
    const sql = `UPDATE ${register} SET CHG_UPD_TO_DEL_INS = 'Y' ${itsRows};`;
    const problem = "has its updates captured without the old row, which hides a change of key";
    return obstacle("DB2_NO_BEFORE_IMAGE", problem, "have them captured as a delete and an insert", sql, reinit);
  }
  const missing = uncapturedFields(table).map(({ name }) => name);
  if (missing.length === 0) return undefined;
  const lacks = `has no values of ${missing.join(", ")} in its change table`;
  if (table.key.length === 0 || table.key.some((name) => missing.includes(name))) {
    const remedy = "give it a primary key if it has none, and register it again";
    return obstacle(
      "DB2_COLUMNS_NOT_CAPTURED",
      `${lacks}, nor a key to look them up by`,
      remedy,
      registerAgainSql(settings, table),
    );
  }
  if (!registration.skipsUpdates) return undefined;
  const sql = `UPDATE ${register} SET CHGONLY = 'N' ${itsRows};`;
  return obstacle(
    "DB2_COLUMNS_NOT_CAPTURED",
    `${lacks}, which skips updates of those alone`,
    "have every update captured",
    sql,
    reinit,
  );
}
