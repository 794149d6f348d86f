import { setTimeout as sleep } from "node:timers/promises";
import { type Commit, nowInMicroseconds, type Position, type SourceSession } from "@rowtide/core";
import type { Checkpoint } from "../checkpoint.ts";
import type { Lag } from "../job.ts";

const REPORT_MS = 1000;
/** The source of an idle connection is asked only at every tenth report. */
const IDLE_REPORTS = 10;
/** Other tables' changes, which it passes over, do not make it busy. */
const IDLE_BYTES = 1024 * 1024;

/** Changes that are read and not yet committed. */
interface Pending {
  readonly oldest: Commit;
  /** The boundary before them. */
  readonly after: Position;
}

function ageOf({ time }: Commit): number {
  // MariaDB logs whole seconds, and so up to one too early.
  const latest = time % 1e6 === 0 ? time + 1e6 : time;
  return Math.max(nowInMicroseconds() - latest, 0) / 1e6;
}

/** Measures how far the destination is behind the source. */
export class LagMeter {
  private readonly checkpoint: Checkpoint;
  private written: Pending | null = null;
  private committing: Pending | null = null;
  /** The longest that a change has taken, of those committed since the last report. */
  private slowest: number | null = null;

  constructor(checkpoint: Checkpoint) {
    this.checkpoint = checkpoint;
  }

  read(commit: Commit): void {
    this.written ??= { oldest: commit, after: this.checkpoint.position! };
  }

  /** Returns the call that counts the changes read so far as committed. */
  beginCommit(): () => void {
    const { written } = this;
    [this.committing, this.written] = [written, null];
    return () => {
      if (written) this.slowest = Math.max(this.slowest ?? 0, ageOf(written.oldest));
      this.committing = null;
    };
  }

  /** Reports until the signal aborts. It stops at a fault, which the sync meets as well. */
  async report(source: SourceSession, onLag: (lag: Lag) => void, signal: AbortSignal): Promise<never> {
    let last = null as Lag | null;
    for (let count = 0; ; count++) {
      await sleep(REPORT_MS, null, { signal });
      const pending = this.committing ?? this.written;
      const position = pending?.after ?? this.checkpoint.position;
      const isIdle = !pending && this.slowest === null && last?.seconds === 0 && last.bytes < IDLE_BYTES;
      if (!position || (isIdle && count % IDLE_REPORTS !== 0)) continue;
      const seconds = Math.max(this.slowest ?? 0, pending ? ageOf(pending.oldest) : 0);
      this.slowest = null;
      const bytes = await source.bytesAfter(position);
      signal.throwIfAborted();
      if (seconds !== last?.seconds || bytes !== last.bytes) onLag({ seconds, bytes });
      last = { seconds, bytes };
    }
  }
}
