import {
  ABSENT_CELL,
  Batch,
  ByteWriter,
  displayName,
  type NetChanges,
  NULL_CELL,
  type Op,
  OVERFLOW,
  quoteTable,
  quoteText,
  type Reshaping,
  RowtideError,
  storedColumns,
  type Target,
  type TargetColumn,
} from "@rowtide/core";
import { jsonEncoder } from "../values/json.ts";
import { extendRow, fixedRoom } from "./row-size.ts";

/** A table has 1,600 at most. The rest is for Rowtide's own, also in a delta table, which repeats the key. */
const MOST_COLUMNS = 1580;
const KEY_COLUMNS_SPARED = 8;

const JSONB = { type: { kind: "json" }, sourceType: "jsonb", postgresType: "jsonb" } as const;
/** The canonical texts of the columns that do not fit, by name. It leaves out nulls. */
const LIVE: TargetColumn = { ...JSONB, name: OVERFLOW, source: OVERFLOW };
/** The same for those of them that no longer get values. */
const KEPT: TargetColumn = { ...JSONB, name: `${OVERFLOW}_kept`, source: null };

const overflows = (column: TargetColumn): boolean => column.overflows === true;
const fits = (column: TargetColumn): boolean => !column.overflows;

/** For each column that overflows after the reshaping: the name under which its values stand before it, if any. */
function formerNames({ before, successions, renames }: Reshaping): Map<string, string | undefined> {
  const stored = new Set(
    storedColumns(before)
      .filter(overflows)
      .map(({ name }) => name),
  );
  const former = new Map<string, string | undefined>([...stored].map((name) => [name, name]));
  for (const { column, aside, filledFrom } of successions) {
    if (filledFrom && stored.has(filledFrom) !== stored.has(column.name)) throw cannotMove(before, filledFrom);
    if (stored.has(column.name)) former.set(aside, column.name).set(column.name, filledFrom);
  }
  return new Map([...former].map(([name, from]) => [renames.get(name) ?? name, from]));
}

function cannotMove(target: Target, column: string): RowtideError {
  return new RowtideError(
    "COLUMN_OVERFLOWS",
    `${column} of ${displayName(target)} cannot move in or out of ${OVERFLOW}.`,
    {
      hint: "Rename or drop that table at the destination. The next sync creates it anew.",
    },
  );
}

/** Marks the columns for which the table has no room. One that it already holds stays where it is. */
export function placeColumns(target: Target, reshaping: Reshaping): Target {
  const overflowing = new Set(formerNames(reshaping).keys());
  const stored = new Set(storedColumns(reshaping.after).map(({ name }) => name));
  const misplaced = target.key.find((name) => overflowing.has(name));
  if (misplaced) throw cannotMove(target, misplaced);

  const all = [...target.columns.filter(({ source }) => source !== null), ...target.kept];
  const isSettled = ({ name }: TargetColumn): boolean => stored.has(name) || target.key.includes(name);
  let count = Math.max(target.key.length - KEY_COLUMNS_SPARED, 0);
  let end = 0;
  const room = fixedRoom(all);
  for (const column of [...all.filter(isSettled), ...all.filter((column) => !isSettled(column))]) {
    if (overflowing.has(column.name)) continue;
    count++;
    // Only rows can tell what values of no fixed size take.
    end = extendRow(end, column.type, 0);
    if (!isSettled(column) && (count > MOST_COLUMNS || end > room)) overflowing.add(column.name);
  }
  return overflowing.size > 0 ? marked(target, overflowing) : target;
}

function marked(target: Target, overflowing: { has(name: string): boolean }): Target {
  const mark = (column: TargetColumn): TargetColumn =>
    overflowing.has(column.name) ? { ...column, overflows: true } : column;
  return { ...target, columns: target.columns.map(mark), kept: target.kept.map(mark) };
}

export function overflowingNames({ columns, kept }: Target): string[] {
  return [...columns, ...kept].filter(overflows).map(({ name }) => name);
}

/** The table that holds the target. */
export function narrowTarget(target: Target): Target {
  const { columns, kept } = target;
  if (!columns.some(overflows) && !kept.some(overflows)) return target;
  return {
    ...target,
    columns: [...columns.filter(fits), LIVE],
    kept: [...kept.filter(fits), ...(kept.some(overflows) ? [KEPT] : [])],
  };
}

/** The statements that do the reshaping's work within the overflow, and the reshaping that is left for the table. */
export function narrowReshaping(target: Target, reshaping: Reshaping): { statements: string[]; rest: Reshaping } {
  const former = formerNames(reshaping);
  if (former.size === 0) return { statements: [], rest: reshaping };
  const { before } = reshaping;
  const stored = new Set(overflowingNames(before));
  const after = narrowTarget(marked(reshaping.after, former));
  const rest: Reshaping = {
    before: narrowTarget(before),
    successions: reshaping.successions.filter(({ column }) => !stored.has(column.name)),
    renames: new Map([...reshaping.renames].filter(([name]) => !stored.has(name))),
    after: { ...after, kept: [...after.kept.filter((column) => column !== KEPT), KEPT] },
  };
  const wasKept = new Set(before.kept.map(({ name }) => name));
  const isKept = new Set(target.kept.map(({ name }) => name));
  if ([...former].every(([name, from]) => name === from && wasKept.has(name) === isKept.has(name))) {
    return { statements: [], rest: { ...rest, after } };
  }
  const gather = (kept: boolean): string => {
    const names = JSON.stringify(Object.fromEntries([...former].filter(([name]) => isKept.has(name) === kept)));
    return `(SELECT jsonb_object_agg(name.key, held.value) FROM jsonb_each_text(${quoteText(names)}) name
      JOIN jsonb_each(coalesce(${LIVE.name}, '{}') || coalesce(${KEPT.name}, '{}')) held ON held.key = name.value)`;
  };
  const table = quoteTable(before);
  const statements = [
    `ALTER TABLE ${table} ADD COLUMN IF NOT EXISTS ${KEPT.name} jsonb`,
    `UPDATE ${table} SET ${LIVE.name} = ${gather(false)}, ${KEPT.name} = ${gather(true)}`,
  ];
  return { statements, rest };
}

const writeString = jsonEncoder({ kind: "text" });

/**
 * The batch for `narrow`. A row with `origins` is merged with the mirror's own overflow, so it names its nulls and
 * leaves out only what is absent.
 */
export function narrowBatch(batch: Batch, target: Target, narrow: Target, origins?: NetChanges["origins"]): Batch {
  const { data } = batch;
  const narrowed = new Batch(narrow.columns, data, batch.rowCount);
  const labels = target.columns.map(({ name, overflows }) => overflows && ByteWriter.of(`${JSON.stringify(name)}:`));
  const members = new ByteWriter();
  for (let row = 0; row < batch.rowCount; row++) {
    narrowed.startRowFrom(batch, row, batch.ops[row] as Op);
    members.length = 0;
    for (let column = 0; column < batch.width; column++) {
      const label = labels[column];
      const start = batch.start(row, column);
      if (!label) narrowed.addCell(batch, row, column);
      if (!label || start === ABSENT_CELL || (start === NULL_CELL && !origins?.has(row))) continue;
      members.byte(members.length === 0 ? 0x7b : 0x2c);
      members.range(label);
      if (start === NULL_CELL) members.text("null");
      else writeString(members, data, start, batch.end(row, column));
    }
    if (members.length === 0) narrowed.addNull();
    else {
      members.byte(0x7d);
      narrowed.addBytes(members.buffer, 0, members.length);
    }
  }
  return narrowed;
}
