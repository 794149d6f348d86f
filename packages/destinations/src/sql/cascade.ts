import {
  DELETED_AT,
  EXTRACTED_AT,
  type MirrorCascade,
  quoteName,
  quoteTable,
  quoteText,
  type Target,
} from "@rowtide/core";
import type { Dialect } from "./session.ts";
import { inShard, internalName } from "./table-statements.ts";

function list(names: readonly string[]): string {
  return names.map(quoteName).join(", ");
}

/** Without these, each deleted parent would cost a look through the whole mirror. */
export function indexReferences(dialect: Dialect, { path }: MirrorCascade): string[] {
  return (dialect.declaresKeys ? path : []).map(({ table, columns }) => {
    const name = quoteName(internalName("reference", table, list(columns)));
    return `CREATE INDEX IF NOT EXISTS ${name} ON ${quoteTable(table)} (${list(columns)})`;
  });
}

export function applyCascade(dialect: Dialect, target: Target, cascade: MirrorCascade, extractedAt: string): string {
  const { action, path, keys, stamps } = cascade;
  const top = path.at(-1)!;
  const types = top.columns.map((name) => dialect.typeOf(top.table.columns.find((column) => column.name === name)!));
  const rows = keys.map((key) => `(${key.map((value, index) => `${quoteText(value)}::${types[index]}`).join(", ")})`);
  let parents = `SELECT * FROM (VALUES ${rows.join(", ")}) AS deleted`;
  const affected = (step: number): string =>
    `(${list(path[step]!.columns)}) IN (${parents}) AND ${DELETED_AT} IS NULL AND ${inShard(path[step]!.table)}`;
  for (let step = path.length - 1; step > 0; step--) {
    parents = `SELECT ${list(path[step - 1]!.parentColumns)} FROM ${quoteTable(path[step]!.table)} WHERE ${affected(step)}`;
  }
  if (action === "delete") return `DELETE FROM ${quoteTable(target)} WHERE ${affected(0)}`;

  const literal = (value: string | null): string => (value === null ? "NULL" : quoteText(value));
  const values = [
    ...(action === "set-null" ? path[0]!.columns.map((name) => `${quoteName(name)} = NULL`) : []),
    ...target.columns
      .filter(({ source }) => source === null)
      .map(({ name }, index) => `${name} = ${literal(stamps[index]!)}`),
    `${EXTRACTED_AT} = ${quoteText(extractedAt)}`,
  ];
  return `UPDATE ${quoteTable(target)} SET ${values.join(", ")} WHERE ${affected(0)}`;
}
