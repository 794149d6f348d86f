import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";

const GRACE_SECONDS = 2;
/** All that a connector gets of Rowtide's environment. */
const PASSED_ON = ["PATH", "HOME", "LANG", "LC_ALL", "TZ"];

// A watcher reads descriptor 3, which ends when this process dies, even of SIGKILL. It then ends the whole group, before
// a destination can act on the end of its input if possible, and removes the files. TERM comes first because `docker run`
// can pass only that on to its container.
const TETHER = `folder=$1; shift
( (trap '' TERM; read -r _ <&3; kill -s TERM 0; rm -rf "$folder"; sleep ${GRACE_SECONDS}; kill -s KILL 0) </dev/null >/dev/null 2>&1 & )
exec "$@" 3<&-`;

export interface Exit {
  readonly code: number | null;
  readonly signal: NodeJS.Signals | null;
}

export interface ConnectorProcess extends Pick<ChildProcessWithoutNullStreams, "stdin" | "stdout" | "stderr"> {
  readonly exited: Promise<Exit>;
  /** Ends it with all that it has started, and removes its files. */
  stop(): Promise<void>;
}

/** Runs `<path> <command> --<name> <file> …` in a private folder that holds those files. */
export async function startProcess(
  path: string,
  command: string,
  files: Readonly<Record<string, string>>,
): Promise<ConnectorProcess> {
  // Without links, as in the `$PWD` that a script mounts into its container.
  const folder = await mkdtemp(join(await realpath(tmpdir()), "rowtide-connector-"));
  const removeFolder = (): Promise<void> => rm(folder, { recursive: true, force: true, maxRetries: 3 });
  const fileOf = (name: string): string => join(folder, `${name}.json`);
  try {
    for (const [name, text] of Object.entries(files)) await writeFile(fileOf(name), text, { mode: 0o600 });
    const options = Object.keys(files).flatMap((name) => [`--${name}`, fileOf(name)]);
    const child = spawn("/bin/sh", ["-c", TETHER, "connector", folder, path, command, ...options], {
      cwd: folder,
      env: { ...Object.fromEntries(PASSED_ON.map((name) => [name, process.env[name]])), TMPDIR: folder },
      detached: true,
      stdio: ["pipe", "pipe", "pipe", "pipe"],
    });
    const exited = new Promise<Exit>((resolve) => child.once("exit", (code, signal) => resolve({ code, signal })));
    await new Promise((resolve, reject) => child.once("spawn", resolve).once("error", reject));
    // A connector that stops reading is judged by how it exits.
    for (const input of [child.stdin, child.stdio[3] as Writable]) input.on("error", () => {});
    const end = async (): Promise<void> => {
      signalGroup(child.pid!, "SIGTERM");
      await Promise.race([exited, sleep(GRACE_SECONDS * 1000, null, { ref: false })]);
      // Before the watcher is killed with the rest.
      await removeFolder().catch(() => {});
      signalGroup(child.pid!, "SIGKILL");
      await exited;
      for (const stream of child.stdio) stream?.destroy();
      await removeFolder();
    };
    let stopping: Promise<void> | undefined;
    return { stdin: child.stdin, stdout: child.stdout, stderr: child.stderr, exited, stop: () => (stopping ??= end()) };
  } catch (error) {
    await removeFolder();
    throw error;
  }
}

function signalGroup(id: number, signal: NodeJS.Signals): void {
  try {
    process.kill(-id, signal);
  } catch {
    // None of it is left.
  }
}
