import { open } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { errorCode, type RunContext } from "@rowtide/core";
import { flockSync } from "fs-ext-extra-prebuilt";

const POLL_MS = 25;
export const LONGEST_POLL_MS = 4 * POLL_MS;
/** A shorter wait is the ordinary turn-taking of two syncs, and not worth a log line. */
const QUIET_WAIT_MS = 1000;

export interface FileLock {
  release(): Promise<void>;
}

/** Repeats `attempt` until it returns null instead of a reason to wait, and logs each reason once. */
export async function waitUntilFree(attempt: () => Promise<string | null>, context: RunContext): Promise<void> {
  const started = Date.now();
  let logged: string | null = null;
  for (let reason = await attempt(); reason !== null; reason = await attempt()) {
    context.log.waitsForLock?.(reason, started);
    const lasting = Date.now() - started >= QUIET_WAIT_MS;
    if (lasting && reason !== logged) {
      context.log.warn(reason);
      logged = reason;
    }
    await sleep(lasting ? LONGEST_POLL_MS : POLL_MS, undefined, { signal: context.signal });
  }
}

/** Takes the operating system's lock on a side file. It is never stolen, and ends with its holder's process. */
export async function lockFile(path: string, waitingFor: string, context: RunContext): Promise<FileLock> {
  const file = await open(path, "a");
  try {
    await waitUntilFree(async () => {
      try {
        flockSync(file.fd, "exnb");
        return null;
      } catch (error) {
        if (errorCode(error) === "EAGAIN" || errorCode(error) === "EWOULDBLOCK") return `Waiting for ${waitingFor}.`;
        throw error;
      }
    }, context);
  } catch (error) {
    await file.close();
    throw error;
  }
  return { release: () => file.close() };
}
