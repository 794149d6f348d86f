import { isDeepStrictEqual } from "node:util";
import { type Condition, RowtideError, type Table, tableId } from "@rowtide/core";
import { parseCondition } from "../filters/condition.ts";
import type { Stream } from "../stream/stream.ts";

/**
 * A backfill, or a copy made like one: rows that a stream is to get while its changes go on,
 * read in the order of the key's first column.
 */
export interface Fill {
  /** The job that it ends with. A signal's has none, and nor has a first copy. */
  readonly job?: string;
  /** It stands for a copy, and is never given up. */
  readonly isCopy?: true;
  readonly where?: Condition;
  /** The rows up to this sealed value are done, in the order of the column that `by` describes. */
  readonly done?: { readonly through: string; readonly by: string; readonly rows: number };
}

export interface Fills {
  readonly pending: readonly Fill[];
  /** The job that last asked for one. */
  readonly askedBy?: string;
  /**
   * Values were read late during one, from after the checkpoint and so perhaps under a key that their row had left.
   * Until the log is read that far, a change of key cannot take what it leaves out from the destination.
   */
  readonly isUnsettled?: true;
}

/** Whether the stream is yet to start, with no copy. Once it has rows, only a whole copy can make them right. */
export function startsEmpty({ settings, state, logged, chosen, context }: Stream): boolean {
  const isAskedFor = state.staged !== undefined || (context.job.type === "refresh" && chosen);
  return logged && settings.initialCopy === false && state.mode === null && !isAskedFor;
}

/** The one that is next. That of another job waits for that job's next attempt. */
export function nextFill({ state, current, context }: Stream): Fill | undefined {
  if (!current || state.staged?.through) return undefined;
  return state.fills?.pending.find(({ job }) => job === undefined || job === context.job.id);
}

export function changeFills(stream: Stream, change: (pending: readonly Fill[]) => readonly Fill[]): void {
  const { fills } = stream.state;
  const pending = change(fills?.pending ?? []);
  if (!isDeepStrictEqual(pending, fills?.pending ?? [])) stream.update({ fills: { ...fills, pending } });
}

/** Notes that a stream is to get its table's rows again: those that meet the filter, or all. */
export function askForBackfill(stream: Stream, table: Table, filter: string | undefined, job?: string): void {
  const { label } = stream;
  if (!stream.logged || stream.context.job.source.replaysLog) {
    const why = stream.logged ? "has only changes at its source" : "is not read from the log";
    throw new RowtideError("BACKFILL_NOT_POSSIBLE", `${label} ${why}, so it takes no backfill.`, {
      hint: "Refresh the stream, which copies it again.",
    });
  }
  const where = filter?.trim() ? parseCondition(filter, table) : undefined;
  const isKeylessMirror = stream.mirror && table.key.length === 0;
  if (isKeylessMirror && where) {
    throw new RowtideError("BACKFILL_NOT_POSSIBLE", `${label} has no key, so its mirror cannot take only some rows.`, {
      hint: "Leave the filter out.",
    });
  }
  const fill = { ...(job && { job }), ...(where && { where }) };
  if (isKeylessMirror && stream.state.live) stream.fallBehind();
  // An equal backfill that has not begun is not done twice.
  else changeFills(stream, (pending) => [...pending.filter((other) => !isDeepStrictEqual(other, fill)), fill]);
}

/** Asks for a backfill job's rows, once in all its attempts. A stream that the job has copied has them already. */
export function askForJobsBackfill(stream: Stream): void {
  const { job } = stream.context;
  const { fills, live, copiedBy, partial } = stream.state;
  // The rows that an outbox still holds have been sent.
  const mustBeNamed = !stream.logged || stream.settings.outbox;
  if (job.type !== "backfill" || !stream.chosen || (!job.only && mustBeNamed)) return;
  if (fills?.askedBy === job.id || (stream.logged && (!live || (copiedBy === job.id && !partial)))) return;
  const filter = job.filters?.find((filter) => tableId(filter) === tableId(stream.settings))?.filter;
  askForBackfill(stream, stream.state.table!, filter, job.id);
  stream.update({ fills: { pending: [], ...stream.state.fills, askedBy: job.id } });
}

/** Jobs run in line, so another job's backfill has failed or was cancelled. */
export function dropOtherJobsFills(stream: Stream): void {
  changeFills(stream, (pending) => pending.filter(({ job }) => job === undefined || job === stream.context.job.id));
}
