import type { Case } from "./case.ts";
import { meaning } from "./meaning.ts";
import type { Sheet } from "./sheets.ts";

/** Why a MySQL destination cannot hold a value, given as its source prints it. */
function reasonFor({ form, type, stored = type }: Case, text: string): string | null {
  if (form === "moment") return /^\d{4}-.*(?<! BC)$/.test(text) ? null : "DATE_OUT_OF_RANGE";
  if (form.startsWith("float") && text === "-0") return "NEGATIVE_ZERO";
  const [, precision, scale] = /^numeric\((\d+),(\d+)\)$/.exec(stored) ?? [];
  const isNumber = form.startsWith("float") || (Number(precision) <= 65 && Number(scale) <= 30);
  return isNumber && /NaN|Infinity/.test(text) ? "NOT_A_FINITE_VALUE" : null;
}

/** What a scalar is to mean there, with its note if it has one. An instant is held in UTC, and does not say so. */
export function inMysql(entry: Case, text: string): string {
  const [original, reason] = [meaning(entry.form, text), reasonFor(entry, text)];
  if (reason) return `${reason === "NEGATIVE_ZERO" ? 0 : null} for ${original} (${reason})`;
  return entry.form === "moment" ? original.replace(/ UTC$/, "") : original;
}

/** False for a sheet with such a value in its key, which stops a mirror. */
export function fitsMysqlKey({ shape, cases: [{ form }], values }: Sheet): boolean {
  const isAtRisk = shape === "as a key" && (form === "moment" || form.startsWith("float"));
  return !isAtRisk || !values.some(({ sql }) => /infinity|NaN| BC|-0e0/i.test(sql));
}
