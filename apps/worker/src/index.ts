import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { PlatformConfig } from "@rowtide/control";
import {
  applyRetention,
  fireSchedules,
  guardSources,
  offerDueJobs,
  openServices,
  reportFault,
  reviewConnections,
  runDueCleanups,
  sendAlerts,
  tradeInDemoShop,
} from "@rowtide/control/worker-api";
import { Runner } from "./runner.ts";
import type { ReconnectDelays } from "./streaming.ts";

const SECOND = 1000;
const inMs = (...seconds: number[]): number[] => seconds.map((each) => each * SECOND);
const RECONNECT_DELAYS = { passingMs: inMs(0.5, 1, 2, 4, 8, 15), lastingMs: inMs(10, 20, 40, 60) };

export interface WorkerOptions {
  /** How many jobs run at once. */
  readonly concurrency?: number;
  /** The wait before each retry. A job that fails once more than this has entries has failed for good. */
  readonly retryDelaysMs?: readonly number[];
  /** The same for continuous connections, which never give up. */
  readonly reconnectDelays?: ReconnectDelays;
}

export interface RunningWorker {
  /** Takes no more work, hands its continuous connections to other workers, and waits for the jobs in hand. */
  drain(): Promise<void>;
  /** Stops the jobs in hand, and leaves them for the next worker. */
  close(): Promise<void>;
}

/** Runs jobs, schedules and continuous connections. Any number of workers may share a store. */
export async function startWorker(config: PlatformConfig, options: WorkerOptions = {}): Promise<RunningWorker> {
  const { concurrency = 8, retryDelaysMs = inMs(1, 3, 10, 30, 60), reconnectDelays = RECONNECT_DELAYS } = options;
  const services = await openServices(config);
  const runner = new Runner(services, retryDelaysMs, reconnectDelays);
  const consumer = await runner
    .stayPresent()
    .then(() => services.queue.consume(concurrency, (connectionId) => runner.take(connectionId)))
    .catch(async (error: unknown) => {
      await runner.leave();
      await services.close();
      throw error;
    });

  const stopping = new AbortController();
  const { signal } = stopping;
  // Every duty waits on it, and they are more than Node expects.
  setMaxListeners(0, signal);
  const repeat = async (doing: string, intervalMs: number, duty: () => Promise<void>): Promise<void> => {
    while (!signal.aborted) {
      await duty().catch((error: unknown) => reportFault(doing, error));
      // Just after the clock's beat, which is when schedules fall due.
      await sleep(intervalMs - (Date.now() % intervalMs) + 2, null, { signal }).catch(() => {});
    }
  };
  const duties = [
    repeat("Reaching Rowtide's own database", SECOND, () => runner.stayPresent()),
    repeat("Looking for the local root", SECOND, () => runner.lookForLocalRoot()),
    repeat("Looking for jobs", SECOND, () => fireSchedules(services).then(() => offerDueJobs(services))),
    repeat("Looking for continuous connections", SECOND, () => runner.balance()),
    repeat("Keeping views", SECOND, () => runner.keepViews()),
    repeat("Removing unused slots", 2 * SECOND, () => runDueCleanups(services, signal, (id) => runner.live.get(id))),
    repeat("Looking for trouble", 5 * SECOND, () => reviewConnections(services)),
    repeat("Measuring the sources' logs", 5 * SECOND, () => guardSources(services, signal)),
    repeat("Sending alerts", 2 * SECOND, () => sendAlerts(services)),
    repeat("Deleting old jobs", 600 * SECOND, () => applyRetention(services.store)),
    repeat("Changing the demo shop", SECOND, () => tradeInDemoShop(services)),
  ];

  let closing: Promise<void> | undefined;
  const close = async (): Promise<void> => {
    stopping.abort();
    // A duty may be waiting for a server that does not answer. Each is safe to break off.
    await Promise.all([
      runner.handBack(),
      Promise.race([Promise.all(duties), sleep(2 * SECOND, null, { ref: false })]),
    ]);
    await consumer.close();
    await runner.leave();
    await services.close();
  };
  const drain = async (): Promise<void> => {
    await Promise.all([consumer.pause(), runner.drain()]);
  };
  return { drain, close: () => (closing ??= close()) };
}
