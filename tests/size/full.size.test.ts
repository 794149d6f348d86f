import { createConnection, eventually, peakDuring, startMariadb, startPostgres, startRowtide } from "@rowtide/testkit";
import { describe, expect, onTestFinished, test } from "vitest";
import { DESTINATION_TYPES, newDestination } from "../destinations.ts";
import {
  largeValue,
  MARIADB_SETTINGS,
  manyColumns,
  manyTables,
  oneTransaction,
  SOURCE_TYPES,
  VALUE_KINDS,
} from "./cases.ts";

const BOUND_MB = 400;
const HOUR = 3_600_000;
/** The size of the lock table follows from these, and the test servers would have twice the usual. */
const STOCK_LOCKS = { max_connections: 100, max_wal_senders: 10 };
const DESTINATIONS = process.env.ROWTIDE_SIZE_DESTINATIONS?.split(",") ?? DESTINATION_TYPES;

describe.each(SOURCE_TYPES)("from %s", (type) => {
  const tables = manyTables(1000);
  test.each([
    ["one transaction of 5M rows", oneTransaction(type, 5_000_000)],
    ...VALUE_KINDS.map((kind) => [`50 MB of ${kind}`, largeValue(type, kind, 50 * 2 ** 20)]),
    ["the most columns", manyColumns(type)],
    ["1,000 tables", tables],
    ["1,000 tables again", { ...tables, steps: { copy: tables.steps.copy, refresh: "SELECT 1" } }],
  ])("%s, with the worker's memory bounded", { timeout: HOUR }, async (title, { steps, compare }) => {
    const [postgres, mariadb, rowtide] = await Promise.all([
      startPostgres({ settings: STOCK_LOCKS }),
      type === "mysql" ? startMariadb({ settings: MARIADB_SETTINGS }) : null,
      startRowtide(),
    ]);
    onTestFinished(async () => void (await Promise.all([postgres.stop(), mariadb?.stop(), rowtide.stop()])));
    const worker = rowtide.processes("worker")[0]!;
    const source = await (mariadb ?? postgres).createDatabase();
    const places = await Promise.all(DESTINATIONS.map((kind) => newDestination(kind, postgres, {}, rowtide.localRoot)));
    const connections = new Map();

    for (const [step, sql] of Object.entries(steps)) {
      await source.query(sql);
      for (const place of places) {
        const ends = [
          { sourceType: type, ...source.configuration },
          { destinationType: place.type, ...place.configuration },
        ];
        if (!connections.has(place)) connections.set(place, await createConnection(rowtide, ...ends));
        const began = Date.now();
        const peak = await peakDuring(worker.pid, async () => {
          const { jobId } = await rowtide.api("POST", "/jobs", {
            connectionId: connections.get(place),
            jobType: step === "refresh" ? "refresh" : "sync",
          });
          const ended = (job) => !["pending", "running"].includes(job.status) && job;
          const job = await eventually(async () => ended(await rowtide.api("GET", `/jobs/${jobId}`)), {
            timeoutMs: HOUR,
            intervalMs: 250,
          });
          expect(job, JSON.stringify(job.error)).toMatchObject({ status: "succeeded" });
        });
        const figure = `${title}, ${step}, ${type} to ${place.type}: ${peak} MB, ${Math.round((Date.now() - began) / 1000)} s`;
        process.stdout.write(`${figure}\n`);
        expect.soft(peak, figure).toBeLessThan(BOUND_MB);
        await compare(source, place, step);
      }
    }
  });
});
