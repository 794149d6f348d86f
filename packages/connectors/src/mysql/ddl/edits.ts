import type { TableName } from "@rowtide/core";
import { type ColumnSpec, parseColumn, readCharset } from "./column-spec.ts";
import { TokenReader } from "./sql-tokens.ts";

/** What one clause of CREATE TABLE or ALTER TABLE does. Clauses that bear on neither rows nor columns have none. */
export type Edit =
  /** `optional`: with IF EXISTS or IF NOT EXISTS. */
  | { readonly action: "add"; readonly column: ColumnSpec; readonly optional: boolean }
  | { readonly action: "change"; readonly name: string; readonly column: ColumnSpec; readonly optional: boolean }
  | { readonly action: "rename"; readonly name: string; readonly to: string; readonly optional: boolean }
  | { readonly action: "drop"; readonly name: string; readonly optional: boolean }
  | { readonly action: "set-default"; readonly name: string }
  | { readonly action: "add-key"; readonly columns: readonly string[] }
  /** `add-cascade`: a foreign key that acts on the table's rows. `unknown`: anything may have changed. */
  | { readonly action: "drop-key" | "add-cascade" | "drop-constraint" | "unknown" }
  /** `converts`: also that of every column. */
  | { readonly action: "charset"; readonly charset: string; readonly converts: boolean }
  /** It can change rows, with no events. */
  | { readonly action: "rewrite"; readonly reason: string };

export interface AlterTable {
  readonly edits: Edit[];
  renamesTo?: TableName;
  /** A table that trades rows with a partition, is made from one, or becomes one. */
  partner?: { readonly table: TableName; readonly role: "exchanged" | "created" | "dropped" };
}

const UNKNOWN: Edit = { action: "unknown" };
const INDEX_WORDS = ["INDEX", "KEY", "UNIQUE", "FULLTEXT", "SPATIAL", "CHECK"];
/** Table options that may stand without `=`. With it, no option bears on the columns but the character set. */
const BARE_OPTIONS = [
  ...["ALGORITHM", "LOCK", "COMMENT", "AUTO_INCREMENT", "FORCE", "ROW_FORMAT", "KEY_BLOCK_SIZE", "ENABLE", "DISABLE"],
  ...["STATS_PERSISTENT", "STATS_AUTO_RECALC", "STATS_SAMPLE_PAGES", "ENGINE", "DEFAULT", "CHARSET", "CHARACTER"],
  ...["CHAR", "COLLATE", "TABLESPACE", "COMPRESSION", "ENCRYPTION", "MAX_ROWS", "MIN_ROWS", "CHECKSUM", "WITHOUT"],
];
/** The others of these move rows at most. REORGANIZE drops the rows that fit no new partition. */
const PARTITION_VERBS_THAT_REWRITE = ["DROP", "TRUNCATE", "EXCHANGE", "CONVERT", "REORGANIZE", "DISCARD", "IMPORT"];
export const PARTITION_REWRITE: Edit = { action: "rewrite", reason: "DDL on partitions added or removed rows" };

/** Reads what follows the table's name. */
export function parseAlterTable(reader: TokenReader, database: string): AlterTable {
  const alter: AlterTable = { edits: [] };
  for (const clause of withoutPartitioning(reader).list()) {
    if (clause.peek() === "ORDER") break;
    if (clause.peek(1) === "PARTITION" || (clause.peek() === "CONVERT" && clause.peek(1) === "TABLE")) {
      const converted = clause.peek(1) === "TABLE" ? "dropped" : "created";
      const role = clause.peek() === "CONVERT" ? converted : "exchanged";
      if (PARTITION_VERBS_THAT_REWRITE.includes(clause.peek())) alter.edits.push(PARTITION_REWRITE);
      if (clause.seek("TABLE")) alter.partner = { table: clause.tableName(database), role };
      // What follows a comma is another partition's name.
      break;
    }
    if (clause.peek() === "RENAME" && !["COLUMN", "INDEX", "KEY"].includes(clause.peek(1))) {
      clause.next();
      clause.acceptAny("TO", "AS", "=");
      alter.renamesTo = clause.tableName(database);
    } else alter.edits.push(...clauseEdits(clause));
  }
  return alter;
}

/** Reads a new table's list of columns and keys, and its options. */
export function parseCreation(reader: TokenReader): Edit[] {
  const parts = reader.accept("(") ? reader.list().flatMap((part) => addition(part, false)) : [UNKNOWN];
  return [...parts, ...optionEdits(withoutPartitioning(reader))];
}

/** New partitioning follows the last clause with no comma, and keeps every row or fails. */
function withoutPartitioning(reader: TokenReader): TokenReader {
  const tokens = reader.rest();
  const starts = (): boolean => /^(PARTITION BY|REMOVE PARTITIONING)$/.test(`${reader.peek()} ${reader.peek(1)}`);
  while (!reader.done && !starts()) reader.skip();
  return new TokenReader(tokens.slice(0, tokens.length - reader.rest().length));
}

