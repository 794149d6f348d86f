import {
  Batch,
  type BinaryRows,
  ByteFinder,
  ByteWriter,
  COPY_BATCH_BYTES,
  type Column,
  type Commit,
  type ConditionDialect,
  conditionSql,
  displayName,
  isCut,
  LARGE_BYTES,
  Op,
  quoteName,
  quoteTable,
  quoteText,
  type RowRange,
  RowtideError,
  type Table,
} from "@rowtide/core";
import { BINARY_COPY_HEADER, BINARY_COPY_TRAILER, type PostgresConnection, sqlState } from "@rowtide/postgres";
import { fingerprintOf } from "./fingerprint.ts";
import { copiedRowTooLarge } from "./large-rows.ts";
import { readAccess, readFacts, readRequirements, requireMet } from "./requirements.ts";

const INSUFFICIENT_PRIVILEGE = "42501";
const TAB = 0x09;
const BACKSLASH = 0x5c;
const SPECIAL = new ByteFinder("\\");
/** What each letter after a backslash stands for in COPY's text format. Any other byte stands for itself. */
const UNESCAPED = Uint8Array.from({ length: 256 }, (_, byte) => byte);
for (const [letter, raw] of ["b\b", "f\f", "n\n", "r\r", "t\t", "v\v"]) {
  UNESCAPED[letter!.charCodeAt(0)] = raw!.charCodeAt(0);
}

/** The table for a FROM clause. Tables that inherit from it are streams of their own. */
export function rowsOf(table: Table): string {
  return `${table.kind === "table" && !fingerprintOf(table).partitioned ? "ONLY " : ""}${quoteTable(table)}`;
}

/** Whether a statement failed because its schema, table or column is gone. */
export function wasDropped(error: unknown): boolean {
  return ["3F000", "42P01", "42703"].includes(sqlState(error) ?? "");
}

const CONDITIONS: ConditionDialect = {
  column: quoteName,
  value: (_column, text) => quoteText(text),
  like: (column, pattern) => `${quoteName(column)}::text LIKE ${quoteText(pattern)}`,
};

function within(range: RowRange | undefined): string {
  if (!range) return "";
  const { above, atMost, atLeast, ordered, where } = range;
  const column = quoteName(range.column);
  const bounds = [
    above === undefined ? [] : `${column} > ${quoteText(above)}`,
    atMost === undefined ? [] : `${column} <= ${quoteText(atMost)}`,
    atLeast === undefined ? [] : `(${column} >= ${quoteText(atLeast)} OR ${column} IS NULL)`,
    where ? conditionSql(where, CONDITIONS) : [],
  ].flat();
  return ` WHERE ${bounds.join(" AND ") || "true"}${ordered ? ` ORDER BY ${column} NULLS FIRST` : ""}`;
}

export async function valueAt(
  reader: PostgresConnection,
  table: Table,
  range: RowRange,
  skip: number,
  from: "lowest" | "highest",
): Promise<string | null> {
  const column = quoteName(range.column);
  const select = `SELECT ${column} FROM ${rowsOf(table)}${within(range)} AND ${column} IS NOT NULL
    ORDER BY 1 ${from === "highest" ? "DESC" : ""}`;
  await lock(reader, table, select);
  const [row] = await reader.query<{ value: string }>(
    `SELECT format('%s', ${column}) AS value FROM (${select} OFFSET ${skip} LIMIT 1) AS found`,
  );
  await reader.run(UNLOCK);
  return row?.value ?? null;
}

/** Reads a table within the snapshot that `reader` has open. */
export function copyTable(
  reader: PostgresConnection,
  table: Table,
  columns: readonly Column[],
  commit: Commit,
  range?: RowRange,
): AsyncIterable<Batch> {
  let batch = new Batch(columns);
  return copy(
    reader,
    table,
    `SELECT ${columns.map(({ name }) => quoteName(name)).join(", ")} FROM ${rowsOf(table)}${within(range)}`,
    "text",
    {
      columns,
      add(line) {
        batch.startRow(Op.Read, commit);
        addLine(batch, line);
        return batch.size;
      },
      take() {
        const full = batch;
        batch = full.successor();
        return full;
      },
    },
  );
}

/** The same in binary, with each column as its `postgresType`. */
export function copyTableBinary(
  reader: PostgresConnection,
  table: Table,
  columns: readonly Column[],
  commit: Commit,
  range?: RowRange,
): AsyncIterable<BinaryRows> {
  // The cast takes domains away, whose arrays name the domain in their binary form.
  const values = columns.map(({ name, postgresType }) => `${quoteName(name)}::${postgresType}`);
  let tuples = new ByteWriter();
  let rowCount = 0;
  let start = BINARY_COPY_HEADER.length;
  return copy(reader, table, `SELECT ${values.join(", ")} FROM ${rowsOf(table)}${within(range)}`, "binary", {
    columns,
    add(message) {
      if (message.length - start > BINARY_COPY_TRAILER.length) {
        tuples.bytes(message, start);
        rowCount++;
      }
      start = 0;
      return tuples.length;
    },
    take() {
      const rows = { bytes: tuples.view(), rowCount, commit };
      tuples = new ByteWriter(COPY_BATCH_BYTES + (COPY_BATCH_BYTES >> 3));
      rowCount = 0;
      return rows;
    },
  });
}

