import {
  ABSENT_CELL,
  Batch,
  type Commit,
  CURSOR,
  formatInstant,
  NULL_CELL,
  Op,
  type Target,
  writeInstant,
} from "@rowtide/core";

export interface StampOptions {
  readonly target: Target;
  /** The source's key. */
  readonly key: readonly string[];
  /** Whether the rows change those that are there, which can then supply absent values. */
  readonly keyed: boolean;
  /** Whether each update keeps its old image, whatever becomes of its key. */
  readonly keepsPairs?: boolean;
  /** A row's `_ab_cdc_cursor` is this plus its ordinal. */
  readonly cursorBase: number;
}

/** What `stamp` adds to every row of one copy. */
export function copyStamps(snapshot: Commit, cursor: number): (string | null)[] {
  return [formatInstant(snapshot.time), null, String(cursor), ...snapshot.log];
}

/** Whether the rows all come from one snapshot, so that they get the same values in the change columns. */
function isOneCopy({ rowCount, ops, commits, ordinals }: Batch): boolean {
  for (let row = 0; row < rowCount; row++) {
    if (ops[row] !== Op.Read || commits[row] !== commits[0] || ordinals[row] !== ordinals[0]) return false;
  }
  return rowCount > 0;
}

/**
 * Turns a source's batch into a target's: its columns, then a shard's and the change columns, in the order that `layOut` gives them.
 * A change of key becomes a delete and an insert. A mirror with no key keeps the old images of other updates.
 */
export function stamp(source: Batch, { target, key, keyed, keepsPairs, cursorBase }: StampOptions): Batch {
  const positions = new Map(source.columns.map((column, index) => [column.name, index]));
  const picks = Int32Array.from(
    target.columns.flatMap((column) => (column.source === null ? [] : [positions.get(column.source) ?? -1])),
  );
  const keyColumns = key.map((name) => positions.get(name)!);
  const stamped = target.columns.some(({ name }) => name === CURSOR);
  const { data } = source;
  if (picks.length > 0 && isOneCopy(source)) {
    const stamps = stamped ? copyStamps(source.commits[0]!, cursorBase + source.ordinals[0]!) : [];
    const shared = new Batch(target.columns.slice(picks.length), data, 1);
    shared.startRow(Op.Read, source.commits[0]!);
    for (const [column, text] of [...(target.shard ? [target.shard.value] : []), ...stamps].entries())
      shared.setText(0, column, text);
    return source.withColumns(target.columns, picks, shared.cells);
  }
  const shardStart = data.length;
  if (target.shard) data.text(target.shard.value);
  const shardEnd = data.length;
  const batch = new Batch(target.columns, data, source.rowCount);
  let commit: Commit | undefined;
  /** Where the commit's time and then each of its log values start, and where the last ends. */
  const marks: number[] = [];
  let keyChanged = false;

  for (let row = 0; row < source.rowCount; row++) {
    let op: Op = keyChanged ? Op.Insert : (source.ops[row] as Op);
    keyChanged = false;
    if (op === Op.Before) {
      source.inherit(row + 1, row);
      keyChanged = !keepsPairs && !source.sameCells(row, row + 1, keyColumns);
      if (keyChanged) op = Op.Delete;
      else if (!keepsPairs && (keyColumns.length > 0 || !keyed)) continue;
    }
    batch.startRowFrom(source, row, op);
    batch.addCells(source, row, picks, keyed ? ABSENT_CELL : NULL_CELL);
    if (target.shard) batch.addRange(shardStart, shardEnd);
    if (!stamped) continue;

    if (commit !== source.commits[row]) {
      commit = source.commits[row]!;
      marks[0] = data.length;
      writeInstant(data, commit.time);
      marks[1] = data.length;
      for (let index = 0; index < commit.log.length; index++) {
        data.text(commit.log[index]!);
        marks[index + 2] = data.length;
      }
    }
    batch.addRange(marks[0]!, marks[1]!);
    if (op === Op.Delete) batch.addRange(marks[0]!, marks[1]!);
    else batch.addRange(NULL_CELL, NULL_CELL);
    const cursorStart = data.length;
    data.integer(cursorBase + source.ordinals[row]!);
    batch.endCell(cursorStart);
    for (let index = 2; index < marks.length; index++) batch.addRange(marks[index - 1]!, marks[index]!);
  }
  return batch;
}
