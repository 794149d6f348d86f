import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { startMariadb, startPostgres, startRowtide } from "@rowtide/testkit";
import { type Contestant, nativeReplica, nativeSubscription } from "./baselines.ts";
import { DESTINATIONS, rowtideConnection } from "./rowtide.ts";
import { changeOrders, createOrders, type SourceType, SUMMARY } from "./workloads.ts";

const { values: options } = parseArgs({
  options: {
    rows: { type: "string", default: "2000000" },
    runs: { type: "string", default: "3" },
    source: { type: "string", multiple: true, default: ["postgres", "mysql"] },
  },
});
const rows = Number(options.rows);
const changes = Math.floor(rows * 0.0015) * 300;

const scratch = mkdtempSync(join(tmpdir(), "rowtide-bench-"));
// Under root, PostgreSQL runs as another account.
chmodSync(scratch, 0o1777);
process.env.TMPDIR = scratch;
const durable = { settings: { fsync: "on", max_wal_size: "4GB", wal_retrieve_retry_interval: "10ms" } };
const [upstream, downstream, mariadb, replica, rowtide] = await Promise.all([
  startPostgres(durable),
  startPostgres(durable),
  startMariadb(),
  startMariadb({ settings: { server_id: 2, skip_log_bin: "" } }),
  startRowtide(),
]);

/** Seconds of each run, by work and then by contestant. The first contestant is the baseline. */
const results = new Map<string, Map<string, number[]>>();

async function race(
  work: string,
  contestants: readonly Contestant[],
  step: "copy" | "catchUp",
  expected: string,
): Promise<void> {
  const times = results.get(work) ?? new Map<string, number[]>();
  results.set(work, times);
  for (const contestant of contestants) {
    // So that no one pays for the writes of the one before.
    await Promise.all([upstream.query("CHECKPOINT"), downstream.query("CHECKPOINT")]);
    const started = performance.now();
    await contestant[step]();
    times.set(contestant.name, [...(times.get(contestant.name) ?? []), (performance.now() - started) / 1000]);
    const summary = await contestant.summary();
    if (summary !== expected) throw new Error(`${contestant.name} holds ${summary}, but the source ${expected}`);
  }
}

async function run(type: SourceType): Promise<void> {
  const source = await (type === "postgres" ? upstream : mariadb).createDatabase();
  const summary = async (): Promise<string> => (await source.query(SUMMARY))[0]!.summary;
  await createOrders(source, type, rows);
  const contestants = [
    type === "postgres" ? await nativeSubscription(source, downstream) : await nativeReplica(source, replica),
  ];
  for (const destination of DESTINATIONS)
    contestants.push(await rowtideConnection(rowtide, type, source, destination, downstream));

  await race(`${type}: first copy of ${rows} rows`, contestants, "copy", await summary());
  for (const contestant of contestants) await contestant.pause();
  await changeOrders(source, type, rows, changes);
  await race(`${type}: backlog of ${changes} changes`, contestants, "catchUp", await summary());
  for (const contestant of contestants.slice(1)) await contestant.catchUp();
  await race(`${type}: nothing to do`, contestants.slice(1), "catchUp", await summary());
  for (const contestant of contestants) await contestant.close();
}

function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)]!;
}

try {
  for (let round = 0; round < Number(options.runs); round++)
    for (const type of options.source) await run(type as SourceType);
  console.table(
    [...results].flatMap(([work, times]) => {
      const baseline = [...times].find(([name]) => !name.startsWith("Rowtide"))?.[1];
      return [...times].map(([by, seconds]) => ({
        work,
        by,
        seconds: median(seconds).toFixed(2),
        speed: baseline ? `${median(seconds.map((time, round) => baseline[round]! / time)).toFixed(2)}x` : "",
      }));
    }),
  );
} finally {
  await Promise.all([rowtide, upstream, downstream, mariadb, replica].map((server) => server.stop()));
  rmSync(scratch, { recursive: true, force: true });
}