interface Gatherer<Rows> {
  readonly columns: readonly Column[];
  /** Takes in one row's message, and returns the size gathered so far. */
  add(message: Buffer): number;
  take(): Rows;
}

async function* copy<Rows extends { readonly rowCount: number }>(
  reader: PostgresConnection,
  table: Table,
  select: string,
  format: "text" | "binary",
  gatherer: Gatherer<Rows>,
): AsyncIterable<Rows> {
  await lock(reader, table, select);
  const full: Rows[] = [];
  let wake = (): void => {};
  let finished = false;
  /** While a large row waits or is written, no other is read. */
  let large = false;
  let tooLarge: RowtideError | undefined;
  const copying = reader.copyOut(`COPY (${select}) TO STDOUT (FORMAT ${format})`, (message) => {
    if (isCut(message)) tooLarge = copiedRowTooLarge(table, gatherer.columns, message, format);
    else if (gatherer.add(message) < COPY_BATCH_BYTES) return;
    large ||= message.length >= LARGE_BYTES;
    if (full.push(gatherer.take()) > 1 || large) reader.pause();
    wake();
  });
  const finish = (): void => {
    finished = true;
    wake();
  };
  copying.then(finish, finish);

  while (!finished || full.length > 0) {
    if (tooLarge) throw tooLarge;
    const next = full.shift();
    if (!next) large = false;
    if (full.length === 0 && !large) reader.resume();
    if (next) yield next;
    else {
      await new Promise<void>((resolve) => {
        wake = resolve;
      });
    }
  }
  reader.resume();
  await copying;
  const last = gatherer.take();
  if (last.rowCount > 0) yield last;
  await reader.run(UNLOCK);
}

/** The savepoint lets go of the table's lock as soon as it is read. */
const UNLOCK = "ROLLBACK TO copying; RELEASE copying";

async function lock(reader: PostgresConnection, table: Table, select: string): Promise<void> {
  try {
    await reader.run(`SAVEPOINT copying; ${select} LIMIT 0`);
    await requireUnchanged(reader, table);
  } catch (error) {
    if (sqlState(error) === INSUFFICIENT_PRIVILEGE) await explainDenial(reader, table);
    throw wasDropped(error) ? rewritten(table) : error;
  }
}

async function explainDenial(reader: PostgresConnection, table: Table): Promise<void> {
  await reader.run(UNLOCK);
  requireMet(readRequirements(await readFacts(reader), [table], await readAccess(reader, [table])));
}

/**
 * TRUNCATE and a rewriting ALTER do not keep old rows for a snapshot, which would see an empty table. And a query finds
 * its columns by their present names, which may have become other columns'.
 */
async function requireUnchanged(reader: PostgresConnection, table: Table): Promise<void> {
  const { oid, leaves, partitioned, columns } = fingerprintOf(table);
  // These functions see the present catalog, not the snapshot's.
  const now = await reader.one<{ oid: number; leaves: string | null; numbers: number[] }>(
    `SELECT $1::regclass::oid AS oid,
       (SELECT string_agg(leaf || ':' || coalesce(pg_relation_filenode(leaf), 0), ',' ORDER BY leaf)
        FROM (SELECT relid::oid FROM pg_partition_tree($1::regclass) WHERE isleaf AND $2
              UNION SELECT $1::regclass::oid WHERE NOT $2) AS leaves (leaf)) AS leaves,
       ARRAY(SELECT objsubid FROM unnest($5::text[]) WITH ORDINALITY AS wanted (name, place),
               pg_get_object_address('table column', ARRAY[$3, $4, name], '{}') ORDER BY place) AS numbers`,
    [quoteTable(table), partitioned, table.namespace, table.name, columns.map(({ name }) => name)],
  );
  const sameColumns = columns.every(({ number }, index) => number === now.numbers[index]);
  if (
    now.oid === oid &&
    sameColumns &&
    (now.leaves ?? "") === leaves.map((leaf) => `${leaf.oid}:${leaf.file}`).join(",")
  )
    return;
  throw rewritten(table);
}

export function rewritten(table: Table): RowtideError {
  return new RowtideError("PG_TABLE_REWRITTEN", `${displayName(table)} was altered or replaced while it was read.`, {
    hint: "The next attempt reads it as it is now.",
    retryable: true,
  });
}

/** Adds the cells of one line of COPY's text format. */
export function addLine(batch: Batch, line: Buffer): void {
  const { data } = batch;
  let start = data.length;
  data.take(line);
  const { buffer, words, length } = data;
  let escaped = false;
  for (let at = start; at < length; at++) {
    // The line end is a control character, so this stops within the line.
    for (let plain = 4; plain === 4; at += plain) plain = SPECIAL.plainBytes(words.getInt32(at, true));
    if (buffer[at] === BACKSLASH) {
      escaped = true;
      at++;
    } else if (buffer[at] === TAB || at === length - 1) {
      if (!escaped) batch.addRange(start, at);
      else if (buffer[start] === BACKSLASH && buffer[start + 1] === 0x4e) batch.addNull();
      else batch.addRange(start, unescapeInPlace(buffer, start, at));
      start = at + 1;
      escaped = false;
    }
  }
}

/** Returns where the value ends now. */
function unescapeInPlace(buffer: Buffer, start: number, end: number): number {
  let at = start;
  for (let index = start; index < end; index++) {
    buffer[at++] = buffer[index] === BACKSLASH ? UNESCAPED[buffer[++index]!]! : buffer[index]!;
  }
  return at;
}
