import { setTimeout as sleep } from "node:timers/promises";
import { type RowtideError, toRowtideError } from "@rowtide/core";
import type { SinkContext } from "./sink.ts";

/** With the pauses below, about half a minute. After that the job's own retries take over. */
const TRIES = 10;
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 8000;

/** Counts the failures of one delivery, and pauses between its tries. */
export class Retries {
  private readonly context: SinkContext;
  private failures = 0;

  constructor(context: SinkContext) {
    this.context = context;
  }

  /** Resolves when it is time to try again. Throws the fault if that cannot help, or has been done enough. */
  async after(error: unknown, askedMs = 0): Promise<void> {
    const { signal, log, confirmTurn } = this.context;
    signal.throwIfAborted();
    const fault: RowtideError = toRowtideError(error);
    if (!fault.retryable) throw fault;
    const isLast = ++this.failures === TRIES;
    // A pause that was asked for is also owed before the job's next attempt.
    const pause = Math.max(isLast ? 0 : Math.min(FIRST_PAUSE_MS * 2 ** (this.failures - 1), LONGEST_PAUSE_MS), askedMs);
    if (pause >= 1000) log.warn(`${fault.message} Trying again in ${Math.round(pause / 1000)} s.`);
    await sleep(pause, undefined, { signal });
    if (isLast) throw fault;
    await confirmTurn();
  }
}
