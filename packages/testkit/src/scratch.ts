import { randomInt } from "node:crypto";
import { once } from "node:events";
import { chmodSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const LOOPBACK = "127.0.0.1";

/** Below those that the system gives to other sockets, one of which could take the port before a server has started. */
const PORTS = [11_000, 32_768] as const;
const givenPorts = new Set<number>();

/** A loopback port on which nothing listens. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(...PORTS);
    if (givenPorts.has(port)) continue;
    givenPorts.add(port);
    const server = createServer().listen(port, LOOPBACK);
    try {
      await once(server, "listening");
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "EADDRINUSE") continue;
      throw error;
    }
    await once(server.close(), "close");
    return port;
  }
}

/** A new, empty folder. The test run removes it at its end. */
export function temporaryFolder(): string {
  return realpathSync(mkdtempSync(join(tmpdir(), "t-")));
}

/** Gathers all temporary files, also those of child processes, in a new folder. Gives the function that removes it. */
export function gatherTemporaryFiles(): () => void {
  const outer = tmpdir();
  const folder = mkdtempSync(join(outer, "rowtide-"));
  // Like /tmp itself: under root, some programs run as another account.
  chmodSync(folder, 0o1777);
  process.env.TMPDIR = folder;
  return () => {
    process.env.TMPDIR = outer;
    rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
  };
}
