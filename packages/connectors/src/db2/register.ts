import { type TableName, tableId } from "@rowtide/core";
import type { Connection } from "./connection.ts";

/** A table's row in IBMSNAP_REGISTER. */
export interface Registration {
  readonly changeTable: TableName;
  /** When the change table was created. */
  readonly created: string;
  readonly isActive: boolean;
  /** Whether an update is written as a delete and an insert. */
  readonly splitsUpdates: boolean;
  /** Whether an update that changes none of the change table's columns is left out. */
  readonly skipsUpdates: boolean;
  readonly beforePrefix: string | null;
  /** In hex: from where the change table is complete, and its latest commit. */
  readonly oldest: string | null;
  readonly newest: string | null;
}

/** By `tableId`. A registration whose change table is gone is left out. */
export async function readRegister(connection: Connection): Promise<Map<string, Registration>> {
  const rows =
    await connection.texts(`SELECT RTRIM(r.SOURCE_OWNER), RTRIM(r.SOURCE_TABLE), RTRIM(t.TABSCHEMA), t.TABNAME,
    VARCHAR(t.CREATE_TIME), r.STATE, r.CHG_UPD_TO_DEL_INS, r.CHGONLY, RTRIM(r.BEFORE_IMG_PREFIX),
    HEX(r.CD_OLD_SYNCHPOINT), HEX(r.CD_NEW_SYNCHPOINT)
    FROM ${connection.control("REGISTER")} r JOIN SYSCAT.TABLES t ON t.TABSCHEMA = r.CD_OWNER AND t.TABNAME = r.CD_TABLE
    WHERE r.GLOBAL_RECORD = 'N' AND r.SOURCE_VIEW_QUAL = 0`);
  return new Map(
    rows.map(([namespace, name, owner, table, created, state, splits, skips, prefix, oldest = null, newest = null]) => [
      tableId({ namespace: namespace!, name: name! }),
      {
        changeTable: { namespace: owner!, name: table! },
        created: created!,
        isActive: state === "A",
        splitsUpdates: splits === "Y",
        skipsUpdates: skips === "Y",
        beforePrefix: prefix || null,
        oldest,
        newest,
      },
    ]),
  );
}

/** By `tableId`: the commit up to which all of a table's subscribers have read, and so allow it to be pruned. */
export async function readPrunePoints(connection: Connection): Promise<Map<string, string>> {
  const rows = await connection.texts(`SELECT RTRIM(c.SOURCE_OWNER), RTRIM(c.SOURCE_TABLE),
    COALESCE(MIN(CASE WHEN c.SYNCHPOINT IS NOT NULL THEN HEX(s.SYNCHPOINT) END), MIN(HEX(s.SYNCHPOINT)))
    FROM ${connection.control("PRUNCNTL")} c JOIN ${connection.control("PRUNE_SET")} s
    ON s.TARGET_SERVER = c.TARGET_SERVER AND s.APPLY_QUAL = c.APPLY_QUAL AND s.SET_NAME = c.SET_NAME
    GROUP BY c.SOURCE_OWNER, c.SOURCE_TABLE`);
  return new Map(rows.map(([namespace, name, point]) => [tableId({ namespace: namespace!, name: name! }), point!]));
}
