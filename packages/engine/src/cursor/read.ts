import { type Batch, placesOf, RowtideError, releasing, type Snapshot, type Table } from "@rowtide/core";
import type { CursorState } from "../checkpoint.ts";
import { cursorCandidates, needsCursor, needsKey } from "../choice/cursors.ts";
import { counted } from "../progress.ts";
import { keepRows } from "../rows/subsets.ts";
import { withAliases } from "../schema/aliases.ts";
import type { Stream } from "../stream/stream.ts";
import { RowRecogniser, RowRecorder, type SeenRows } from "./seen-rows.ts";

/** Their hashes take 8 bytes each in the checkpoint. */
const MOST_REMEMBERED_ROWS = 5_000_000;
const MOST_REMEMBERED_VERSIONS = 500_000;

export type Floor = Omit<CursorState, "seen">;

/** The stream's cursor in its present layout. */
export function cursorColumn(stream: Stream, table: Table): string {
  const { cursorField } = withAliases(stream.settings, stream.state.aliases);
  if (!cursorCandidates(table).some(({ name }) => name === cursorField)) throw needsCursor(table, cursorField);
  if (stream.mirror && stream.planner.keyOf(table, stream.state).length === 0) throw needsKey(table);
  return cursorField!;
}

/** The rows from `floor` up, numbered as they come. They are sorted only where a key can repeat among them. */
export async function* inCursorOrder(
  stream: Stream,
  snapshot: Snapshot,
  table: Table,
  floor: string | null,
): AsyncIterable<Batch> {
  const columns = stream.syncedColumns(table);
  const ordered = !stream.mirror || table.key.length === 0;
  const chosenKey = stream.mirror && table.key.length === 0 ? stream.planner.keyOf(table, stream.state) : [];
  const range = { column: cursorColumn(stream, table), atLeast: floor ?? undefined, ordered };
  let ordinal = 0;
  for await (const batch of releasing(snapshot.read(table, columns, range))) {
    stream.context.job.signal.throwIfAborted();
    for (let row = 0; row < batch.rowCount; row++) batch.ordinals[row] = ++ordinal;
    for (const column of placesOf(chosenKey, columns)) {
      if (keepRows(batch, (row) => batch.start(row, column) < 0).rowCount === 0) continue;
      throw new RowtideError("KEY_IS_NULL", `A row of ${stream.label} has null in its key ${columns[column]!.name}.`, {
        hint: "Set primaryKey to columns that are never null, or use incremental_append.",
      });
    }
    yield batch;
  }
}

/**
 * Delivers the rows that are new or changed since the last sync. A row can commit late with a low cursor, or tie with
 * the highest, so the top of the table is read again, and the rows that were delivered are known by their hashes.
 */
export async function deliverNewRows(stream: Stream, snapshot: Snapshot, table: Table): Promise<void> {
  const { floor, seen } = stream.state.cursor!;
  const recogniser = seen && recogniserFor(stream, table, seen);
  // Under a key that repeats, a late row must not overwrite a later one, so all that follow it are sent again.
  const resends = stream.mirror && table.key.length === 0;
  // Rows with a null cursor come first, and what follows them can lie below the floor. They are never sent again alone.
  const from = resends && !recogniser ? null : floor;
  const cursor = placesOf([cursorColumn(stream, table)], stream.syncedColumns(table))[0]!;
  let foundAny = false;
  const rowsBefore = stream.meter.rows;
  stream.meter.enter("streaming");
  await stream.fit();
  for await (const batch of inCursorOrder(stream, snapshot, table, from)) {
    const fresh = keepRows(batch, (row) => {
      const isNew = (resends && foundAny && batch.start(row, cursor) >= 0) || (recogniser?.isNew(batch, row) ?? true);
      foundAny ||= isNew;
      return isNew;
    });
    if (fresh.rowCount > 0) await stream.apply(fresh, 0);
  }
  const rows = stream.meter.rows - rowsBefore;
  if (rows === 0) return;
  // Rows are committed only with a change of the checkpoint, and a mirror that remembers none may have no other.
  stream.update({});
  stream.context.job.log.info(`${stream.label}: read ${counted(rows, "new or changed row")}.`);
}

function versionColumns(stream: Stream, table: Table): number[] {
  return placesOf([...table.key, cursorColumn(stream, table)], stream.syncedColumns(table));
}

function recogniserFor(stream: Stream, table: Table, seen: SeenRows): RowRecogniser | null {
  const columns = stream.syncedColumns(table);
  const key = seen.keyed && stream.context.job.connection.hashKey;
  const places = placesOf(
    seen.columns.map(({ name }) => name),
    columns,
  );
  if (places.every((place, index) => columns[place]?.sourceType === seen.columns[index]!.sourceType)) {
    return new RowRecogniser(places, seen.contents, key);
  }
  if (stream.mirror) return null;
  if (seen.versions !== null && table.key.length > 0)
    return new RowRecogniser(versionColumns(stream, table), seen.versions, key);
  stream.context.job.log.warn(`${stream.label}: its columns changed, so its newest rows are appended once more.`);
  return null;
}

/** Stores the next floor, with the snapshot's rows from there up as delivered. */
export async function storeFloor(stream: Stream, snapshot: Snapshot, table: Table, next: Floor): Promise<void> {
  const columns = stream.syncedColumns(table);
  const range = { column: cursorColumn(stream, table), atLeast: next.floor ?? undefined };
  const key = stream.settings.mappers && stream.context.job.connection.hashKey;
  const contents = new RowRecorder(
    columns.map((_, index) => index),
    key,
  );
  const versions = new RowRecorder(versionColumns(stream, table), key);
  const keepsVersions = (): boolean => !stream.mirror && table.key.length > 0 && count <= MOST_REMEMBERED_VERSIONS;
  let count = 0;
  for await (const batch of snapshot.read(table, columns, range)) {
    count += batch.rowCount;
    if (count > MOST_REMEMBERED_ROWS && !stream.mirror) throw tooManyAtTheTop(stream, range.column, next);
    if (count <= MOST_REMEMBERED_ROWS) contents.add(batch);
    if (keepsVersions()) versions.add(batch);
  }
  // A mirror can take a row twice.
  const seen =
    count > MOST_REMEMBERED_ROWS
      ? null
      : {
          columns: columns.map(({ name, sourceType }) => ({ name, sourceType })),
          contents: contents.finish(),
          versions: keepsVersions() ? versions.finish() : null,
          ...(key && { keyed: true as const }),
        };
  const cursor = { ...next, seen };
  if (JSON.stringify(cursor) !== JSON.stringify(stream.state.cursor)) stream.update({ cursor });
}

function tooManyAtTheTop(stream: Stream, column: string, { pending }: Floor): RowtideError {
  const rows = `More than ${counted(MOST_REMEMBERED_ROWS, "row")} of ${stream.label}`;
  const cause = pending
    ? `came while another transaction stayed open, or have the latest ${column} or none`
    : `have the latest ${column}, or none`;
  return new RowtideError("CURSOR_TOO_COARSE", `${rows} ${cause}. That is too many to tell from rows that come late.`, {
    hint: `${pending ? "End that transaction. Or choose" : "Choose"} a finer cursor, mirror the table, or use CDC.`,
  });
}
