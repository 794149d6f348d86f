import {
  type Batch,
  type Column,
  type ColumnType,
  describeRow,
  displayName,
  NULL_CELL,
  RowtideError,
  type Target,
} from "@rowtide/core";

/** A page holds a row of 8,160 bytes. The rest is for its header and for Rowtide's own columns, also in a delta table. */
const ROW_BYTES = 7700;
/** A longer value is compressed or moved out of the row, and leaves about `POINTER_BYTES`. */
const LONGEST_INLINE = 24;
const POINTER_BYTES = 20;
const MOST_SPARED_BYTES = 1000;

const FIXED_BYTES: Readonly<Record<string, number>> = {
  boolean: 1,
  date: 4,
  time: 8,
  timestamp: 8,
  timestamptz: 8,
  uuid: 16,
  duration: 16,
  interval: 16,
};

function fixedBytes(type: ColumnType): number | undefined {
  return type.kind === "integer" || type.kind === "float" ? type.bits / 8 : FIXED_BYTES[type.kind];
}

/** Where a row ends once a value is added to it whose canonical text has this length. */
export function extendRow(end: number, type: ColumnType, length: number): number {
  const fixed = fixedBytes(type);
  if (fixed !== undefined) {
    const alignment = type.kind === "uuid" ? 1 : Math.min(fixed, 8);
    return Math.ceil(end / alignment) * alignment + fixed;
  }
  const { kind } = type;
  const stored =
    kind === "decimal"
      ? 5 + length / 2
      : kind === "bytes"
        ? length / 2
        : kind === "array"
          ? LONGEST_INLINE
          : 1 + length;
  return end + (stored > LONGEST_INLINE ? POINTER_BYTES : Math.ceil(stored));
}

/** How much of a row the columns may take while empty. The rest is spared for those of no fixed size, and one more. */
export function fixedRoom(columns: readonly Column[]): number {
  const varying = columns.filter(({ type }) => fixedBytes(type) === undefined).length + 1;
  return ROW_BYTES - Math.min(varying * LONGEST_INLINE, MOST_SPARED_BYTES);
}

/** Whether some values of these types would not fit a page together. */
export function mayOutgrowPage({ columns, kept }: Target): boolean {
  if ((columns.length + kept.length) * LONGEST_INLINE <= ROW_BYTES) return false;
  const widest = (end: number, { type }: Column): number =>
    fixedBytes(type) ? extendRow(end, type, 0) : end + LONGEST_INLINE;
  return (
    [...columns, ...kept].filter(({ source }, at) => source !== null || at >= columns.length).reduce(widest, 0) >
    ROW_BYTES
  );
}

/**
 * Of each row that would not fit a page, moves the last short values into its `_airbyte_meta`. Long ones stay, since a
 * later change may leave them out and count on finding them in the table.
 */
export function fitRowsToPages(batch: Batch, target: Target): void {
  const { columns, key } = target;
  const places = columns.flatMap(({ source }, column) => (source === null ? [] : column));
  const lengthOf = (row: number, column: number): number =>
    batch.start(row, column) >= 0 ? batch.end(row, column) - batch.start(row, column) : Number.POSITIVE_INFINITY;
  const sizeOf = (row: number): number =>
    places.reduce(
      (end, at) => (batch.start(row, at) === NULL_CELL ? end : extendRow(end, columns[at]!.type, lengthOf(row, at))),
      0,
    );

  for (let row = 0; row < batch.rowCount; row++) {
    let next = places.length;
    for (let excess = sizeOf(row) - ROW_BYTES; excess > 0; excess = sizeOf(row) - ROW_BYTES) {
      if (next === 0) throw rowTooWide(target, batch, row);
      while (excess > 0 && next > 0) {
        const at = places[--next]!;
        const { name, type } = columns[at]!;
        const length = lengthOf(row, at);
        if (key.includes(name) || !(length < LONGEST_INLINE || (fixedBytes(type) && Number.isFinite(length)))) continue;
        batch.noteChange(row, {
          field: name,
          change: "NULLED",
          reason: "ROW_TOO_WIDE",
          original: batch.text(row, at)!,
        });
        batch.setText(row, at, null);
        excess -= extendRow(0, type, length);
      }
    }
  }
}

function rowTooWide(target: Target, batch: Batch, row: number): RowtideError {
  const which = describeRow(target.key, (name) => batch.textOf(row, name));
  return new RowtideError(
    "ROW_TOO_WIDE",
    `In ${displayName(target)}, ${which} has more long values than a page of PostgreSQL can point to.`,
    {
      hint: "Leave some columns out of the stream's fields.",
    },
  );
}
