import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { ensureInstalled, ensurePostgres, findProgram } from "@rowtide/programs";

/** Only the benchmark's own paths, addresses and names are put into these commands. */
export async function shell(command: string): Promise<string> {
  return (await promisify(execFile)("bash", ["-o", "pipefail", "-c", command], { maxBuffer: 2 ** 26 })).stdout;
}

export async function postgresProgram(name: string): Promise<string> {
  return join((await ensurePostgres()).bin, name);
}

export function pgloader(): Promise<string> {
  return ensureInstalled({ title: "pgloader", apt: "pgloader", find: () => findProgram("pgloader") });
}

export async function ensureWal2json(): Promise<void> {
  const { bin, major } = await ensurePostgres();
  const find = (): string | undefined => [join(bin, "../lib/wal2json.so")].find(existsSync);
  await ensureInstalled({ title: "wal2json", apt: `postgresql-${major}-wal2json`, find });
}
