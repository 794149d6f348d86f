import { setTimeout as sleep } from "node:timers/promises";
import type { TetheredProcess } from "@rowtide/programs";

export interface Patience {
  readonly timeoutMs?: number;
  readonly intervalMs?: number;
}

/** Calls `probe` until it neither throws nor returns `false`, and gives what it returned. */
export async function eventually<T>(probe: () => T | Promise<T>, patience: Patience = {}): Promise<Exclude<T, false>> {
  const deadline = Date.now() + (patience.timeoutMs ?? 60_000);
  for (;;) {
    try {
      const result = await probe();
      if (result !== false) return result as Exclude<T, false>;
      throw new Error(`Still false: ${probe}`);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(patience.intervalMs ?? 25);
  }
}

/** Waits until `probe` passes, but fails at once, with the server's own words, if the server ends first. */
export async function untilServing(server: TetheredProcess, probe: () => unknown): Promise<void> {
  await eventually(() => !server.isRunning() || probe());
  if (server.isRunning()) return;
  throw new Error(`The server ended with code ${await server.exited}:\n${server.output()}`);
}
