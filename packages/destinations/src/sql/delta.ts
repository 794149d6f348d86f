import {
  ABSENT_CELL,
  Batch,
  ByteWriter,
  type Changes,
  type Column,
  CURSOR,
  INTERNAL_PREFIX,
  NO_EARLIER_ROW,
  Op,
  OVERFLOW,
  type Target,
} from "@rowtide/core";

/*
 * A delta is a temporary table of changes, from which a few statements apply them to a mirror. It has the mirror's
 * columns, and then these.
 */
export const OP = `${INTERNAL_PREFIX}op`;
/** For each column: `0` if it has a value, `1` if that is absent, and `2` if the row says why, in place of earlier notes. */
export const ABSENT = `${INTERNAL_PREFIX}absent`;
/** With a number after it: the key of the mirror's row that has the absent values. */
export const ORIGIN = `${INTERNAL_PREFIX}origin_`;
/** The order of changes that are not read from a log. Their mirror may have kept a cursor column from when they were. */
export const ORDINAL = `${INTERNAL_PREFIX}ordinal`;

/** Net changes, split by the way that they reach the mirror. */
export interface SplitChanges {
  /** Loaded straight into it. */
  readonly inserts: Batch;
  /** Loaded into a temporary table, and applied from there. */
  readonly delta: Batch;
  /** How many of the delta's rows have each op that occurs. */
  readonly ops: ReadonlyMap<Op, number>;
  readonly absentColumns: ReadonlySet<Column>;
  /** The keys to remove that are not in `delta`, with commas between them. */
  readonly listedKeys: string;
}

/** With `listsDeletes`, keys to remove go to `listedKeys`. */
export function splitChanges(
  target: Target,
  { batch, origins }: Changes,
  insertsDirectly: boolean,
  listsDeletes = false,
): SplitChanges {
  const isDirect = (op: number): boolean =>
    target.key.length === 0 ? op === Op.Insert || op === Op.Update : op === Op.Insert && insertsDirectly;
  let directRows = 0;
  for (let row = 0; row < batch.rowCount; row++) if (isDirect(batch.ops[row]!)) directRows++;
  const inserts = new Batch(target.columns, batch.data, directRows);
  const delta = new Batch(deltaColumns(target), batch.data, batch.rowCount - directRows);
  const isStamped = hasCursor(target);
  const counts = new Int32Array(Op.Delete + 1);
  const overflow = target.columns.findIndex(({ name }) => name === OVERFLOW);
  const key = target.columns.findIndex(({ name }) => name === target.key[0]);
  const listed = new ByteWriter();
  const everAbsent = new Uint8Array(batch.width);
  for (let row = 0; row < batch.rowCount; row++) {
    const op = batch.ops[row] as Op;
    if (listsDeletes && op === Op.Delete) {
      listed.byte(0x2c);
      listed.range(batch.data, batch.start(row, key), batch.end(row, key));
      continue;
    }
    (isDirect(op) ? inserts : delta).addRow(batch, row);
    if (isDirect(op)) continue;

    counts[op]!++;
    if (!isStamped) addInteger(delta, batch.ordinals[row]!);
    addInteger(delta, op);
    const origin = origins.size > 0 ? origins.get(row) : undefined;
    if (origin) {
      const start = delta.data.length;
      const notes = batch.fieldChanges.get(row)?.filter(({ reason }) => reason !== NO_EARLIER_ROW);
      for (let column = 0; column < batch.width; column++) {
        const isAbsent = column === overflow || batch.start(row, column) === ABSENT_CELL;
        if (isAbsent) everAbsent[column] = 1;
        const isNoted = notes?.some(({ field }) => field === target.columns[column]!.name);
        delta.data.digits(isAbsent ? (isNoted ? 2 : 1) : 0, 1);
      }
      delta.endCell(start);
      for (const text of origin) {
        if (text === null) delta.addNull();
        else delta.addText(text);
      }
    } else {
      for (let extra = 0; extra <= target.key.length; extra++) delta.addNull();
    }
  }
  const ops = new Map(Object.values(Op).flatMap((op) => (counts[op]! > 0 ? [[op, counts[op]!] as const] : [])));
  const absentColumns = new Set<Column>(target.columns.filter((_, column) => everAbsent[column]));
  return { inserts, delta, ops, absentColumns, listedKeys: listed.view().toString("utf8", 1) };
}

function addInteger(batch: Batch, value: number): void {
  const start = batch.data.length;
  batch.data.integer(value);
  batch.endCell(start);
}

export function hasCursor({ columns }: Target): boolean {
  return columns.some(({ name }) => name === CURSOR);
}

function deltaColumns(target: Target): Column[] {
  return [
    ...target.columns,
    ...(hasCursor(target)
      ? []
      : [{ name: ORDINAL, type: { kind: "integer", bits: 64 }, sourceType: "bigint" } as const]),
    { name: OP, type: { kind: "integer", bits: 16 }, sourceType: "smallint" },
    { name: ABSENT, type: { kind: "text" }, sourceType: "text" },
    ...target.key.map((key, index) => ({ ...target.columns.find(({ name }) => name === key)!, name: ORIGIN + index })),
  ];
}
