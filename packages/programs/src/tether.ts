import { type SpawnOptions, spawn } from "node:child_process";
import type { Writable } from "node:stream";

export interface TetherOptions extends Pick<SpawnOptions, "cwd" | "env" | "uid" | "gid"> {
  /** Sent to the program when this process dies, even of SIGKILL. */
  readonly orphanSignal: "INT" | "QUIT" | "TERM" | "KILL";
  /** An open descriptor that the program inherits as `INHERITED_DESCRIPTOR`. */
  readonly descriptor?: number;
  readonly onOutput?: (text: string) => void;
}

export interface TetheredProcess {
  readonly pid: number;
  /** Settles with the exit code, or null after a signal. */
  readonly exited: Promise<number | null>;
  isRunning(): boolean;
  /** The end of what the program has printed. */
  output(): string;
  /** Sends the signal and waits for the program to end. */
  stop(signal: NodeJS.Signals): Promise<void>;
}

export const INHERITED_DESCRIPTOR = 4;
const KEPT_OUTPUT = 100_000;

// A watcher reads descriptor 3 while the shell becomes the program. A line dismisses it; end of file means that
// this process has died. It is forked twice because PostgreSQL takes the death of any child for a crash.
const TETHER = `signal=$1; shift; ( (read -r _ <&3 || kill -s "$signal" $$) >/dev/null 2>&1 4<&- & ); exec "$@" 3<&-`;

/** Runs a program that cannot outlive this process, in its own session, where Ctrl-C does not reach it. */
export function spawnTethered(command: readonly string[], options: TetherOptions): TetheredProcess {
  const { orphanSignal, descriptor, onOutput, ...spawnOptions } = options;
  const child = spawn("/bin/sh", ["-c", TETHER, "tether", orphanSignal, ...command], {
    ...spawnOptions,
    detached: true,
    stdio: ["ignore", "pipe", "pipe", "pipe", descriptor ?? "ignore"],
  });
  let output = "";
  const record = (text: string): void => {
    output = (output + text).slice(-KEPT_OUTPUT);
    onOutput?.(text);
  };
  for (const stream of [child.stdout, child.stderr]) stream?.setEncoding("utf8").on("data", record);
  // The watcher may have been killed too, and then there is nobody to dismiss.
  const watcher = (child.stdio[3] as Writable).on("error", () => {});
  const exited = new Promise<number | null>((resolve, reject) => {
    child.once("error", reject).once("exit", (code) => {
      watcher.end("\n");
      // One more turn of the loop delivers the program's last words.
      setImmediate(resolve, code);
    });
  });
  return {
    pid: child.pid!,
    exited,
    isRunning: () => child.exitCode === null && child.signalCode === null,
    output: () => output,
    async stop(signal: NodeJS.Signals): Promise<void> {
      child.kill(signal);
      await exited;
    },
  };
}
