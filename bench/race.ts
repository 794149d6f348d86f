import type { TestDatabase } from "@rowtide/testkit";
import { checksum } from "./checksum.ts";
import { type Cost, measure, type OwnCost } from "./cost.ts";
import { fromAfar } from "./delay.ts";
import { shell } from "./programs.ts";
import { checkpoint, type Servers, sourceServer } from "./servers.ts";
import { median } from "./statistics.ts";
import type { Table, Workload } from "./workloads.ts";

export type Step = "copy" | "backlog" | "nothing to do";
type Work = () => Promise<OwnCost | undefined>;

/** A table of the source whose one row is written after the backlog, for baselines that do not say when they are done. */
export const END_MARK = "end_mark";

/** What a contestant is given. */
export interface Course {
  readonly servers: Servers;
  readonly workload: Workload;
  readonly source: TestDatabase;
  /** The source's checksum as it is now. */
  expected(tables?: readonly Table[]): Promise<string>;
}

/** One way to keep a copy. Each step starts from rest and ends when the copy is whole. */
export interface Contestant {
  readonly steps: Partial<Record<Step, Work>>;
  /** Untimed, before the backlog is written. */
  pause?(): Promise<void>;
  /** What it holds, and what it should. */
  result(): Promise<[actual: unknown, expected: unknown]>;
  close(): Promise<void>;
}

export interface Entry {
  readonly name: string;
  /** By step, the name of its baseline. */
  readonly against?: Partial<Record<Step, string>>;
  enter(course: Course): Promise<Contestant>;
}

interface Runner {
  readonly entry: Entry;
  readonly contestant: Contestant;
}

async function layOut(servers: Servers, workload: Workload): Promise<Course & { forget(): void }> {
  const db = await sourceServer(servers, workload.source).createDatabase();
  await workload.create(db);
  await db.query(`CREATE TABLE ${END_MARK} (id int PRIMARY KEY)`);
  const known = new Map<readonly Table[], string>();
  return {
    servers,
    workload,
    source: workload.distant === "source" ? await fromAfar(db) : db,
    async expected(tables = workload.tables) {
      if (!known.has(tables)) known.set(tables, await checksum(db.query, workload.source, tables));
      return known.get(tables)!;
    },
    forget: () => known.clear(),
  };
}

/** Lets every entry copy the workload `runs` times, writes one backlog, and lets each copy catch up. */
export async function race(
  servers: Servers,
  workload: Workload,
  entries: readonly Entry[],
  runs: number,
): Promise<void> {
  const course = await layOut(servers, workload);
  const costs = new Map<string, Cost[]>();

  async function time({ entry, contestant }: Runner, step: Step): Promise<void> {
    const work = contestant.steps[step];
    if (!work) return;
    await checkpoint(servers);
    await shell("sync");
    const id = `${step} ${entry.name}`;
    costs.set(id, [...(costs.get(id) ?? []), await measure(work)]);
  }

  async function finish({ entry, contestant }: Runner): Promise<void> {
    const [actual, expected] = await contestant.result();
    if (actual !== expected) throw new Error(`${entry.name} holds ${actual}, but should hold ${expected}.`);
    await contestant.close();
  }

  const following: Runner[] = [];
  for (let run = 0; run < runs; run++) {
    for (const entry of entries) {
      const runner = { entry, contestant: await entry.enter(course) };
      await time(runner, "copy");
      if (runner.contestant.steps.backlog) following.push(runner);
      await (runner.contestant.steps.backlog ? runner.contestant.pause?.() : finish(runner));
    }
  }
  await workload.change(course.source);
  await course.source.query(`INSERT INTO ${END_MARK} VALUES (1)`);
  course.forget();
  for (const runner of following) {
    await time(runner, "backlog");
    await time(runner, "nothing to do");
    await finish(runner);
  }
  await sourceServer(servers, workload.source).dropDatabase(course.source.name);
  report(workload, entries, costs);
}

function report(workload: Workload, entries: readonly Entry[], costs: ReadonlyMap<string, readonly Cost[]>): void {
  const rows = (["copy", "backlog", "nothing to do"] as const).flatMap((step) =>
    entries.flatMap(({ name, against }) => {
      const [runs, baseline] = [costs.get(`${step} ${name}`), costs.get(`${step} ${against?.[step]}`)];
      if (!runs) return [];
      const middle = (pick: (cost: Cost, run: number) => number, digits: number): number =>
        Number(median(runs.map(pick)).toFixed(digits));
      return {
        step,
        by: name,
        seconds: middle(({ seconds }) => seconds, 2),
        ...(baseline && {
          speed: middle(({ seconds }, run) => baseline[run]!.seconds / seconds, 2),
          against: against![step],
        }),
        "all CPU s": middle(({ cpu }) => cpu, 1),
        "stolen s": middle(({ stolen }) => stolen, 1),
        ...(runs[0]!.own && {
          "own CPU s": middle(({ own }) => own!.cpu, 1),
          "peak MB": Math.round(Math.max(...runs.map(({ own }) => own!.peakMb))),
        }),
      };
    }),
  );
  console.log(`\n${workload.source}, ${workload.name}; a backlog of ${workload.changes.toLocaleString("en")} changes`);
  console.table(rows, ["step", "by", "seconds", "speed", "against", "all CPU s", "stolen s", "own CPU s", "peak MB"]);
}
