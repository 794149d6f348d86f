import {
  type Batch,
  type BinaryRows,
  type Column,
  type Commit,
  type Condition,
  type ConditionDialect,
  CopyLines,
  conditionSql,
  displayName,
  quoteName,
  quoteTable,
  quoteText,
  type RowRange,
  RowtideError,
  type Table,
} from "@rowtide/core";
import { binaryValue, copyRows, copyTuples, type Gatherer, type PostgresConnection, sqlState } from "@rowtide/postgres";
import { readFacts } from "./facts.ts";
import { copiedRowTooLarge } from "./large-rows.ts";
import { fingerprintOf } from "./layout.ts";
import { readAccess, readRequirements, requireMet } from "./requirements.ts";

const INSUFFICIENT_PRIVILEGE = "42501";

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

/** The rows with null in the key's first column come before all others, and so belong to the first range. */
function nullsApart(table: Table, range: RowRange | undefined): (RowRange | undefined)[] {
  if (!range || !table.keyMayBeNull || range.column !== table.key[0] || range.above !== undefined) return [range];
  const isNull: Condition = { kind: "is-null", column: range.column };
  const where = (condition: Condition): Condition =>
    range.where ? { kind: "and", conditions: [range.where, condition] } : condition;
  return [
    { column: range.column, where: where(isNull) },
    { ...range, where: where({ kind: "not", condition: isNull }) },
  ];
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
  // A key's index would not serve an order that puts nulls first, so any that it has are read apart.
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
  const values = columns.map(({ name }) => quoteName(name));
  return copy(reader, table, range, {
    columns,
    values,
    format: "text",
    gatherer: () => new CopyLines(columns, commit),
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
  const values = columns.map(binaryValue);
  return copy(reader, table, range, { columns, values, format: "binary", gatherer: () => copyTuples(commit) });
}

interface Reading<Rows> {
  readonly columns: readonly Column[];
  /** The expression for each column. */
  readonly values: readonly string[];
  readonly format: "text" | "binary";
  gatherer(): Gatherer<Rows>;
}

async function* copy<Rows extends { readonly rowCount: number }>(
  reader: PostgresConnection,
  table: Table,
  range: RowRange | undefined,
  { columns, values, format, gatherer }: Reading<Rows>,
): AsyncIterable<Rows> {
  for (const part of nullsApart(table, range)) {
    const select = `SELECT ${values.join(", ")} FROM ${rowsOf(table)}${within(table, part)}`;
    // A sort would write the whole table to the source's disk. The savepoint takes the setting back.
    const settings = isInKeyOrder(table, part) ? "SET LOCAL enable_sort = off; " : "";
    await lock(reader, table, select);
    const sql = `${settings}COPY (${select}) TO STDOUT (FORMAT ${format}); ${UNLOCK}`;
    yield* copyRows(reader, sql, gatherer(), (head) => copiedRowTooLarge(table, columns, head, format));
  }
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
