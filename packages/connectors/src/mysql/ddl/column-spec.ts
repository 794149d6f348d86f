import { sameName } from "../layout.ts";
import { type Token, TokenReader } from "./sql-tokens.ts";

/** A column as DDL spells it. */
export interface ColumnSpec {
  name: string;
  /** By the catalog's name for it. */
  type: string;
  /** What stands in parentheses after the type: sizes, or labels. Null for labels that are not plain strings. */
  parameters: string[] | null;
  unsigned?: boolean;
  zerofill?: boolean;
  /** Without it, the table's. */
  charset?: string;
  /** Unset when it says neither NULL nor NOT NULL. */
  nullable?: boolean;
  hasDefault?: boolean;
  autoIncrement?: boolean;
  generated?: string;
  isKey?: boolean;
  /** Whether its own CHECK is the one by which MariaDB marks JSON. */
  checksJson?: boolean;
  /** It has a foreign key that acts on the table's rows. */
  cascades?: boolean;
  place?: "first" | { readonly after: string };
}

/** Longer spellings come before those that they start with. */
const SYNONYMS: readonly (readonly [type: string, ...spellings: string[]])[] = [
  ["varchar", "CHAR VARYING", "CHARACTER VARYING", "VARCHARACTER", "VARYING"],
  ["char", "CHARACTER"],
  ["mediumblob", "LONG VARBINARY"],
  ["mediumtext", "LONG CHAR VARYING", "LONG VARCHAR", "LONG"],
  ["double", "DOUBLE PRECISION", "REAL", "FLOAT8"],
  ["float", "FLOAT4"],
  ["decimal", "DEC", "NUMERIC", "FIXED"],
  ["tinyint", "INT1"],
  ["smallint", "INT2"],
  ["mediumint", "INT3", "MIDDLEINT"],
  ["int", "INTEGER", "INT4"],
  ["bigint", "INT8"],
];
const CHARSET_WORDS: Readonly<Record<string, string>> = { ASCII: "latin1", UNICODE: "ucs2", BYTE: "binary" };
const SINGLE_PRECISION_BITS = 24;

/** The character set of a collation, or one's own plain name. Undefined for MariaDB's collations that suit several. */
export function charsetNamed(name: string): string | undefined {
  const charset = name.toLowerCase().split("_")[0]!;
  return charset.startsWith("uca") ? undefined : charset === "utf8" ? "utf8mb3" : charset;
}

/** Reads a CHARACTER SET or COLLATE clause. Null if none comes next. */
export function readCharset(reader: TokenReader): { readonly charset: string | undefined } | null {
  const found = reader.acceptAny("CHARSET", "COLLATE") || reader.accept("CHARACTER", "SET");
  if (!found && !reader.accept("CHAR", "SET")) return null;
  reader.accept("=");
  return { charset: charsetNamed(reader.next()) };
}

/** Equal for two spellings only if they compute the same. */
export function expressionText(tokens: readonly Token[]): string {
  const reader = new TokenReader(tokens);
  const inner = reader.group();
  if (inner && reader.done) return expressionText(inner);
  return JSON.stringify(tokens.map(({ kind, text }) => (kind === "string" ? [text] : text.toLowerCase())));
}

export function parseColumn(reader: TokenReader): ColumnSpec {
  const spec: ColumnSpec = { name: reader.next(), type: "", parameters: [] };
  readType(reader, spec);
  while (!reader.done) readAttribute(reader, spec);
  return spec;
}

function readType(reader: TokenReader, spec: ColumnSpec): void {
  if (reader.accept("SERIAL")) {
    Object.assign(spec, { type: "bigint", unsigned: true, autoIncrement: true });
    return;
  }
  if (reader.acceptAny("BOOL", "BOOLEAN")) {
    Object.assign(spec, { type: "tinyint", parameters: ["1"] });
    return;
  }
  const national = ["NATIONAL", "NCHAR", "NVARCHAR"].find((word) => reader.accept(word));
  if (national) {
    const varies = national === "NVARCHAR" || reader.accept("VARCHAR");
    reader.acceptAny("CHAR", "CHARACTER");
    spec.type = varies || reader.accept("VARYING") ? "varchar" : "char";
    spec.charset = "utf8mb3";
  } else {
    const synonym = SYNONYMS.find(([, ...spellings]) => spellings.some((words) => reader.accept(...words.split(" "))));
    spec.type = synonym?.[0] ?? reader.next().toLowerCase();
  }
  const parts = reader.accept("(") ? reader.list().map((part) => part.rest()) : [];
  const labelled = spec.type === "enum" || spec.type === "set";
  const plain = parts.every((part) => part.length === 1 && (part[0]!.kind === "string") === labelled);
  spec.parameters = plain ? parts.map(([token]) => token!.text.replace(/ +$/, "")) : null;
  if (spec.type === "float" && spec.parameters?.length === 1) {
    if (Number(spec.parameters.pop()) > SINGLE_PRECISION_BITS) spec.type = "double";
  }
}

function readAttribute(reader: TokenReader, spec: ColumnSpec): void {
  const named = readCharset(reader);
  if (named) spec.charset ??= named.charset;
  else if (reader.accept("NOT", "NULL")) spec.nullable = false;
  else if (reader.accept("NULL")) spec.nullable = true;
  else if (reader.accept("DEFAULT")) spec.hasDefault = !reader.accept("NULL");
  else if (reader.accept("UNSIGNED")) spec.unsigned = true;
  else if (reader.accept("ZEROFILL")) spec.unsigned = spec.zerofill = true;
  else if (reader.acceptAny("AUTO_INCREMENT", "SERIAL")) spec.autoIncrement = true;
  else if (reader.accept("AS")) spec.generated = expressionText(reader.group() ?? []);
  else if (reader.accept("UNIQUE")) reader.accept("KEY");
  else if (reader.accept("KEY")) spec.isKey = true;
  else if (reader.accept("CHECK")) spec.checksJson = checksJson(new TokenReader(reader.group() ?? []), spec.name);
  else if (reader.accept("CASCADE") || reader.accept("SET", "NULL")) spec.cascades = true;
  else if (reader.accept("FIRST")) spec.place = "first";
  else if (reader.accept("AFTER")) spec.place = { after: reader.next() };
  else if (reader.acceptAny("REFERENCES", "CONSTRAINT")) {
    if (reader.peek() !== "CHECK") reader.tableName("");
  } else {
    spec.charset ??= CHARSET_WORDS[reader.peek()];
    reader.skip();
  }
}

function checksJson(check: TokenReader, name: string): boolean {
  return check.accept("JSON_VALID", "(") && sameName(check.next(), name) && check.accept(")") && check.done;
}
