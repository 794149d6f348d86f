import { blame, displayName, RowtideError, tableId } from "@rowtide/core";
import { BEHIND, type Fault } from "../checkpoint.ts";
import type { Stream } from "./stream.ts";

/** Does work for one stream. A fault in it is that stream's, unless the destination has named another table. */
export async function blamingStream<Result>(stream: Stream, work: () => Result | Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    throw blame(error, "destination", [stream.state.target]);
  }
}

/** Those of the streams that a fault lies with. Null when it lies with no table in particular. */
export function culpritsOf(error: unknown, streams: readonly Stream[]): Stream[] | null {
  if (!(error instanceof RowtideError) || !error.culprits) return null;
  const { side, tables } = error.culprits;
  const blamed = new Set(tables.map(tableId));
  return streams.filter(({ settings, state }) =>
    (side === "source" ? [settings, state.table ?? settings] : [state.target]).some((name) =>
      blamed.has(tableId(name)),
    ),
  );
}

/** The mirrors that a job has given up on, so that its other streams can go on. */
export class Parking {
  private readonly faults = new Map<string, Fault>();

  /** Parks the stream if this job has found it at fault, or lets it go if the job is to try it again. */
  place(stream: Stream): void {
    const { job } = stream.context;
    const fault = this.faults.get(tableId(stream.settings));
    const resumes = stream.chosen && (job.resumesParked || job.type === "refresh" || job.type === "clear");
    if (fault) stream.update({ ...BEHIND, parked: fault });
    else if (stream.state.parked && resumes) stream.update({ parked: undefined });
  }

  /** Whether another try, without the mirrors that this fault lies with, can get the other streams further. */
  absorbs(error: unknown, streams: readonly Stream[]): boolean {
    if (!(error instanceof RowtideError) || error.retryable) return false;
    // A parked stream loses its place, and such a log may not reach back to its start.
    if (streams[0]?.context.job.source.replaysLog) return false;
    const running = streams.filter(({ state }) => !state.parked);
    const culprits = culpritsOf(error, running) ?? [];
    // The same words about another stream show that the fault is not one table's.
    const repeats = [...this.faults.values()].some(({ message }) => message === error.message);
    const leavesOthers = culprits.length > 0 && culprits.length < running.length;
    // A new copy makes up for all that a mirror misses, and for all that a stream misses before its first, if it takes one.
    const canCatchUp = ({ mirror, state, settings }: Stream): boolean =>
      state.mode === null ? settings.initialCopy !== false : mirror && state.mode === settings.syncMode;
    if (repeats || !leavesOthers || !culprits.every(canCatchUp)) return false;
    const { code, message, hint } = error;
    for (const { settings } of culprits) this.faults.set(tableId(settings), { code, message, hint });
    return true;
  }
}

/** A sync that leaves a stream behind has not succeeded. */
export function parkedError(parked: readonly Stream[]): RowtideError {
  const { code, message, hint } = parked[0]!.state.parked!;
  const [first, more] = [displayName(parked[0]!.settings), parked.length - 1];
  const subject = more > 0 ? `${first} and ${more} more are` : `${first} is`;
  return new RowtideError(code, `${subject} parked, and the other streams are up to date. ${message}`, {
    hint: `${hint} Then resume the stream, which copies it again.`,
  });
}
