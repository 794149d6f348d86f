import { ABSENT_CELL, Batch, type Changes, CURSOR, type NetChanges, Op, placesOf, type Target } from "@rowtide/core";

const NONE = -1;

type Key = (string | null)[];

/** How the rows of a stamped batch follow one another under each key. */
interface Trace {
  readonly superseded: Uint8Array;
  /** Whether the key's first change here was an insert, so that the mirror cannot have it. */
  readonly isNew: Uint8Array;
  /** For a row with absent cells: the key under which the table holds them. */
  originOf(row: number): Key | undefined;
}

/** Fills each value that a change leaves out from an earlier change, where there is one. */
function trace(changes: Batch, target: Target): Trace {
  const key = placesOf(target.key, target.columns);
  const { rowCount, ops } = changes;
  const mask = 2 ** Math.ceil(Math.log2(rowCount * 2 + 1)) - 1;
  /** An open-addressed table from each key to its latest row, so that no key becomes a string. */
  const latest = new Int32Array(mask + 1).fill(NONE);
  const superseded = new Uint8Array(rowCount);
  const isNew = new Uint8Array(rowCount);
  /** For a row with absent cells: a row that has the key under which the mirror holds them. */
  const origin = new Int32Array(rowCount).fill(NONE);

  for (let row = 0; row < rowCount; row++) {
    let slot = hashKey(changes, row, key) & mask;
    while (latest[slot] !== NONE && !changes.sameCells(latest[slot]!, row, key)) slot = (slot + 1) & mask;
    const earlier = latest[slot]!;
    latest[slot] = row;
    if (earlier === NONE) {
      isNew[row] = ops[row] === Op.Insert ? 1 : 0;
    } else {
      isNew[row] = isNew[earlier]!;
      superseded[earlier] = 1;
    }
    // An insert has absent cells only as the second half of a change of key, right after the first.
    const parent = ops[row] === Op.Insert ? row - 1 : earlier;
    if (changes.fieldChanges.size > 0) inheritNotes(changes, row, parent);
    if (changes.inherit(row, parent === NONE ? row : parent)) origin[row] = parent === NONE ? row : origin[parent]!;
  }
  const originOf = (row: number): Key | undefined =>
    origin[row] === NONE ? undefined : key.map((column) => changes.text(origin[row]!, column) ?? null);
  return { superseded, isNew, originOf };
}

/** What is noted about a value goes with it. */
function inheritNotes(changes: Batch, row: number, parent: number): void {
  const own = changes.fieldChanges.get(row);
  for (const note of changes.fieldChanges.get(parent) ?? []) {
    const isAbsent = changes.textOf(row, note.field) === undefined;
    if (isAbsent && !own?.some(({ field }) => field === note.field)) changes.noteChange(row, note);
  }
}

/** Every change of a stamped batch, for a table that keeps each version. */
export function unfolded(batch: Batch, target: Target): Changes {
  const { originOf } = trace(batch, target);
  const origins = new Map<number, Key>();
  for (let row = 0; row < batch.rowCount; row++) {
    // A delete starts no version, so it needs no values.
    const origin = batch.ops[row] === Op.Delete ? undefined : originOf(row);
    if (origin) origins.set(row, origin);
  }
  return { batch, origins };
}

/**
 * Folds a stamped batch to one net change for each key, column by column: a value that a later change leaves out
 * comes from the earlier one, and failing that from the mirror's own row.
 */
export function fold(changes: Batch, target: Target, softDelete: boolean): NetChanges {
  if (target.key.length === 0) return { batch: changes, origins: new Map(), softDelete };
  const { rowCount, ops } = changes;
  const { superseded, isNew, originOf } = trace(changes, target);
  const batch = new Batch(changes.columns, changes.data, rowCount);
  const origins = new Map<number, Key>();
  const saidOfRemoved = Int32Array.from(target.columns, ({ name }, column) =>
    name === CURSOR || target.key.includes(name) ? column : NONE,
  );
  for (let row = 0; row < rowCount; row++) {
    const removes = ops[row] === Op.Delete && !softDelete;
    if (superseded[row] || (removes && isNew[row])) continue;
    const origin = removes ? undefined : originOf(row);
    if (origin) origins.set(batch.rowCount, origin);
    const op = removes ? Op.Delete : isNew[row] && !softDelete && !origin ? Op.Insert : Op.Update;
    if (removes) {
      batch.startRowFrom(changes, row, op);
      batch.addCells(changes, row, saidOfRemoved, ABSENT_CELL);
    } else batch.addRow(changes, row, op);
  }
  return { batch, origins, softDelete };
}

/** FNV-1a over the key's bytes. */
function hashKey(batch: Batch, row: number, key: readonly number[]): number {
  const bytes = batch.data.buffer;
  let hash = 0x811c9dc5;
  for (const column of key) {
    const end = batch.end(row, column);
    for (let at = batch.start(row, column); at < end; at++) hash = Math.imul(hash ^ bytes[at]!, 0x01000193);
    hash = Math.imul(hash ^ 0xff, 0x01000193);
  }
  return hash ^ (hash >>> 15);
}
