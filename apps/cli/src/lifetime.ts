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

/** Runs a command, undoes what it started however it ends, and exits. */
export async function runCommand(command: (lifetime: Lifetime) => Promise<void>): Promise<never> {
  const stopping = new AbortController();
  const stopped = new Promise<void>((resolve) => stopping.signal.addEventListener("abort", () => resolve()));
  const steps: (() => unknown)[] = [];
  const fail = (error: unknown): void => {
    report(error);
    process.exitCode = 1;
  };
  // A repeat must not be taken for impatience: Ctrl-C arrives twice, from the terminal and again from npm.
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => stopping.abort());

  const work = command({ signal: stopping.signal, defer: (step) => steps.push(step), untilStopped: () => stopped });
  // A step that cannot be aborted, such as connecting to a silent server, must not hold up a stop.
  await Promise.race([work.catch((error: unknown) => stopping.signal.aborted || fail(error)), stopped]);
  stopping.abort();

  setTimeout(() => {
    console.error("Rowtide did not stop in time, and is ending by force. Nothing committed is lost.");
    process.exit(1);
  }, STOP_DEADLINE_MS);
  while (steps.length > 0) await Promise.resolve().then(steps.pop()).catch(fail);
  process.exit();
}
