import { type Batch, type Column, keyNotStorable, Op, type Target } from "@rowtide/core";
import { filterRows } from "../filters/filter-rows.ts";
import { noteUnfilled, requireTested } from "../log/replay.ts";
import type { Shape } from "../mappers/shape.ts";
import type { Stream } from "../stream/stream.ts";
import { tailRows } from "../tail/tailed-rows.ts";
import { fold, unfolded } from "./fold.ts";
import { stamp } from "./stamp.ts";
import { changesThrough, keepRows } from "./subsets.ts";

/**
 * The one way from a source's rows to a target's, which no row reaches a destination without. Null if changes cannot
 * be applied to the part that a staged copy has.
 */
export function shapeRows(
  stream: Stream,
  source: Batch,
  target: Target,
  cursorBase: number,
  kind: "copy" | "changes",
): Batch | null {
  const { shape, keyed, mirror, logged, state } = stream;
  const { table, condition } = shape;
  const { takesEvents } = stream.context.job.destination;
  const isCopy = kind === "copy";
  let rows = source;
  if (stream.settings.outbox) rows = keepRows(source, (row) => source.ops[row]! <= Op.Insert);
  if (condition) {
    if (stream.context.job.source.replaysLog) requireTested(rows, stream);
    // In a copy a row can recur only under a key that the user chose.
    const readsReplace = mirror && !logged && (!isCopy || table.key.length === 0);
    rows = filterRows(rows, { condition, key: stream.planner.keyOf(table, state), readsReplace, upserts: keyed });
  }
  // Changes to a staged copy are part of the copy, which no one sees before it is published.
  if (!isCopy && !state.staged) tailRows(stream, rows);
  const stamped = stamp(rows, { target, key: isCopy ? [] : table.key, keyed, keepsPairs: takesEvents, cursorBase });
  // A message about a row beyond the staged part may have been sent all the same.
  const through = !isCopy && !takesEvents && state.staged?.through;
  const leadingKey = (): number => target.columns.findIndex((column) => column.source === table.key[0]);
  const batch = through ? changesThrough(stamped, leadingKey(), through) : stamped;
  if (!batch) return null;
  if (!stream.settings.outbox) refuseReplacedKeys(batch, target, shape);
  shape.conceal(batch, target);
  return batch;
}

/** Whether a copy of these columns could go from one PostgreSQL to another unparsed. */
export function passesInBinary(stream: Stream, columns: readonly Column[], target: Target): boolean {
  const isAlike = ({ postgresType, textOnly }: Column, index: number): boolean =>
    postgresType !== undefined && !textOnly && postgresType === target.columns[index]!.postgresType;
  // A row with no columns could not be told from the end.
  return stream.passesValuesThrough && columns.length > 0 && columns.every(isAlike);
}

/** A source replaces what has no canonical form, such as text that is not Unicode. Such keys could merge rows. */
function refuseReplacedKeys(batch: Batch, target: Target, shape: Shape): void {
  const key = target.origin?.key ?? target.key;
  for (const [row, changes] of batch.fieldChanges) {
    for (const { field, reason, original } of changes.filter(
      ({ change }) => change === "REPLACED" || change === "NULLED",
    )) {
      const place = target.columns.findIndex(({ name, source }) => source === field && key.includes(name));
      if (place < 0) continue;
      const value = shape.treatmentOf(field).disguises.length > 0 ? null : (batch.text(row, place) ?? original ?? null);
      throw keyNotStorable(target, target.columns[place]!.name, value, reason);
    }
  }
}

/** Writes changes to a stream's target, or to its staged copy. */
export async function deliver(stream: Stream, changes: Batch, cursorBase: number): Promise<void> {
  const { job, writer } = stream.context;
  const { staged } = stream.state;
  const target = staged?.target ?? stream.state.target;
  const bytes = changes.data.length;
  const batch = shapeRows(stream, changes, target, cursorBase, "changes");
  if (!batch) return stream.doubt({ cause: "unlogged", reason: "a row moved into the part that was copied" });
  if (batch.rowCount === 0) return;
  const net = stream.mirror || (stream.versioned && staged) ? fold(batch, target, stream.softDelete && !staged) : null;
  const versions = stream.versioned && !staged ? unfolded(batch, target) : null;
  const filled = net ?? versions;
  if (filled && job.source.replaysLog) noteUnfilled(filled);
  if (staged) await (net ? writer.mergeStaged(target, net) : writer.writeStaged(target, batch));
  else if (versions) await writer.addVersions!(target, versions);
  else await (net ? writer.merge(target, net) : writer.append(target, batch));
  stream.meter.count(batch, bytes, net?.batch);
}