function clauseEdits(clause: TokenReader): Edit[] {
  if (clause.accept("ADD")) {
    clause.accept("COLUMN");
    const optional = clause.accept("IF", "NOT", "EXISTS");
    return (clause.accept("(") ? clause.list() : [clause]).flatMap((part) => addition(part, optional));
  }
  if (clause.accept("DROP")) return removal(clause);
  if (clause.accept("RENAME", "INDEX") || clause.accept("RENAME", "KEY")) return [];
  const verb = ["MODIFY", "CHANGE", "RENAME", "ALTER"].find((word) => clause.accept(word));
  if (verb) return columnEdits(verb, clause);
  if (clause.accept("CONVERT", "TO")) {
    const charset = readCharset(clause)?.charset;
    if (clause.peek() === "COLLATE") readCharset(clause);
    return [charset ? { action: "charset", charset, converts: true } : UNKNOWN, ...optionEdits(clause)];
  }
  if (clause.acceptAny("DISCARD", "IMPORT")) return [{ action: "rewrite", reason: "its tablespace was replaced" }];
  const isOption = clause.peek(1) === "=" || BARE_OPTIONS.includes(clause.peek());
  return clause.done || clause.accept("WITH", "VALIDATION") || isOption ? optionEdits(clause) : [UNKNOWN];
}

function columnEdits(verb: string, clause: TokenReader): Edit[] {
  clause.accept("COLUMN");
  const optional = clause.accept("IF", "EXISTS");
  if (verb === "MODIFY") {
    const column = parseColumn(clause);
    return [{ action: "change", name: column.name, column, optional }, ...impliedBy(column)];
  }
  const name = clause.next();
  if (verb === "ALTER") return clause.accept("SET", "DEFAULT") ? [{ action: "set-default", name }] : [];
  if (verb === "RENAME")
    return [clause.accept("TO") ? { action: "rename", name, to: clause.next(), optional } : UNKNOWN];
  const column = parseColumn(clause);
  return [{ action: "change", name, column, optional }, ...impliedBy(column)];
}

function impliedBy({ name, isKey, cascades }: ColumnSpec): Edit[] {
  const edits: Edit[] = isKey ? [{ action: "add-key", columns: [name] }] : [];
  return cascades ? [...edits, { action: "add-cascade" }] : edits;
}

function addition(part: TokenReader, optional: boolean): Edit[] {
  if (part.accept("CONSTRAINT")) {
    part.accept("IF", "NOT", "EXISTS");
    if (!["PRIMARY", "FOREIGN", "UNIQUE", "CHECK"].includes(part.peek())) part.next();
  }
  if (part.accept("PRIMARY", "KEY")) return [{ action: "add-key", columns: part.nameList() }];
  if (part.accept("FOREIGN", "KEY")) return part.has("CASCADE", "SET") ? [{ action: "add-cascade" }] : [];
  if (part.accept("SYSTEM", "VERSIONING") || part.peek() === "SELECT") return [UNKNOWN];
  const isVectorIndex = part.peek() === "VECTOR" && ["INDEX", "KEY", "("].includes(part.peek(1));
  if (part.acceptAny(...INDEX_WORDS) || isVectorIndex || part.accept("PERIOD", "FOR")) return [];
  if (new TokenReader(part.rest()).seek("WITH", "SYSTEM", "VERSIONING")) return [UNKNOWN];
  const column = parseColumn(part);
  return [{ action: "add", column, optional }, ...impliedBy(column)];
}

function removal(clause: TokenReader): Edit[] {
  if (clause.accept("PRIMARY", "KEY")) return [{ action: "drop-key" }];
  if (clause.accept("SYSTEM", "VERSIONING")) return [UNKNOWN];
  if (clause.accept("PERIOD", "FOR") || clause.accept("PERIOD", "IF") || clause.accept("CHECK")) return [];
  const isConstraint = clause.accept("FOREIGN", "KEY") || clause.accept("CONSTRAINT");
  const isIndex = clause.acceptAny("INDEX", "KEY");
  clause.accept("COLUMN");
  const optional = clause.accept("IF", "EXISTS");
  const name = clause.next();
  if (!isConstraint && !isIndex) return [{ action: "drop", name, optional }];
  if (name.toUpperCase() === "PRIMARY") return [{ action: "drop-key" }];
  return isConstraint ? [{ action: "drop-constraint" }] : [];
}

/** Options need no comma between them. */
export function optionEdits(options: TokenReader): Edit[] {
  const edits: Edit[] = [];
  while (!options.done) {
    const named = readCharset(options);
    if (named) {
      if (named.charset) edits.push({ action: "charset", charset: named.charset, converts: false });
    } else if (options.accept("ENGINE")) {
      options.accept("=");
      if (options.next().toUpperCase() !== "INNODB") edits.push({ action: "rewrite", reason: "its engine changed" });
    } else if (options.accept("WITH", "SYSTEM", "VERSIONING")) edits.push(UNKNOWN);
    else options.skip();
  }
  return edits;
}
