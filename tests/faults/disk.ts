import { execFile } from "node:child_process";
import { statfsSync } from "node:fs";
import { promisify } from "node:util";
import { spawnTethered } from "@rowtide/programs";
import { eventually, temporaryFolder } from "@rowtide/testkit";

const run = promisify(execFile);
const ROOM = "size=2g";
const UNMOUNT_WHEN_ENDED = `trap 'kill $!; umount --lazy "$0"' TERM; sleep infinity & wait`;

/**
 * A folder whose disk can fill up. Where mounting is allowed it is a tmpfs that shrinks to what it holds. Elsewhere the
 * worker gets a limit on the size of its files, which fails its writes but not those of a database server.
 */
export async function openDisk() {
  const folder = temporaryFolder();
  const isMounted = await run("mount", ["-t", "tmpfs", "-o", ROOM, "tmpfs", folder]).then(
    () => true,
    () => false,
  );
  if (!isMounted) {
    const limit = (worker, bytes) => run("prlimit", [`--pid=${worker.pid}`, `--fsize=${bytes}:`]);
    const free = (worker) => limit(worker, "unlimited");
    return { folder, kind: "RLIMIT_FSIZE", fill: limit, free, close: async () => {} };
  }
  const keeper = spawnTethered(["sh", "-c", UNMOUNT_WHEN_ENDED, folder], { orphanSignal: "TERM" });
  const resize = (size) => run("mount", ["-o", `remount,${size}`, folder]);
  return {
    folder,
    kind: "tmpfs",
    // It cannot shrink below what it holds, and a write may come in between.
    fill: (_worker, spareBytes) =>
      eventually(() => {
        const { blocks, bfree, bsize } = statfsSync(folder);
        return resize(`size=${(blocks - bfree) * bsize + spareBytes}`);
      }),
    free: () => resize(ROOM),
    close: () => keeper.stop("SIGTERM"),
  };
}
