import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { errorCode } from "@rowtide/core";

export interface ProcessInfo {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
  readonly command: string;
}

function liveProcesses(): ProcessInfo[] {
  const table = execFileSync("ps", ["-A", "-ww", "-o", "pid=,ppid=,pgid=,stat=,command="], { encoding: "utf8" });
  return [...table.matchAll(/^ *(\d+) +(\d+) +(\d+) +[^Z ]\S* +(.*)$/gm)].map(([, pid, parent, group, command]) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
    command: command!,
  }));
}

/** The process, its descendants and the members of the process groups that they lead, parents first. */
export function processTree(root: number): ProcessInfo[] {
  const all = liveProcesses();
  const tree = new Set(all.filter(({ pid }) => pid === root));
  for (const { pid } of tree) for (const other of all) if (other.parent === pid || other.group === pid) tree.add(other);
  return [...tree];
}

/** Those of the processes that still run. */
export function survivors(processes: readonly ProcessInfo[]): ProcessInfo[] {
  return liveProcesses().filter((live) => processes.some(({ pid, group }) => pid === live.pid && group === live.group));
}

/** Sends SIGKILL to those that have not ended by themselves. */
export function killAll(processes: readonly ProcessInfo[]): void {
  for (const { pid } of processes) {
    try {
      process.kill(pid, "SIGKILL");
    } catch (error) {
      if (errorCode(error) !== "ESRCH") throw error;
    }
  }
}

/** In MB. Linux keeps a process's highest resident size, and starts again from the present one when told to. */
export async function peakDuring(pid: number, work: () => Promise<unknown>): Promise<number> {
  writeFileSync(`/proc/${pid}/clear_refs`, "5");
  await work();
  return Math.round(Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]) / 1024);
}
