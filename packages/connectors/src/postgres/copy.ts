import {
  BATCH_BYTES,
  Batch,
  ByteWriter,
  type Column,
  type Commit,
  displayName,
  Op,
  quoteName,
  quoteTable,
  RowtideError,
  type Table,
} from "@rowtide/core";
import type { PostgresConnection } from "@rowtide/postgres";
import { fingerprintOf } from "./fingerprint.ts";

const TAB = 0x09;
const BACKSLASH = 0x5c;
/** What each letter after a backslash stands for in COPY's text format. Any other byte stands for itself. */
const UNESCAPED = Uint8Array.from({ length: 256 }, (_, byte) => byte);
for (const [letter, raw] of ["b\b", "f\f", "n\n", "r\r", "t\t", "v\v"]) {
  UNESCAPED[letter!.charCodeAt(0)] = raw!.charCodeAt(0);
}

/** The table for a FROM clause. Tables that inherit from it are streams of their own. */
export function rowsOf(table: Table): string {
  return `${table.kind === "table" && !fingerprintOf(table).partitioned ? "ONLY " : ""}${quoteTable(table)}`;
}

/** Reads a table within the snapshot that `reader` has open. */
export async function* copyTable(
  reader: PostgresConnection,
  table: Table,
  columns: readonly Column[],
  commit: Commit,
): AsyncIterable<Batch> {
  // The savepoint lets go of the table's lock as soon as it is read.
  await reader.run(`SAVEPOINT copying; SELECT FROM ${rowsOf(table)} LIMIT 0`);
  await requireUnchanged(reader, table);

  const full: Batch[] = [];
  let batch = new Batch(columns);
  let wake = (): void => {};
  let finished = false;
  const select = `SELECT ${columns.map(({ name }) => quoteName(name)).join(", ")} FROM ${rowsOf(table)}`;
  const copying = reader.copyOut(`COPY (${select}) TO STDOUT`, (line) => {
    batch.startRow(Op.Read, commit);
    addLine(batch, line);
    if (batch.size < BATCH_BYTES) return;
    if (full.push(batch) > 1) reader.pause();
    // The next batch will be much like this one, with room for the change columns.
    batch = new Batch(columns, new ByteWriter(BATCH_BYTES), batch.rowCount + 64);
    wake();
  });
  const finish = (): void => {
    finished = true;
    wake();
  };
  copying.then(finish, finish);

  while (!finished || full.length > 0) {
    const next = full.shift();
    reader.resume();
    if (next) yield next;
    else {
      await new Promise<void>((resolve) => {
        wake = resolve;
      });
    }
  }
  await copying;
  if (batch.rowCount > 0) yield batch;
  await reader.run("ROLLBACK TO copying; RELEASE copying");
}

/** TRUNCATE and a rewriting ALTER do not keep old rows for a snapshot, which would see an empty table. */
async function requireUnchanged(reader: PostgresConnection, table: Table): Promise<void> {
  const { oid, leaves, partitioned } = fingerprintOf(table);
  // These functions see the present catalog, not the snapshot's.
  const now = await reader.one<{ oid: number; leaves: string | null }>(
    `SELECT $1::regclass::oid AS oid,
       (SELECT string_agg(leaf || ':' || coalesce(pg_relation_filenode(leaf), 0), ',' ORDER BY leaf)
        FROM (SELECT relid::oid FROM pg_partition_tree($1::regclass) WHERE isleaf AND $2
              UNION SELECT $1::regclass::oid WHERE NOT $2) AS leaves (leaf)) AS leaves`,
    [quoteTable(table), partitioned],
  );
  if (now.oid === oid && (now.leaves ?? "") === leaves.map((leaf) => `${leaf.oid}:${leaf.file}`).join(",")) return;
  throw new RowtideError("PG_TABLE_REWRITTEN", `${displayName(table)} was replaced or rewritten during the copy.`, {
    hint: "The next attempt copies it from a new snapshot.",
    retryable: true,
  });
}

/** Adds the cells of one line of COPY's text format. */
function addLine(batch: Batch, line: Buffer): void {
  const { data } = batch;
  const end = line.length - 1;
  const target = data.reserve(end);
  let at = data.length;
  let start = at;
  let isNull = false;
  for (let index = 0; index <= end; index++) {
    const byte = index === end ? TAB : line[index]!;
    if (byte === TAB) {
      if (isNull) batch.addNull();
      else batch.addRange(start, at);
      start = at;
      isNull = false;
    } else if (byte !== BACKSLASH) target[at++] = byte;
    else if (line[++index] === 0x4e) isNull = true;
    else target[at++] = UNESCAPED[line[index]!]!;
  }
  data.length = at;
}
