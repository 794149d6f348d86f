import { EXTRACTED_AT, quoteName, quoteTable, quoteText, type TableName } from "@rowtide/core";
import type { Catalog } from "./catalog.ts";
import { EXTRACTED_AT_DEFINITION } from "./definitions.ts";
import { type Alterations, uniqueName } from "./tables.ts";

/** DDL that follows a commit. It is stored with that commit, and is safe to repeat until the next one has begun. */
export type FollowUp =
  | { readonly kind: "drop"; readonly table: TableName }
  | { readonly kind: "rename"; readonly table: TableName; readonly to: TableName }
  | {
      readonly kind: "columns";
      readonly table: TableName;
      readonly drops: readonly string[];
      readonly renames: readonly (readonly [from: string, to: string])[];
      /** Becomes a column's comment in the same statement. Nothing else would show that two columns have swapped names. */
      readonly receipt: string;
    };

export function followUpsOf({ altered, dropped }: Alterations): FollowUp[] {
  const steps = dropped.map((table): FollowUp => ({ kind: "drop", table }));
  for (const { table, stored, names, replaced } of altered) {
    const renames = [...names].flatMap(([to, from]) => (from === to ? [] : [[from, to] as const]));
    if (renames.length > 0) {
      steps.push({ kind: "columns", table: stored, drops: replaced, renames, receipt: uniqueName("layout ") });
    }
    if (stored.name !== table.name) steps.push({ kind: "rename", table: stored, to: table });
  }
  return steps;
}

export async function followUp(catalog: Catalog, step: FollowUp): Promise<void> {
  const { table } = step;
  const columns = await catalog.columns(table);
  if (columns.length === 0) return;
  if (step.kind === "drop") return catalog.change(table, `DROP TABLE ${quoteTable(table)}`);
  if (step.kind === "rename") {
    // A rename brings back the stored statistics, those of an empty table, by which MySQL would join with no index.
    await catalog.change(table, `ANALYZE NO_WRITE_TO_BINLOG TABLE ${quoteTable(table)}`);
    return catalog.change(table, `RENAME TABLE ${quoteTable(table)} TO ${quoteTable(step.to)}`);
  }
  if (columns.some(({ name, comment }) => name === EXTRACTED_AT && comment === step.receipt)) return;
  await catalog.alter(table, [
    ...step.drops.map((name) => `DROP COLUMN ${quoteName(name)}`),
    ...step.renames.map(([from, to]) => `RENAME COLUMN ${quoteName(from)} TO ${quoteName(to)}`),
    `MODIFY ${EXTRACTED_AT_DEFINITION} COMMENT ${quoteText(step.receipt)}`,
  ]);
}
