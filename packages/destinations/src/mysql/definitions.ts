import {
  type Column,
  EXTRACTED_AT,
  INTERNAL_PREFIX,
  META,
  quoteName,
  shortHash,
  type Target,
  VALID_TO,
} from "@rowtide/core";
import { columnNamed, nameList } from "../sql/table-statements.ts";
import { BYTES, isLong, TEXT, typeOf } from "./types.ts";

/** The primary key of a table that has no other. Some servers insist on one, and equal rows need telling apart. */
export const ROW_ID = `${INTERNAL_PREFIX}row`;
export const ROW_ID_DEFINITION = `${ROW_ID} BIGINT UNSIGNED NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY`;
export const EXTRACTED_AT_DEFINITION = `${EXTRACTED_AT} DATETIME(6)`;

const MAX_INDEX_BYTES = 3072;
const MAX_INDEX_COLUMNS = 16;
const BYTES_PER_CHARACTER = 4;
const SHORT = 255;
/** As many as a UUID's text has. No other type of a fixed size takes more. */
const FIXED_CHARACTERS = 36;

/** Whether the source's type keeps the values short enough for a primary key, which takes no long types. */
function isShort({ sourceType }: Column): boolean {
  const length = /^(?:character varying|character|varchar|char|varbinary|binary|bit)\((\d+)\)(?!\[)/.exec(sourceType);
  return length ? Number(length[1]) <= SHORT : /^(enum\(|inet[46]$)/.test(sourceType);
}

export function canBePrimaryKey(target: Target): boolean {
  const { key, keyMayBeNull, keyedFrom, versioned, shard } = target;
  if (key.length === 0 || key.length > MAX_INDEX_COLUMNS || keyMayBeNull || keyedFrom || versioned) return false;
  const columns = key.map((name) => columnNamed(target, name));
  const characters = columns.reduce((sum, column) => sum + (isLong(column) ? SHORT : FIXED_CHARACTERS), 0);
  const fits = (column: Column): boolean => !isLong(column) || isShort(column) || column.name === shard?.column;
  return columns.every(fits) && characters * BYTES_PER_CHARACTER <= MAX_INDEX_BYTES;
}

/** The columns by which changes find their rows. */
export function lookupColumns({ key, versioned }: Target): readonly string[] {
  return versioned ? [...key, VALID_TO] : key;
}

/** Of long values it takes the start, which finds a row though it does not identify one. */
export function indexDefinition(names: readonly string[], isLong: (name: string) => boolean): string {
  const indexed = indexable(names);
  const prefix = Math.min(SHORT, Math.floor(MAX_INDEX_BYTES / BYTES_PER_CHARACTER / indexed.length));
  const parts = indexed.map((name) => quoteName(name) + (isLong(name) ? `(${prefix})` : ""));
  // An index outlasts the names of its columns, so they cannot be all that names it.
  return `INDEX ${INTERNAL_PREFIX}index_${shortHash(`${parts}${Date.now()}`)} (${parts.join(", ")})`;
}

export function isIndexedByPrefix(type: string): boolean {
  return /TEXT|BLOB/.test(type) || Number(/^VAR\w+\((\d+)/.exec(type)?.[1]) >= SHORT;
}

export function indexable(names: readonly string[]): readonly string[] {
  return names.slice(0, MAX_INDEX_COLUMNS);
}

/** The type that a column of a primary key has in place of its own, if that is a long one. */
const IN_PRIMARY_KEY: Readonly<Record<string, string>> = {
  [TEXT]: `VARCHAR(${SHORT})`,
  [BYTES]: `VARBINARY(${SHORT})`,
};

export function outsidePrimaryKey(type: string): string {
  return Object.keys(IN_PRIMARY_KEY).find((long) => IN_PRIMARY_KEY[long] === type) ?? type;
}

/** `collation` compares bytes and pads nothing, so that keys which differ in case or trailing spaces stay apart. */
export function tableOptions(collation: string): string {
  return `ENGINE InnoDB ROW_FORMAT DYNAMIC CHARACTER SET utf8mb4 COLLATE ${collation}`;
}

/** The columns and keys of a target's table, or with no target those of a temporary one. */
export function tableDefinition(columns: readonly Column[], target?: Target): string {
  const primary = target && canBePrimaryKey(target) ? target.key : [];
  const parts = columns.map((column) => {
    const type = typeOf(column);
    return `${quoteName(column.name)} ${(primary.includes(column.name) && IN_PRIMARY_KEY[type]) || type}`;
  });
  parts.push(EXTRACTED_AT_DEFINITION, `${META} ${TEXT}`);
  parts.push(primary.length > 0 ? `PRIMARY KEY (${nameList(primary)})` : ROW_ID_DEFINITION);
  if (target && target.key.length > 0 && primary.length === 0) {
    parts.push(indexDefinition(lookupColumns(target), (name) => isLong(columnNamed(target, name))));
  }
  return `(${parts.join(", ")})`;
}
