import type { Doubt, Lineage, Table } from "@rowtide/core";
import type { TypeReference } from "./types.ts";

export type ColumnPrint = {
  readonly name: string;
  /** Its `attnum`. Zero for a column that is known only from the log, and has since been dropped. */
  readonly number: number;
  readonly type: TypeReference;
  /** The transaction that last changed its definition. */
  readonly changedBy: string;
  readonly generated: boolean;
  /** Whether the rows that it was added to got a default. A rewrite of the table clears this. */
  readonly defaulted: boolean;
  readonly labels: Readonly<Record<string, string>> | null;
};

/** A relation that holds rows: the table itself, or each of its partitions. */
export type Leaf = { readonly oid: number; readonly file: number };

/** What the catalog says of a table. PostgreSQL logs no DDL, so DDL is found by comparing two of these. */
export type Fingerprint = {
  readonly database: string;
  readonly oid: number;
  readonly partitioned: boolean;
  readonly leaves: readonly Leaf[];
  /** Whether every leaf logs whole old rows. */
  readonly fullIdentity: boolean;
  readonly columns: readonly ColumnPrint[];
  /** The highest `attnum` given out so far. */
  readonly lastNumber: number;
  /** The oid of its primary key's index. */
  readonly keyIndex: number | null;
  /** Changes whenever the table leaves the publication, or the publication is altered. */
  readonly membership: string;
  /** Whether the publication names the table. One that it merely covers can be made unlogged for a while. */
  readonly listed: boolean;
};

export function fingerprintOf(table: Table): Fingerprint {
  return table.fingerprint as Fingerprint;
}

function isSameTable(before: Fingerprint, after: Fingerprint): boolean {
  return before.oid === after.oid && before.database === after.database;
}

/** A column is known by its number, under any name. */
export function lineageBetween(stored: Table, present: Table): Lineage {
  const [before, after] = [fingerprintOf(stored), fingerprintOf(present)];
  if (!isSameTable(before, after)) return new Map();
  const names = new Map(before.columns.map(({ number, name }) => [number, name]));
  const unnumbered = new Set(before.columns.filter(({ number }) => number === 0).map(({ name }) => name));
  return new Map(
    after.columns.flatMap(({ number, name }) =>
      number === 0 && unnumbered.has(name) ? [] : [[name, (number > 0 && names.get(number)) || null] as const],
    ),
  );
}

export function doubtBetween(stored: Table, present: Table): Doubt | null {
  const [before, after] = [fingerprintOf(stored), fingerprintOf(present)];
  if (!isSameTable(before, after)) return { cause: "replaced", reason: "another table has taken its name" };
  if (before.membership !== after.membership) {
    return { cause: "gap", reason: "its publication was altered, so some changes may not have been logged" };
  }
  const reason =
    unloggedChange(before, after) ?? (keyNumbers(stored) === keyNumbers(present) ? null : "its key changed");
  return reason ? { cause: "unlogged", reason } : null;
}

function keyNumbers(table: Table): string {
  return String(table.key.map((name) => fingerprintOf(table).columns.find((column) => column.name === name)?.number));
}

function unloggedChange(before: Fingerprint, after: Fingerprint): string | null {
  const rewritten = JSON.stringify(before.leaves) !== JSON.stringify(after.leaves);
  if (rewritten && after.partitioned) return "a partition was attached, detached, truncated or rewritten";
  if (rewritten && !after.listed) return "it was truncated or rewritten, and may have been unlogged meanwhile";
  // Under any other identity, the log itself shows a time without a key.
  if (after.fullIdentity && before.keyIndex !== after.keyIndex)
    return "its key was made anew, and may have been missing";
  const columns = new Map(before.columns.map((column) => [column.number, column]));
  for (const column of after.columns) {
    const { name, changedBy, generated } = column;
    const old = columns.get(column.number);
    if (!old && (rewritten || generated || column.defaulted)) return `the rows that it had got values in ${name}`;
    if (!old) continue;
    // A new file alone is VACUUM FULL, or a TRUNCATE, which is logged.
    if (rewritten && changedBy !== old.changedBy) return `the column ${name} was rewritten`;
    if (String(column.type) !== String(old.type)) return `the type of ${name} changed`;
    if ((generated || old.generated) && changedBy !== old.changedBy) return `the generated column ${name} was altered`;
    if (Object.entries(old.labels ?? {}).some(([oid, label]) => column.labels?.[oid] !== label)) {
      return `an enum or composite type in ${name} was altered`;
    }
  }
  return null;
}
