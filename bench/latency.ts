import { setTimeout as sleep } from "node:timers/promises";
import { eventually, type TestDatabase } from "@rowtide/testkit";
import { Subscription } from "./baselines.ts";
import { checksum } from "./checksum.ts";
import { streamingConnection } from "./rowtide.ts";
import { checkpoint, type Servers, sourceServer } from "./servers.ts";
import { median, percentile } from "./statistics.ts";
import type { Options } from "./throughput.ts";
import { GeneratedTable, type SourceType } from "./workloads.ts";

const ROWS = 200_000;
const CHANGES_PER_SECOND = 5000;
export const ROWS_PER_TRANSACTION = 10;
const [WARM_UP_SECONDS, SECONDS] = [3, 15];

/** Starts following the source, and gives the call that stops it. */
type Follower = (type: SourceType, source: TestDatabase, target: TestDatabase) => Promise<() => Promise<unknown>>;

export interface Figures {
  readonly p50: number;
  readonly p99: number;
  readonly rate: number;
}

/** Changes to a table at a steady rate, and how the destination shows that they have arrived. */
export interface Load {
  readonly source: TestDatabase;
  readonly table: GeneratedTable;
  readonly changesPerSecond: number;
  /** How many rounds of changes the table has had. */
  readonly firstRound: number;
  highestId(): Promise<number>;
}

/** From just before each insert is sent to the first answer of the destination that has its rows. */
export async function delaysUnder({ source, table, changesPerSecond, firstRound, highestId }: Load): Promise<Figures> {
  const roundMs = (3 * ROWS_PER_TRANSACTION * 1000) / changesPerSecond;
  const rounds = ((WARM_UP_SECONDS + SECONDS) * 1000) / roundMs;
  const sentAt: number[] = [];
  const delays: number[] = [];
  const write = async (): Promise<number> => {
    const began = performance.now();
    for (let round = 0; round < rounds; round++) {
      for (const [index, statement] of table.changeRound(firstRound + round, ROWS_PER_TRANSACTION).entries()) {
        const early = began + (round + index / 3) * roundMs - performance.now();
        if (early >= 1) await sleep(early);
        if (index === 0) sentAt.push(performance.now());
        await source.query(statement);
      }
    }
    return (rounds * 3 * ROWS_PER_TRANSACTION * 1000) / (performance.now() - began);
  };
  const watch = async (): Promise<void> => {
    while (delays.length < rounds) {
      const arrived = ((await highestId()) - table.rows) / ROWS_PER_TRANSACTION - firstRound;
      const now = performance.now();
      while (delays.length < arrived) delays.push(now - sentAt[delays.length]!);
      await sleep(1);
    }
  };
  const [rate] = await Promise.all([write(), watch()]);
  const warm = delays.slice((WARM_UP_SECONDS * 1000) / roundMs);
  return { p50: median(warm), p99: percentile(warm, 0.99), rate };
}

export async function highestIn(database: TestDatabase, table: string, column: string): Promise<number> {
  return Number((await database.query(`SELECT max(${column}) AS id FROM ${table}`))[0]!.id);
}

export function summaryOf(figures: readonly Figures[]): Record<string, string | number> {
  return {
    "changes/s": Math.round(median(figures.map(({ rate }) => rate))),
    "p50 ms": median(figures.map(({ p50 }) => p50)).toFixed(1),
    "p99 ms": median(figures.map(({ p99 }) => p99)).toFixed(1),
  };
}

async function measure(type: SourceType, source: TestDatabase, target: TestDatabase): Promise<Figures> {
  const table = new GeneratedTable(type, ROWS);
  const highestId = (): Promise<number> => highestIn(target, table.name, "id");
  const figures = await delaysUnder({ source, table, changesPerSecond: CHANGES_PER_SECOND, firstRound: 0, highestId });
  const expected = await checksum(source.query, type, [table]);
  await eventually(async () => (await checksum(target.query, "postgres", [table])) === expected);
  return figures;
}

/** Measures how soon a commit is visible in PostgreSQL, under a steady load. */
export async function measureLatency(servers: Servers, { runs, sources }: Options): Promise<void> {
  const { downstream, rowtide } = servers;
  const native: Follower = async (_, source, target) => {
    const subscription = new Subscription(source, target);
    await subscription.prepare();
    await subscription.copy();
    return () => subscription.drop();
  };
  const continuous: Follower = async (sourceType, source, target) => {
    const destination = { destinationType: "postgres", ...target.configuration };
    const id = await streamingConnection(rowtide, { sourceType, ...source.configuration }, destination);
    return () => rowtide.api("DELETE", `/connections/${id}`);
  };
  const contestants = [
    { type: "postgres", by: "native subscription", follow: native, figures: [] as Figures[] } as const,
    ...sources.map((type) => ({ type, by: "Rowtide", follow: continuous, figures: [] as Figures[] })),
  ];
  for (let run = 0; run < runs; run++) {
    for (const { type, follow, figures } of contestants) {
      const source = await sourceServer(servers, type).createDatabase();
      const target = await downstream.createDatabase();
      await new GeneratedTable(type, ROWS).create(source);
      const stop = await follow(type, source, target);
      await checkpoint(servers);
      figures.push(await measure(type, source, target));
      await stop();
    }
  }
  console.table(
    contestants.map(({ type, by, figures }) => ({
      work: `${type}: commit to visible in PostgreSQL`,
      by,
      ...summaryOf(figures),
    })),
  );
}
