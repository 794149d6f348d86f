import type { TableName } from "@rowtide/core";
import { type Token, TokenReader } from "./sql-tokens.ts";

type Place = "first" | "last" | { readonly after: string };

/** Two edits with the same `spelling` give a column the same type. */
export type ColumnEdit =
  | { readonly action: "add"; readonly name: string; readonly spelling: string; readonly place: Place }
  /** The column keeps its name and place. */
  | { readonly action: "modify"; readonly name: string; readonly spelling: string }
  | { readonly action: "drop"; readonly name: string }
  /** A new foreign key that acts on the table's rows. */
  | { readonly action: "cascade" };

export interface Ddl {
  readonly kind: "ddl";
  readonly tables: readonly TableName[];
  /** Set when the statement concerns every table of a database. */
  readonly database?: string;
  /** Set when all it does to its one table is in these. */
  readonly edits?: readonly ColumnEdit[];
  /** It does nothing to a table that exists. */
  readonly onlyIfMissing?: boolean;
}

/** What a statement in the binlog means to a reader of rows. */
export type Statement =
  | { readonly kind: "harmless" | "begin" | "commit" | "rollback" }
  | { readonly kind: "savepoint" | "rollback-to"; readonly name: string }
  | { readonly kind: "xa"; readonly step: string; readonly xid: string }
  | { readonly kind: "truncate"; readonly table: TableName }
  | Ddl
  /** It may change rows, and the binlog has its text in their place. `names` has all that could be a table's. */
  | { readonly kind: "other"; readonly names: readonly TableName[] };

const HARMLESS: Statement = { kind: "harmless" };
const HARMLESS_VERBS = ["GRANT", "REVOKE", "FLUSH", "OPTIMIZE", "REPAIR", "INSTALL", "UNINSTALL", "RELEASE", "SET"];
const INDEX_WORDS = ["INDEX", "KEY", "UNIQUE", "FULLTEXT", "SPATIAL", "VECTOR", "CHECK"];
/** Parts of an ALTER TABLE that leave the rows and the columns as they are. */
const HARMLESS_OPTIONS = [
  ...["ALGORITHM", "LOCK", "COMMENT", "AUTO_INCREMENT", "FORCE", "ROW_FORMAT", "KEY_BLOCK_SIZE", "ENABLE", "DISABLE"],
  ...["ANALYZE", "OPTIMIZE", "REBUILD", "STATS_PERSISTENT", "STATS_AUTO_RECALC", "STATS_SAMPLE_PAGES"],
];
/** Parts of a column's definition that do not bear on how it is stored, each with the one token after it. */
const ATTRIBUTES = ["NOT", "DEFAULT", "COMMENT", "AFTER"];

export function classify(tokens: readonly Token[], database: string): Statement {
  const reader = new TokenReader(tokens);
  if (reader.accept("SET", "STATEMENT") && reader.seek("FOR")) return classify(reader.rest(), database);
  const verb = reader.peek();
  reader.next();
  if (HARMLESS_VERBS.includes(verb)) return HARMLESS;
  switch (verb) {
    case "BEGIN":
      return { kind: "begin" };
    case "COMMIT":
      return { kind: "commit" };
    case "SAVEPOINT":
      return { kind: "savepoint", name: reader.next().toLowerCase() };
    case "ROLLBACK":
      return reader.done ? { kind: "rollback" } : { kind: "rollback-to", name: tokens.at(-1)!.text.toLowerCase() };
    case "XA": {
      const step = reader.next().toUpperCase();
      return { kind: "xa", step, xid: reader.rest().reduce((xid, token) => xid + token.text, "") };
    }
    case "TRUNCATE":
      reader.accept("TABLE");
      return { kind: "truncate", table: reader.tableName(database) };
    case "CREATE":
    case "DROP":
    case "RENAME":
    case "ALTER":
      return classifyDdl(verb, reader, database);
    default:
      // MariaDB's ANALYZE UPDATE runs the update.
      if (verb === "ANALYZE" && reader.acceptAny("TABLE", "TABLES")) return HARMLESS;
      return { kind: "other", names: possibleTables(tokens, database) };
  }
}

function possibleTables(tokens: readonly Token[], database: string): TableName[] {
  const names: TableName[] = [];
  tokens.forEach(({ kind, text }, index) => {
    if (kind !== "word" && kind !== "name") return;
    const qualified = tokens[index - 1]?.kind === "symbol" && tokens[index - 1]!.text === ".";
    names.push({ namespace: (qualified && tokens[index - 2]?.text) || database, name: text });
  });
  return names;
}

function classifyDdl(verb: string, reader: TokenReader, database: string): Statement {
  const replaces = reader.accept("OR", "REPLACE");
  reader.accept("ONLINE");
  const dropsRows = reader.accept("IGNORE");
  reader.accept("ONLINE");
  if (reader.acceptAny("DATABASE", "SCHEMA")) {
    reader.accept("IF", "EXISTS");
    return verb === "DROP" || replaces ? { kind: "ddl", tables: [], database: reader.next() } : HARMLESS;
  }
  if (verb === "DROP" && reader.accept("INDEX")) {
    reader.accept("IF", "EXISTS");
    const isKey = reader.next().toUpperCase() === "PRIMARY";
    return isKey && reader.seek("ON") ? { kind: "ddl", tables: [reader.tableName(database)] } : HARMLESS;
  }
  // Indexes, views, triggers, routines, users and temporary tables.
  if (!reader.acceptAny("TABLE", "TABLES")) return HARMLESS;
  reader.accept("IF", "EXISTS");
  if (verb === "CREATE") {
    const onlyIfMissing = reader.accept("IF", "NOT", "EXISTS");
    return { kind: "ddl", tables: [reader.tableName(database)], onlyIfMissing };
  }
  if (verb === "ALTER") return classifyAlter(reader, database, dropsRows);
  const tables = reader.list().flatMap((part) => {
    const table = part.tableName(database);
    return part.seek("TO") ? [table, part.tableName(database)] : [table];
  });
  return { kind: "ddl", tables };
}

