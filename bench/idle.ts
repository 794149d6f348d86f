import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Rowtide } from "@rowtide/testkit";
import { cpuSeconds } from "./cost.ts";
import { streamingConnection } from "./rowtide.ts";
import { type Servers, sourceServer } from "./servers.ts";
import type { Options } from "./throughput.ts";
import { GeneratedTable } from "./workloads.ts";

const CONNECTIONS = 50;
const [SETTLING_SECONDS, SECONDS] = [15, 30];

function proportionalKilobytes(pid: number): number {
  return Number(/^Pss:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))![1]);
}

/** Of all of Rowtide's processes, its private cluster among them. Pages that they share count once. */
async function atRest(rowtide: Rowtide, connections: string): Promise<object> {
  await sleep(SETTLING_SECONDS * 1000);
  const pidsNow = (): number[] => rowtide.processes().map(({ pid }) => pid);
  const before = new Map(pidsNow().map((pid) => [pid, cpuSeconds(pid)]));
  await sleep(SECONDS * 1000);
  const pids = pidsNow();
  const used = pids.reduce((sum, pid) => sum + cpuSeconds(pid) - (before.get(pid) ?? 0), 0);
  const kilobytes = pids.reduce((sum, pid) => sum + proportionalKilobytes(pid), 0);
  return { connections, MB: Math.round(kilobytes / 1024), "% of one core": ((100 * used) / SECONDS).toFixed(1) };
}

/** Measures what continuous connections cost while nothing changes. It needs Linux. */
export async function measureIdleness(servers: Servers, { sources }: Options): Promise<void> {
  const { downstream, rowtide } = servers;
  const figures = [await atRest(rowtide, "none")];
  for (const destinationType of ["postgres", "duckdb"]) {
    const ids: string[] = [];
    for (let index = 0; index < CONNECTIONS; index++) {
      const sourceType = sources[index % sources.length]!;
      const source = await sourceServer(servers, sourceType).createDatabase();
      await new GeneratedTable(sourceType, 100).create(source);
      const place =
        destinationType === "postgres"
          ? (await downstream.createDatabase()).configuration
          : { destination_path: `idle-${index}.duckdb` };
      ids.push(
        await streamingConnection(rowtide, { sourceType, ...source.configuration }, { destinationType, ...place }),
      );
    }
    figures.push(await atRest(rowtide, `${CONNECTIONS} into ${destinationType}`));
    for (const id of ids) await rowtide.api("DELETE", `/connections/${id}`);
  }
  console.table(figures);
}
