import type { TableName } from "@rowtide/core";
import { type Edit, optionEdits, PARTITION_REWRITE, parseAlterTable, parseCreation } from "./edits.ts";
import { type Token, TokenReader } from "./sql-tokens.ts";

/** What DDL does to one table or database. A statement may take several steps, as RENAME TABLE does for a swap. */
export type Step =
  | {
      readonly action: "create";
      readonly table: TableName;
      readonly edits: readonly Edit[];
      readonly like?: TableName;
      /** It does nothing to a table that exists. */
      readonly onlyIfMissing?: boolean;
      /** It starts with rows that have no events. */
      readonly filled?: boolean;
    }
  | { readonly action: "alter"; readonly table: TableName; readonly edits: readonly Edit[] }
  | { readonly action: "rename"; readonly table: TableName; readonly to: TableName }
  | { readonly action: "drop"; readonly table: TableName }
  | { readonly action: "drop-database"; readonly database: string }
  /** Sets the character set of the database's new tables. Null when the statement does not tell which. */
  | { readonly action: "set-charset"; readonly database: string; readonly charset: string | null };

export interface Ddl {
  readonly kind: "ddl";
  readonly steps: readonly Step[];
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
const UNKNOWN: readonly Edit[] = [{ action: "unknown" }];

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
    case "ALTER": {
      const steps = stepsOf(verb, reader, database);
      return steps.length > 0 ? { kind: "ddl", steps } : HARMLESS;
    }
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

/** A temporary table can hide a real one of the same name, and the binlog does not say which a statement meant. */
export function withTemporaryTable(statement: Statement): Statement {
  const unknown = (table: TableName): Step => ({ action: "alter", table, edits: UNKNOWN });
  if (statement.kind === "truncate") {
    const edits: Edit[] = [{ action: "rewrite", reason: "it, or a temporary table of its name, was truncated" }];
    return { kind: "ddl", steps: [{ action: "alter", table: statement.table, edits }] };
  }
  if (statement.kind !== "ddl") return statement;
  return { kind: "ddl", steps: statement.steps.map((step) => (step.action === "alter" ? unknown(step.table) : step)) };
}

function stepsOf(verb: string, reader: TokenReader, database: string): Step[] {
  const replaces = reader.accept("OR", "REPLACE");
  reader.accept("ONLINE");
  const dropsRows = reader.accept("IGNORE");
  reader.accept("ONLINE");
  if (reader.acceptAny("DATABASE", "SCHEMA")) return databaseSteps(replaces ? "REPLACE" : verb, reader, database);
  if (verb === "DROP" && reader.accept("INDEX")) {
    reader.accept("IF", "EXISTS");
    if (reader.next().toUpperCase() !== "PRIMARY" || !reader.seek("ON")) return [];
    return [{ action: "alter", table: reader.tableName(database), edits: [{ action: "drop-key" }] }];
  }
  // Indexes, views, triggers, routines, users and temporary tables.
  if (!reader.acceptAny("TABLE", "TABLES")) return [];
  reader.accept("IF", "EXISTS");
  if (verb === "CREATE") return creationSteps(reader, database, replaces);
  if (verb === "ALTER") return alterSteps(reader, database, dropsRows);
  return reader.list().map((part): Step => {
    const table = part.tableName(database);
    return part.seek("TO") ? { action: "rename", table, to: part.tableName(database) } : { action: "drop", table };
  });
}

function databaseSteps(verb: string, reader: TokenReader, current: string): Step[] {
  reader.accept("IF", "EXISTS");
  const mayExist = reader.accept("IF", "NOT", "EXISTS");
  const unnamed = verb === "ALTER" && ["DEFAULT", "CHARSET", "CHARACTER", "CHAR", "COLLATE"].includes(reader.peek());
  const database = unnamed ? current : reader.next();
  const charset = optionEdits(reader).findLast((edit) => edit.action === "charset")?.charset ?? null;
  const steps: Step[] = verb === "DROP" || verb === "REPLACE" ? [{ action: "drop-database", database }] : [];
  if (mayExist || (verb === "ALTER" && !charset)) return steps;
  return [...steps, { action: "set-charset", database, charset: charset === "default" ? null : charset }];
}

function creationSteps(reader: TokenReader, database: string, replaces: boolean): Step[] {
  const onlyIfMissing = reader.accept("IF", "NOT", "EXISTS");
  const table = reader.tableName(database);
  const like = reader.accept("LIKE") || reader.accept("(", "LIKE") ? reader.tableName(database) : undefined;
  // In ROW format the server logs the columns that a query gave, and then its rows.
  const filled = reader.has("SELECT", "TABLE");
  const edits = like ? [] : filled ? UNKNOWN : parseCreation(reader);
  const create: Step = { action: "create", table, edits, like, onlyIfMissing, filled };
  return replaces ? [{ action: "drop", table }, create] : [create];
}

function alterSteps(reader: TokenReader, database: string, dropsRows: boolean): Step[] {
  const table = reader.tableName(database);
  if (reader.accept("WAIT")) reader.next();
  reader.accept("NOWAIT");
  const { edits, renamesTo, partner } = parseAlterTable(reader, database);
  if (dropsRows) edits.push({ action: "rewrite", reason: "ALTER IGNORE may have removed or changed rows" });
  const steps: Step[] = edits.every(({ action }) => action === "set-default")
    ? []
    : [{ action: "alter", table, edits }];
  if (renamesTo) steps.push({ action: "rename", table, to: renamesTo });
  if (partner?.role === "exchanged") steps.push({ action: "alter", table: partner.table, edits: [PARTITION_REWRITE] });
  if (partner?.role === "dropped") steps.push({ action: "drop", table: partner.table });
  if (partner?.role === "created")
    steps.push({ action: "create", table: partner.table, edits: [], like: table, filled: true });
  return steps;
}
