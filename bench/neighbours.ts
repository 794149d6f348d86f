import { setTimeout as sleep } from "node:timers/promises";
import { eventually, type TestDatabase } from "@rowtide/testkit";
import { streamingConnection } from "./rowtide.ts";
import type { Servers } from "./servers.ts";
import { median } from "./statistics.ts";
import type { Options } from "./throughput.ts";
import { GeneratedTable } from "./workloads.ts";

const ORDERS = new GeneratedTable("postgres", 1);

async function holds(db: TestDatabase, id: number): Promise<boolean> {
  return (await db.query("SELECT FROM orders WHERE id = $1", [id])).length > 0;
}

/** Measures how long a quiet connection's changes take while another, on the same worker, reads one huge transaction. */
export async function measureNeighbours({ upstream, downstream, rowtide }: Servers, { rows }: Options): Promise<void> {
  const connect = async (): Promise<{ source: TestDatabase; target: TestDatabase }> => {
    const [source, target] = [await upstream.createDatabase(), await downstream.createDatabase()];
    await ORDERS.create(source);
    const destination = { destinationType: "postgres", ...target.configuration };
    await streamingConnection(rowtide, { sourceType: "postgres", ...source.configuration }, destination);
    return { source, target };
  };
  const [quiet, hot] = [await connect(), await connect()];
  await hot.source.query(ORDERS.insert(2, rows));
  const delays: number[] = [];
  for (let id = 2; !(await holds(hot.target, rows)); id++) {
    const began = performance.now();
    await quiet.source.query(ORDERS.insert(id, id));
    await eventually(() => holds(quiet.target, id), { intervalMs: 2 });
    delays.push(performance.now() - began);
    await sleep(20);
  }
  const [p50, most] = [median(delays), Math.max(...delays)].map(Math.round);
  console.table([{ work: `one change beside ${rows} of another connection`, "p50 ms": p50, "longest ms": most }]);
}
