import { type Contestant, nativeReplica, nativeSubscription } from "./baselines.ts";
import { DESTINATIONS, rowtideConnection } from "./rowtide.ts";
import type { Servers } from "./servers.ts";
import { median } from "./statistics.ts";
import { changeOrders, createOrders, type SourceType, SUMMARY } from "./workloads.ts";

export interface Options {
  readonly rows: number;
  readonly runs: number;
  readonly sources: readonly SourceType[];
}

/** Times first copies and backlogs beside the databases' own replication. */
export async function measureThroughput(
  { upstream, downstream, mariadb, replica, rowtide }: Servers,
  { rows, runs, sources }: Options,
): Promise<void> {
  const changes = Math.floor(rows * 0.0015) * 300;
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
      type === "postgres"
        ? await nativeSubscription(source, await downstream.createDatabase())
        : await nativeReplica(source, replica),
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

  for (let round = 0; round < runs; round++) for (const type of sources) await run(type);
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
}
