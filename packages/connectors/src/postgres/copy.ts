import {
  Batch,
  BinaryRows,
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
  NULL_CELL,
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

/** Whether the key's index has the rows in the order that is asked for. */
function isInKeyOrder({ key }: Table, range: RowRange | undefined): boolean {
  return range?.ordered === true && range.column === key[0];
}

function within(table: Table, range: RowRange | undefined): string {
  if (!range) return "";
  const { above, atMost, atLeast, ordered, where } = range;
  const column = quoteName(range.column);
  const bounds = [
    above === undefined ? [] : `${column} > ${quoteText(above)}`,
    atMost === undefined ? [] : `${column} <= ${quoteText(atMost)}`,
    atLeast === undefined ? [] : `(${column} >= ${quoteText(atLeast)} OR ${column} IS NULL)`,
    where ? conditionSql(where, CONDITIONS) : [],
  ].flat();
  // A key has no nulls, and its index would not serve an order that puts them first.
  const order = ordered ? ` ORDER BY ${column}${isInKeyOrder(table, range) ? "" : " NULLS FIRST"}` : "";
  return ` WHERE ${bounds.join(" AND ") || "true"}${order}`;
}

export async function valueAt(
  reader: PostgresConnection,
  table: Table,
  range: RowRange,
  skip: number,
  from: "lowest" | "highest",
): Promise<string | null> {
  const column = quoteName(range.column);
  const select = `SELECT ${column} FROM ${rowsOf(table)}${within(table, range)} AND ${column} IS NOT NULL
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
  /** The socket's chunk whose rest the batch holds, and how far its bytes are moved there. One copy beats many. */
  let chunk: Buffer | null = null;
  let shift = 0;
  return copy(reader, table, range, {
    columns,
    values: columns.map(({ name }) => quoteName(name)),
    format: "text",
    add(bytes, start, end) {
      batch.startRow(Op.Read, commit);
      if (bytes !== chunk) {
        shift = batch.data.length - start;
        batch.data.take(bytes, start, bytes.length);
        chunk = bytes;
      }
      if (columns.length > 0) splitLine(batch, start + shift, end + shift);
      return batch.size;
    },
    take() {
      const full = batch;
      chunk = null;
      batch = full.size < COPY_BATCH_BYTES ? new Batch(columns) : full.successor();
      return full;
    },
  });
}

/** The same in binary, with each column as its `postgresType`. */
export function copyTableBinary(
  reader: PostgresConnection,
  table: Table,
  columns: readonly Column[],
  commit: Commit,
  range?: RowRange,
): AsyncIterable<BinaryRows> {
  let tuples = new ByteWriter();
  let bounds = [0];
  let header = BINARY_COPY_HEADER.length;
  return copy(reader, table, range, {
    columns,
    // The cast takes domains away, whose arrays name the domain in their binary form.
    values: columns.map(({ name, postgresType }) => `${quoteName(name)}::${postgresType}`),
    format: "binary",
    add(bytes, start, end) {
      if (end - start - header > BINARY_COPY_TRAILER.length) {
        tuples.bytes(bytes, start + header, end);
        bounds.push(tuples.length);
      }
      header = 0;
      return tuples.length;
    },
    take() {
      const rows = new BinaryRows(tuples, bounds, commit);
      tuples = new ByteWriter(tuples.length < COPY_BATCH_BYTES ? 0 : COPY_BATCH_BYTES + (COPY_BATCH_BYTES >> 3));
      bounds = [0];
      return rows;
    },
  });
}

interface Gatherer<Rows> {
  readonly columns: readonly Column[];
  /** The expression for each column. */
  readonly values: readonly string[];
  readonly format: "text" | "binary";
  /** Takes in one row's message, and returns the size gathered so far. */
  add(bytes: Buffer, start: number, end: number): number;
  take(): Rows;
}

async function* copy<Rows extends { readonly rowCount: number }>(
  reader: PostgresConnection,
  table: Table,
  range: RowRange | undefined,
  gatherer: Gatherer<Rows>,
): AsyncIterable<Rows> {
  const { columns, values, format } = gatherer;
  const select = `SELECT ${values.join(", ")} FROM ${rowsOf(table)}${within(table, range)}`;
  // A sort would write the whole table to the source's disk. The savepoint takes the setting back.
  const settings = isInKeyOrder(table, range) ? "SET LOCAL enable_sort = off; " : "";
  await lock(reader, table, select);
  const full: Rows[] = [];
  let wake = (): void => {};
  let finished = false;
  /** While a large row waits or is written, no other is read. */
  let large = false;
  let tooLarge: RowtideError | undefined;
  const copying = reader.copyOut(`${settings}COPY (${select}) TO STDOUT (FORMAT ${format}); ${UNLOCK}`, {
    message(bytes, start, end) {
      if (isCut(bytes, end - start)) tooLarge = copiedRowTooLarge(table, columns, bytes, format);
      else if (gatherer.add(bytes, start, end) < COPY_BATCH_BYTES) return;
      large ||= end - start >= LARGE_BYTES;
      if (full.push(gatherer.take()) > 1 || large) reader.pause();
      wake();
    },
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
}

/** The savepoint lets go of the table's lock as soon as it is read. */
const UNLOCK = "ROLLBACK TO copying; RELEASE copying";

async function lock(reader: PostgresConnection, table: Table, select: string): Promise<void> {
  try {
    await requireUnchanged(reader, table, `SAVEPOINT copying; ${select} LIMIT 0`);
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
async function requireUnchanged(reader: PostgresConnection, table: Table, locking: string): Promise<void> {
  const { oid, leaves, partitioned, columns } = fingerprintOf(table);
  const relation = `${quoteText(quoteTable(table))}::regclass`;
  const names = `ARRAY[${columns.map(({ name }) => quoteText(name))}]::text[]`;
  const address = `ARRAY[${quoteText(table.namespace)}, ${quoteText(table.name)}, name]`;
  // These functions see the present catalog, not the snapshot's. With no parameters, both take one round trip.
  const now = await reader.one<{ oid: number; leaves: string | null; numbers: number[] }>(
    `${locking}; SELECT ${relation}::oid AS oid,
       (SELECT string_agg(leaf || ':' || coalesce(pg_relation_filenode(leaf), 0), ',' ORDER BY leaf)
        FROM (SELECT relid::oid FROM pg_partition_tree(${relation}) WHERE isleaf AND ${partitioned}
              UNION SELECT ${relation}::oid WHERE NOT ${partitioned}) AS leaves (leaf)) AS leaves,
       ARRAY(SELECT objsubid FROM unnest(${names}) WITH ORDINALITY AS wanted (name, place),
               pg_get_object_address('table column', ${address}, '{}') ORDER BY place) AS numbers`,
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

/** Fills the batch's last row with the cells of a line of COPY's text format, which lies in its own bytes. */
export function splitLine(batch: Batch, lineStart: number, lineEnd: number): void {
  const { buffer, words } = batch.data;
  let start = lineStart;
  const { cells } = batch;
  const special = SPECIAL;
  let next = (batch.rowCount - 1) * batch.width * 2;
  let escaped = false;
  for (let at = start; at < lineEnd; at++) {
    // The line end is a control character, so this stops within the line.
    at = special.find(words, at);
    const byte = buffer[at];
    if (byte === TAB || at === lineEnd - 1) {
      const isNull = escaped && buffer[start] === BACKSLASH && buffer[start + 1] === 0x4e;
      cells[next++] = isNull ? NULL_CELL : start;
      cells[next++] = isNull ? NULL_CELL : escaped ? unescapeInPlace(buffer, start, at) : at;
      start = at + 1;
      escaped = false;
    } else if (byte === BACKSLASH) {
      escaped = true;
      at++;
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
