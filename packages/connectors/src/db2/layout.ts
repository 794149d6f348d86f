import { type Doubt, isSameJson, type Table, type TableName } from "@rowtide/core";
import type { Field } from "./types.ts";

export type Capture = {
  readonly changeTable: Pick<TableName, keyof TableName>;
  readonly created: string;
  /** The columns whose values the change table has. The others are read late, from the table. */
  readonly columns: readonly string[];
  /** Set if each of those has its before-image too. */
  readonly beforePrefix: string | null;
};

export type Fingerprint = {
  readonly created: string;
  readonly fields: readonly Field[];
  readonly capture: Capture | null;
};

export function fingerprintOf(table: Table): Fingerprint {
  return table.fingerprint as Fingerprint;
}

/** Change tables show no DDL, and an added column may have a default. */
export function doubtBetween(stored: Table, present: Table): Doubt | null {
  const [before, after] = [fingerprintOf(stored), fingerprintOf(present)];
  if (before.created !== after.created) return { cause: "gap", reason: "it was dropped and created again" };
  const isAlike = isSameJson(
    [before.fields, before.capture?.columns, stored.key],
    [after.fields, after.capture?.columns, present.key],
  );
  return isAlike ? null : { cause: "unlogged", reason: "its columns, or its change table's, were altered" };
}
