import { ABSENT_CELL, type Batch, Op, SHOWN_CHARACTERS, type ShownValue, shownValue } from "@rowtide/core";
import { stamp } from "../rows/stamp.ts";
import type { Stream } from "../stream/stream.ts";
import { describeChange, type Operation, type ShownRow, type TailedChange } from "./tail.ts";

const OPERATION_OF: Readonly<Record<number, Operation>> = {
  [Op.Read]: "read",
  [Op.Insert]: "insert",
  [Op.Before]: "update",
  [Op.Update]: "update",
  [Op.Delete]: "delete",
};
/** Enough for one character more than is shown. */
const DECODED_BYTES = (SHOWN_CHARACTERS + 1) * 4;

/** Samples a source's changes, which have passed the stream's filter, for those who watch it. */
export function tailRows(stream: Stream, rows: Batch): void {
  const { tail } = stream.context;
  for (const watcher of tail.watchersOf(stream.settings)) {
    const wanted = watcher.wants(stream.settings);
    const sample = tail.sampleFor(watcher);
    for (let row = 0; row < rows.rowCount; row++) {
      const first = row;
      if (rows.ops[row] === Op.Before) row++;
      if (!wanted.includes(OPERATION_OF[rows.ops[row]!]!)) continue;
      if (sample.isFull || watcher.isFull) sample.skipped++;
      else sample.add(showChange(stream, rows.slice(first, row + 1)));
    }
  }
}

/** `source` is one change, with its old row if it has one. Both take the way that rows take to the destination. */
function showChange(stream: Stream, source: Batch): TailedChange {
  const { shape, settings, state, context } = stream;
  const { target } = state;
  const operation = OPERATION_OF[source.ops[0]!]!;
  const rows = stamp(source, { target, key: [], keyed: true, keepsPairs: true, cursorBase: 0 });
  shape.conceal(rows, target);

  const shown = target.columns.flatMap(({ name, source }, place) =>
    source === null || shape.treatmentOf(source).excluded ? [] : { name, source, place },
  );
  const has = (row: number, place: number): boolean => rows.start(row, place) !== ABSENT_CELL;
  const show = (row: number): ShownRow =>
    Object.fromEntries(
      shown.filter(({ place }) => has(row, place)).map(({ name, place }) => [name, cellOf(rows, row, place)]),
    );
  const hasOldRow = rows.rowCount > 1 || operation === "delete";
  // A filter lets through an old row that it cannot test, and even its key may be one that the filter keeps back.
  const withheld = hasOldRow && shape.tested.some((name) => source.textOf(0, name) === undefined);
  const compared = rows.rowCount > 1 && !withheld ? shown.filter(({ place }) => has(0, place)) : [];
  const key = stream.planner.keyOf(shape.table, state);
  return {
    ...describeChange(settings, operation, source.commits[0]!.time),
    primaryKey: key.flatMap((column) => shown.find(({ source }) => source === column)?.name ?? []),
    before: hasOldRow && !withheld ? show(0) : null,
    after: operation === "delete" ? null : show(rows.rowCount - 1),
    changed: compared.filter(({ place }) => !rows.sameCells(0, 1, [place])).map(({ name }) => name),
    withheld: withheld || undefined,
    oldRowSql: hasOldRow || operation === "update" ? context.job.source.oldRowSql?.(shape.table) : undefined,
  };
}

function cellOf(rows: Batch, row: number, place: number): ShownValue {
  const start = rows.start(row, place);
  if (start < 0) return null;
  return shownValue(rows.data.buffer.toString("utf8", start, Math.min(rows.end(row, place), start + DECODED_BYTES)));
}
