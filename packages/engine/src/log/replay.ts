import {
  ABSENT_CELL,
  type Batch,
  type Changes,
  DELETED_AT,
  holds,
  isSameJson,
  NO_EARLIER_ROW,
  Op,
  RowtideError,
  type Table,
} from "@rowtide/core";
import { obstacleToMode } from "../choice/modes.ts";
import { startsEmpty } from "../copy/fills.ts";
import { Publication, stageEmpty } from "../copy/publication.ts";
import type { Stream } from "../stream/stream.ts";
import type { SyncParts } from "../sync-parts.ts";
import type { Plan } from "../target/layout.ts";

/**
 * Does a copy's job for a source that `replaysLog`. A stream with no rows to replace goes live at once, and gets its
 * part of the log from the start. A mirror or history that has rows gets it in staging, which is then published.
 */
export async function beginReplay(stream: Stream, parts: SyncParts): Promise<void> {
  const { job, source, checkpoint } = parts;
  const table = await layoutFor(stream, parts);
  const replacesRows = stream.keyed && stream.state.mode !== null;
  const start = startsEmpty(stream) ? "present" : replacesRows && !stream.refreshing ? "whole" : "earliest";
  checkpoint.position = await source.rewind!(checkpoint.position, table, start);
  stream.fallBehind();
  if (table !== stream.state.table) stream.takeLayout(table);
  if (replacesRows) await stageEmpty(stream);
  else {
    await new Publication(stream).startEmpty();
    if (start !== "present") stream.update({ partial: undefined });
  }
  const where = start === "present" ? "at the present" : "with the earliest change that the source has";
  job.log.info(`${stream.label}: starts ${where}, in ${stream.targetLabel}.`);
}

/** A stored layout has met more of the log than a new look does, so it stays unless the table has become another. */
async function layoutFor(stream: Stream, { job, source, tables }: SyncParts): Promise<Table> {
  const stored = stream.state.table;
  if (!stored) return tables.present.get(stream)!;
  const [fresh = stored] = await source.describe([stream.settings]);
  const obstacle = obstacleToMode(stream.settings.syncMode, fresh, job.source, job.destination);
  if (obstacle) throw obstacle;
  return isSameJson(fresh.fingerprint, stored.fingerprint) ? stored : fresh;
}

/** With no rows to read a value from, a filter cannot judge a change that leaves it out. */
export function requireTested(changes: Batch, { label, shape }: Stream): void {
  for (const [column, { name }] of changes.columns.entries()) {
    if (!shape.tested.includes(name)) continue;
    for (let row = 0; row < changes.rowCount; row++) {
      const isOldImage = changes.ops[row] === Op.Before || changes.ops[row] === Op.Delete;
      if (isOldImage || (changes.start(row, column) !== ABSENT_CELL && !isUnavailable(changes, row, name))) continue;
      throw new RowtideError(
        "FILTER_VALUE_UNAVAILABLE",
        `A change of ${label} lacks ${name}, which its filter tests.`,
        {
          hint: "Filter by columns whose values are in every change, or have their producer send whole rows.",
        },
      );
    }
  }
}

function isUnavailable({ fieldChanges }: Batch, row: number, name: string): boolean {
  return fieldChanges.get(row)?.some(({ field, change }) => field === name && change === "UNAVAILABLE") ?? false;
}

/** The log may have begun after a row did, and only the destination can tell whether it has what a change leaves out. */
export function noteUnfilled({ batch, origins }: Changes): void {
  for (const row of origins.keys()) {
    if (batch.textOf(row, DELETED_AT)) continue;
    for (const [column, { name }] of batch.columns.entries()) {
      if (batch.start(row, column) === ABSENT_CELL && !isUnavailable(batch, row, name))
        batch.noteChange(row, { field: name, change: "UNAVAILABLE", reason: NO_EARLIER_ROW });
    }
  }
}

/** The plan as if each column that only grows had its new type already. The log may not reach back for a new copy. */
export function widenedInPlace({ target, reshaping }: Plan): Plan {
  const wanted = new Map(target.columns.map((column) => [column.name, column]));
  const columns = reshaping.after.columns.map((column) => {
    const next = wanted.get(column.name);
    return next && holds(next.type, column.type) ? next : column;
  });
  return { target, reshaping: { ...reshaping, after: { ...reshaping.after, columns } } };
}
