import { setTimeout as sleep } from "node:timers/promises";
import {
  findFormerSlots,
  type LoadedConnection,
  promptWorkers,
  readerOf,
  reportFault,
  retireFormerSlots,
  type Services,
  sourceOf,
  VIEW_KEEPER,
} from "@rowtide/control/worker-api";
import { isRetryable, RowtideError, toRowtideError } from "@rowtide/core";
import { continueSync, ReviewNeeded } from "@rowtide/engine";
import { beginEngineRun, forUsers, unlessStopped } from "./engine-job.ts";
import type { LiveRecord } from "./live-record.ts";

/** The waits after each failure in a row. The last is repeated for ever. */
export interface ReconnectDelays {
  readonly passingMs: readonly number[];
  /** For a fault that someone has to mend, such as a missing grant. */
  readonly lastingMs: readonly number[];
}

/** A connection that takes its worker down, as by running out of memory, must leave the others time to work. */
const CRASHES_BEFORE_WAIT = 10;
/** A fault after this long without one starts the back-off afresh, also if no row has moved. */
const STEADY_MS = 30_000;

export interface Streaming {
  readonly services: Services;
  readonly connection: LoadedConnection;
  readonly record: LiveRecord;
  readonly signal: AbortSignal;
  readonly delays: ReconnectDelays;
  /** Runs from when the streams have first caught up. Its signal aborts when the attempt ends. */
  whileCaughtUp(signal: AbortSignal): Promise<void>;
  /** Called once the connection may have been paused for a review. */
  onReview(): void;
}

/** Syncs the connection with these settings, through every fault, until the signal aborts. */
export async function keepStreaming(streaming: Streaming): Promise<void> {
  const { services, connection, record, signal, delays } = streaming;
  for (let failures = 0; !signal.aborted; failures++) {
    const began = Date.now();
    const error = await stream(streaming, failures).catch((error: unknown) => error);
    if (signal.aborted) return;
    const isPassing = isRetryable(error);
    if (isPassing && (record.advanced || Date.now() - began > STEADY_MS)) failures = 0;
    const waits = isPassing ? delays.passingMs : delays.lastingMs;
    // Connections that failed together should not all come back together.
    const delay = Math.round(waits[Math.min(failures, waits.length - 1)]! * (0.8 + 0.2 * Math.random()));
    const fault = forUsers(services, connection, toRowtideError(error));
    record.writeFault(fault);
    if (error instanceof ReviewNeeded) record.tell({ review: error });
    else record.info(`Trying again in ${Number((delay / 1000).toFixed(1))} s.`);
    await record.failed(fault, new Date(Date.now() + delay));
    if (error instanceof ReviewNeeded) streaming.onReview();
    sourceOf(services, connection.source)
      .logStatus(readerOf(connection))
      .then(
        ({ retainedBytes }) => retainedBytes ?? null,
        () => null,
      )
      .then((bytes) => signal.aborted || record.retains(bytes));
    await sleep(delay, null, { signal }).catch(() => {});
  }
}

async function stream(streaming: Streaming, failures: number): Promise<never> {
  const { services, connection, record, signal } = streaming;
  if (failures === 0 && record.crashes > CRASHES_BEFORE_WAIT) {
    throw new RowtideError("WORKER_LOST", `It lost its worker ${record.crashes - 1} times without making progress.`, {
      hint: "Look in the worker's output and the system's log for the cause, such as a lack of memory.",
    });
  }
  const job = beginEngineRun({ services, signal, record, live: record }, connection);
  const hasFormerSlots = await unlessStopped(signal, findFormerSlots(services, connection, record));
  const ended = new AbortController();
  let isFirst = true;
  const onCaughtUp = (): void => {
    const { approvedLayouts = [] } = job.connection;
    if (isFirst && approvedLayouts.length > 0) record.tell({ appliedLayouts: approvedLayouts });
    record.caughtUp();
    // The keeper also looks by itself, a second later.
    if (connection.isFeed) promptWorkers(services.store, [VIEW_KEEPER]).catch(() => {});
    if (!isFirst) return;
    isFirst = false;
    Promise.all([
      hasFormerSlots && retireFormerSlots(services, connection.id),
      streaming.whileCaughtUp(ended.signal),
    ]).catch(
      (error: unknown) => ended.signal.aborted || reportFault(`Looking after connection ${connection.id}`, error),
    );
  };
  return continueSync({ ...job, onCaughtUp }).finally(() => ended.abort());
}
