import { toRowtideError } from "@rowtide/core";

export const STOP_DEADLINE_MS = 30_000;

export interface Lifetime {
  /** Aborted when the command is asked to stop, fails or is done. */
  readonly signal: AbortSignal;
  /** Registers a step of stopping. The last one registered runs first. */
  defer(step: () => unknown): void;
  untilStopped(): Promise<void>;
}

export function report(thrown: unknown): void {
  const error = toRowtideError(thrown);
  const hint = error.code === "INTERNAL" && thrown instanceof Error ? thrown.stack : error.hint;
  console.error(`\n${error.code}  ${error.message}\n${hint}`);
}

/** A lifetime that its maker ends. */
export class Stopper implements Lifetime {
  readonly signal: AbortSignal;
  private readonly stopping = new AbortController();
  private readonly stopped: Promise<void>;
  private readonly steps: (() => unknown)[] = [];

  constructor(outer?: AbortSignal) {
    this.signal = this.stopping.signal;
    this.stopped = new Promise((resolve) => this.signal.addEventListener("abort", () => resolve()));
    outer?.addEventListener("abort", () => this.abort());
  }

  defer(step: () => unknown): void {
    this.steps.push(step);
  }

  untilStopped(): Promise<void> {
    return this.stopped;
  }

  abort(): void {
    this.stopping.abort();
  }

  /** Takes every step of stopping, also after one has failed. */
  async stop(onFault: (error: unknown) => void = report): Promise<void> {
    this.abort();
    while (this.steps.length > 0) await Promise.resolve().then(this.steps.pop()).catch(onFault);
  }
}

/** Runs a command, undoes what it started however it ends, and exits. */
export async function runCommand(command: (lifetime: Lifetime) => Promise<void>): Promise<never> {
  const stopping = new Stopper();
  const fail = (error: unknown): void => {
    report(error);
    process.exitCode = 1;
  };
  // A repeat must not be taken for impatience: Ctrl-C arrives twice, from the terminal and again from npm.
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => stopping.abort());

  const work = command(stopping);
  // A step that cannot be aborted, such as connecting to a silent server, must not hold up a stop.
  await Promise.race([work.catch((error: unknown) => stopping.signal.aborted || fail(error)), stopping.untilStopped()]);

  setTimeout(() => {
    console.error("Rowtide did not stop in time, and is ending by force. Nothing committed is lost.");
    process.exit(1);
  }, STOP_DEADLINE_MS);
  await stopping.stop(fail);
  process.exit();
}
