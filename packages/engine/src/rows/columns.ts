import { type Column, didYouMean, displayName, meantBy, type Table, UnknownName } from "@rowtide/core";

export function namesOf(columns: readonly Column[]): string[] {
  return columns.map(({ name }) => name);
}

export function findColumn(table: Table, typed: string, names = namesOf(table.columns)): string {
  const name = meantBy(typed, names);
  if (name !== undefined) return name;
  const message = `${displayName(table)} has no column ${typed}.${didYouMean(typed, names)}`;
  throw new UnknownName("FIELD_NOT_FOUND", message, `Its columns are ${names.join(", ")}.`, typed);
}

/** Of all that PostgreSQL has only as text, these alone can be put in order. */
const ORDERED_TEXT = /^(text|char|varchar|bpchar|name|citext|tinytext|mediumtext|longtext)/i;

export function isOrderedText({ type, postgresType, sourceType }: Column): boolean {
  return type.kind === "text" && ORDERED_TEXT.test(postgresType ?? sourceType);
}
