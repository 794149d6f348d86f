import { randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { createConnection, queryDuckdb, type Row, type TestDatabase } from "@rowtide/testkit";
import { type Cost, measure } from "./cost.ts";
import { checkpoint, type Servers, sourceServer } from "./servers.ts";
import { shapes } from "./shapes.ts";
import { median } from "./statistics.ts";
import type { Options } from "./throughput.ts";
import { timedJob } from "./timed-job.ts";
import { generated, type Workload } from "./workloads.ts";

const DESTINATIONS = ["postgres", "duckdb", "mysql"] as const;
/** Every 50,000th row, scattered over the whole table. */
const DAMAGED = "customer_id = 1";
const STEPS = [
  { name: "first copy", jobType: "sync" },
  { name: "verify", jobType: "verify" },
  { name: "verify, damaged", jobType: "verify", damages: true },
  { name: "repair", jobType: "repair" },
  { name: "verify, repaired", jobType: "verify" },
];

interface Mirror {
  readonly configuration: Row;
  query(sql: string): Promise<Row[]>;
  close(): Promise<void>;
}

async function newMirror(servers: Servers, type: (typeof DESTINATIONS)[number]): Promise<Mirror> {
  if (type === "duckdb") {
    const name = randomUUID();
    const path = join(servers.rowtide.localRoot, name);
    const query: Mirror["query"] = (sql) => queryDuckdb(path, sql, "READ_WRITE");
    return { configuration: { destination_path: name }, query, close: () => rm(path) };
  }
  const server = type === "postgres" ? servers.downstream : servers.replica;
  const { name, configuration, query } = await server.createDatabase();
  return { configuration, query, close: () => server.dropDatabase(name) };
}

/** The cost of each step. A job that does not count just the damage is an error. */
async function runSteps(
  servers: Servers,
  workload: Workload,
  db: TestDatabase,
  type: (typeof DESTINATIONS)[number],
): Promise<Cost[]> {
  const { rowtide } = servers;
  const mirror = await newMirror(servers, type);
  const connectionId = await createConnection(
    rowtide,
    { sourceType: workload.source, ...db.configuration },
    { destinationType: type, ...mirror.configuration },
  );
  const costs: Cost[] = [];
  let damaged = 0;
  for (const { jobType, damages } of STEPS) {
    if (damages) {
      await mirror.query(`UPDATE orders SET quantity = -1 WHERE ${DAMAGED}`);
      damaged = Number((await db.query(`SELECT count(*) AS n FROM orders WHERE ${DAMAGED}`))[0]!.n);
    }
    await checkpoint(servers);
    costs.push(
      await measure(async () => {
        const { job, ...cost } = await timedJob(rowtide, connectionId, jobType);
        const { missing = 0, extra = 0, different = 0 } = job.verification ?? {};
        if (missing + extra > 0 || different !== damaged)
          throw new Error(`${JSON.stringify(job)} is not ${damaged} rows.`);
        return cost;
      }),
    );
    if (jobType === "repair") damaged = 0;
  }
  await rowtide.api("DELETE", `/connections/${connectionId}`);
  await mirror.close();
  return costs;
}

/** Verifying and repairing, each beside the first copy of the same table. Two sizes show whether memory is flat. */
export async function measureVerification(servers: Servers, options: Options): Promise<void> {
  const workloads = options.sources.flatMap((source) => [
    ...[options.rows / 10, options.rows].map((rows) => generated(`${rows.toLocaleString("en")} orders`, source, rows)),
    ...shapes(source, options.rows / 4).filter(({ name }) => name === "UUID key"),
  ]);
  for (const workload of workloads.filter(({ name }) => options.workloads.test(name))) {
    const server = sourceServer(servers, workload.source);
    const db = await server.createDatabase();
    await workload.create(db);
    const rows: Row[] = [];
    for (const to of DESTINATIONS.filter((type) => options.entries.test(type))) {
      const runs: Cost[][] = [];
      while (runs.length < options.runs) runs.push(await runSteps(servers, workload, db, to));
      const middle = (pick: (costs: Cost[]) => number): number => Number(median(runs.map(pick)).toFixed(2));
      for (const [place, { name: step }] of STEPS.entries()) {
        rows.push({
          ...{ to, step, seconds: middle((costs) => costs[place]!.seconds) },
          speed: middle((costs) => costs[0]!.seconds / costs[place]!.seconds),
          "all CPU s": middle((costs) => costs[place]!.cpu),
          "own CPU s": middle((costs) => costs[place]!.own!.cpu),
          "peak MB": Math.round(Math.max(...runs.map((costs) => costs[place]!.own!.peakMb))),
        });
      }
    }
    await server.dropDatabase(db.name);
    console.log(`\n${workload.source}, ${workload.name}; speed is against the first copy`);
    console.table(rows);
  }
}
