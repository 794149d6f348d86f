import { createHash } from "node:crypto";

/** A few hex digits that stand for a text, for names that must be short and must not collide. */
export function shortHash(text: string, digits = 16): string {
  return createHash("sha256").update(text).digest("hex").slice(0, digits);
}

/** An identifier in standard SQL, which PostgreSQL and DuckDB share. */
export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export function quoteTable({ namespace, name }: { readonly namespace: string; readonly name: string }): string {
  return `${quoteName(namespace)}.${quoteName(name)}`;
}

/** A string literal in standard SQL, where a backslash means nothing. */
export function quoteText(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}
