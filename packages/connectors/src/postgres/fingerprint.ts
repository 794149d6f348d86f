import type { Doubt, Table } from "@rowtide/core";
import type { TypeReference } from "./types.ts";

export type ColumnPrint = {
  readonly name: string;
  /** Its `attnum`. Zero for a column that is known only from the log. */
  readonly number: number;
  readonly type: TypeReference;
  /** The transaction that last changed its definition. */
  readonly changedBy: string;
  readonly generated: boolean;
  readonly labels: Readonly<Record<string, string>> | null;
};

/** A relation that holds rows: the table itself, or each of its partitions. */
export type Leaf = { readonly oid: number; readonly file: number };

/** What the catalog says of a table. PostgreSQL logs no DDL, so DDL is found by comparing two of these. */
export type Fingerprint = {
  readonly oid: number;
  readonly partitioned: boolean;
  readonly leaves: readonly Leaf[];
  /** Whether every leaf logs whole old rows. */
  readonly fullIdentity: boolean;
  readonly columns: readonly ColumnPrint[];
  /** Changes whenever the table leaves the publication, or the publication is altered. */
  readonly membership: string;
  /** Whether the publication names the table. One that it merely covers can be made unlogged for a while. */
  readonly listed: boolean;
};

export function fingerprintOf(table: Table): Fingerprint {
  return table.fingerprint as Fingerprint;
}

export function doubtBetween(stored: Table, present: Table): Doubt | null {
  const [before, after] = [fingerprintOf(stored), fingerprintOf(present)];
  if (before.oid !== after.oid) return { cause: "gap", reason: "another table has taken its name" };
  if (before.membership !== after.membership) {
    return { cause: "gap", reason: "its publication was altered, so some changes may not have been logged" };
  }
  const reason = unloggedChange(before, after);
  return reason ? { cause: "unlogged", reason } : null;
}

function unloggedChange(before: Fingerprint, after: Fingerprint): string | null {
  const rewritten = JSON.stringify(before.leaves) !== JSON.stringify(after.leaves);
  if (rewritten && after.partitioned) return "a partition was attached, detached, truncated or rewritten";
  if (rewritten && !after.listed) return "it was truncated or rewritten, and may have been unlogged meanwhile";
  const columns = new Map(after.columns.map((column) => [column.name, column]));
  for (const old of before.columns) {
    const column = columns.get(old.name);
    if (!column) continue;
    if (column.number !== old.number) return `another column has taken the name ${old.name}`;
    // A new file alone is VACUUM FULL, or a TRUNCATE, which is logged.
    if (rewritten && column.changedBy !== old.changedBy) return `the column ${old.name} was rewritten`;
    if (String(column.type) !== String(old.type)) return `the type of ${old.name} changed`;
    if (column.generated && column.changedBy !== old.changedBy) return `the generated column ${old.name} was altered`;
    if (Object.entries(old.labels ?? {}).some(([oid, label]) => column.labels?.[oid] !== label)) {
      return `an enum or composite type in ${old.name} was altered`;
    }
  }
  return null;
}