function classifyAlter(reader: TokenReader, database: string, dropsRows: boolean): Statement {
  const tables = [reader.tableName(database)];
  if (reader.accept("WAIT")) reader.next();
  reader.accept("NOWAIT");
  const edits: ColumnEdit[] = [];
  let plain = !dropsRows;
  for (const clause of reader.list()) {
    const other = otherTable(new TokenReader(clause.rest()), database);
    if (other) tables.push(other);
    const effect = other ? null : clauseEdits(clause);
    if (effect) edits.push(...effect);
    else plain = false;
  }
  if (!plain) return { kind: "ddl", tables };
  return edits.length === 0 ? HARMLESS : { kind: "ddl", tables, edits };
}

/** The table's new name, or the table that a partition is exchanged with. */
function otherTable(clause: TokenReader, database: string): TableName | null {
  if (!clause.accept("RENAME")) return clause.seek("TABLE") ? clause.tableName(database) : null;
  if (clause.acceptAny("COLUMN", "INDEX", "KEY")) return null;
  clause.acceptAny("TO", "AS", "=");
  return clause.tableName(database);
}

/** Empty for a harmless clause, and null for one that no edit describes. */
function clauseEdits(clause: TokenReader): ColumnEdit[] | null {
  // Options need no comma between them, and a new default character set changes what a spelling means.
  const setsCharset = clause.has("CHARSET", "CHARACTER", "CHAR", "COLLATE");
  if (clause.done || clause.acceptAny(...HARMLESS_OPTIONS)) return setsCharset ? null : [];
  if (clause.accept("ADD")) return additions(clause);
  if (["MODIFY", "CHANGE"].includes(clause.peek())) return modification(clause);
  if (clause.accept("DROP", "FOREIGN", "KEY")) return [];
  if (clause.accept("DROP")) {
    if (clause.acceptAny("INDEX", "KEY", "CHECK")) {
      clause.accept("IF", "EXISTS");
      return clause.next().toUpperCase() === "PRIMARY" ? null : [];
    }
    if (clause.acceptAny("PRIMARY", "CONSTRAINT", "PARTITION", "SYSTEM", "PERIOD")) return null;
    clause.accept("COLUMN");
    clause.accept("IF", "EXISTS");
    return [{ action: "drop", name: clause.next() }];
  }
  if (clause.accept("ENGINE")) {
    clause.accept("=");
    return clause.next().toUpperCase() === "INNODB" && !setsCharset ? [] : null;
  }
  if (clause.accept("RENAME")) return clause.acceptAny("INDEX", "KEY") ? [] : null;
  // ALTER COLUMN sets a default or visibility, and ALTER INDEX or CHECK switches one on or off.
  return clause.accept("ALTER") ? [] : null;
}

function additions(clause: TokenReader): ColumnEdit[] | null {
  if (clause.has("FOREIGN") && clause.peek() !== "(" && clause.peek() !== "COLUMN") {
    return clause.has("CASCADE", "SET") ? [{ action: "cascade" }] : [];
  }
  if (clause.has("PRIMARY", "REFERENCES", "VERSIONING")) return null;
  if (clause.acceptAny("CONSTRAINT", "PARTITION", ...INDEX_WORDS.filter((word) => word !== "VECTOR"))) return [];
  if (clause.accept("VECTOR", "INDEX") || clause.accept("VECTOR", "KEY")) return [];
  // A lone KEY makes the column the primary key, and with IF NOT EXISTS it is not known whether anything is added.
  if (clause.has("KEY", "EXISTS") || clause.accept("PERIOD", "FOR")) return null;
  clause.accept("COLUMN");
  const definitions = clause.accept("(") ? clause.list() : [clause];
  if (definitions.some((definition) => ["CONSTRAINT", ...INDEX_WORDS].includes(definition.peek()))) return null;
  return definitions.map((definition) => {
    const name = definition.next();
    const ending = new TokenReader(definition.rest().slice(-2));
    const place = ending.accept("AFTER") ? { after: ending.next() } : ending.seek("FIRST") ? "first" : "last";
    return { action: "add", name, place, spelling: spellingOf(definition) };
  });
}

function modification(clause: TokenReader): ColumnEdit[] | null {
  const namesTwice = clause.next().toUpperCase() === "CHANGE";
  if (clause.has("KEY", "REFERENCES", "VERSIONING", "EXISTS", "FIRST", "AFTER")) return null;
  clause.accept("COLUMN");
  const name = clause.next();
  return namesTwice && clause.next() !== name ? null : [{ action: "modify", name, spelling: spellingOf(clause) }];
}

function spellingOf(definition: TokenReader): string {
  const parts: string[] = [];
  while (!definition.done) {
    if (definition.acceptAny(...ATTRIBUTES)) definition.next();
    else if (!definition.acceptAny("NULL", "FIRST")) {
      const keyword = definition.peek();
      const text = definition.next();
      parts.push(keyword || text);
    }
  }
  return JSON.stringify(parts);
}
