import { durationInWords, type LogStatus, type Position } from "@rowtide/core";
import type { ContinuousStatus, Fault } from "../api-types.ts";
import type { Monitoring, SourceLog } from "../schemas/monitoring.ts";
import type { ConnectionRow } from "../store/store.ts";
import { memoryOf, upToDateAt, type WatchRow } from "./facts.ts";
import type { Trouble } from "./incidents.ts";
import { monitoringOf } from "./settings.ts";

/** The parts of a slot's limit, or of a binlog's time, that may be used up before each level. */
const WARNING_SHARE = 0.5;
const CRITICAL_SHARE = 0.9;

/** The last measurement of a source's log. */
export interface Reading extends LogStatus {
  readonly measuredAt?: number;
  readonly movedAt?: number;
  /** What the connection was at: reading tables, or any other work. */
  readonly activity?: "copying" | "trying";
  /** When a slot was last given up. It stays after the next is made. */
  readonly givenUpAt?: number;
  readonly error?: Fault;
}

/** How far a connection has read a binlog, and when it got there. */
export interface ReadPosition {
  readonly position: Position;
  readonly at: number;
}

interface Subject extends Pick<ConnectionRow, "monitoring"> {
  readonly watch: Pick<WatchRow, "log" | "position" | "memory"> | null;
  readonly live: ContinuousStatus | null;
}

interface Verdict {
  /** The part of its limit that is used up. */
  readonly share: number;
  readonly remainingSeconds?: number | null;
  readonly trouble?: Trouble;
}

export function readingOf(watch: Subject["watch"]): Reading | null {
  return (watch?.log as Reading | null | undefined) ?? null;
}

export function positionOf(watch: Subject["watch"]): ReadPosition | undefined {
  return (watch?.position as ReadPosition | null | undefined) ?? undefined;
}

function sizeInWords(bytes: number): string {
  return bytes < 2 ** 30 ? `${Math.round(bytes / 2 ** 20)} MiB` : `${Number((bytes / 2 ** 30).toFixed(1))} GiB`;
}

export function slotGivenUp({ slot }: Reading): Trouble {
  return {
    level: "warning",
    code: "SLOT_GIVEN_UP",
    message: `The slot ${slot} was over its budget and stood still, so it was given up to free the source's disk.`,
    hint: "The next sync copies the tables again. To keep a slot for longer, raise monitoring.walBudgetBytes.",
  };
}

function logLost(reason: string): Verdict {
  const message = `The source's log no longer reaches back to the last sync: ${reason}.`;
  const hint = "Sync the connection. Mirrors are copied again; other streams stop until they are refreshed.";
  return { share: 1, trouble: { level: "critical", code: "LOG_LOST", message, hint } };
}

function judgeSlot(reading: Reading, { walBudgetBytes: budget, walIdleSeconds }: Monitoring): Verdict {
  const { slot, retainedBytes: retained, safeBytes = Infinity, keptBecause, lostBecause } = reading;
  if (lostBecause) return logLost(lostBecause);
  if (typeof retained !== "number")
    return reading.givenUpAt ? { share: 1, trouble: slotGivenUp(reading) } : { share: 0 };
  const serversLimit = retained + Math.max(safeBytes, 0);
  const share = retained / Math.max(Math.min(budget, serversLimit), 1);
  if (share < WARNING_SHARE) return { share };
  const holds = `The slot ${slot} holds ${sizeInWords(retained)} of WAL`;
  const remedy = "Sync, resume or mend the connection, or delete it.";
  if (serversLimit < budget) {
    const message = `${holds}, and the server drops it at about ${sizeInWords(serversLimit)}.`;
    const hint = `${remedy} Or raise the server's max_slot_wal_keep_size.`;
    const level = share < CRITICAL_SHARE ? "warning" : "critical";
    return { share, trouble: { level, code: "WAL_NEAR_SERVER_LIMIT", message, hint } };
  }
  const fate = keptBecause
    ? `Rowtide will not give the slot up, since ${keptBecause}, so it can fill the source's disk.`
    : `Over its budget, a slot that stands still for ${durationInWords(walIdleSeconds)} is given up.`;
  const hint = `${remedy} ${fate}`;
  const ofBudget = `its budget of ${sizeInWords(budget)}.`;
  const trouble: Trouble =
    retained > budget
      ? { level: "critical", code: "WAL_OVER_BUDGET", message: `${holds}, which is over ${ofBudget}`, hint }
      : { level: "warning", code: "WAL_GROWING", message: `${holds}, which is half or more of ${ofBudget}`, hint };
  return { share, trouble };
}

function judgeBinlog(reading: Reading, { watch, live }: Subject): Verdict {
  const { retentionSeconds: retention, closedForSeconds, measuredAt = 0, lostBecause } = reading;
  const read = positionOf(watch);
  const readAt = Math.max(read?.at ?? 0, upToDateAt(memoryOf(watch), live) ?? 0);
  // Positions are stored a little late, so what was found of one says nothing of a connection that keeps up.
  const keepsUp = live?.state === "streaming";
  if (lostBecause && !keepsUp) return { ...logLost(lostBecause), remainingSeconds: 0 };
  if (typeof retention !== "number" || !(read || keepsUp)) return { share: 0, remainingSeconds: null };
  // A file that is still open may be closed at any moment, and counts as last written if the server crashes.
  const agingSince = closedForSeconds === undefined || keepsUp ? readAt : measuredAt - closedForSeconds * 1000;
  const share = retention === 0 ? 1 : Math.min(Math.max((Date.now() - agingSince) / 1000 / retention, 0), 1);
  const remainingSeconds = Math.round(retention * (1 - share));
  if (share < WARNING_SHARE) return { share, remainingSeconds };
  const when = remainingSeconds > 0 ? `in ${durationInWords(remainingSeconds)}` : "at any moment";
  const trouble: Trouble = {
    level: share < CRITICAL_SHARE ? "warning" : "critical",
    code: "BINLOG_EXPIRING",
    message: `The server may purge changes that the connection has yet to read ${when}.`,
    hint: "Sync, resume or mend the connection, or have the server keep its binlog or change tables for longer.",
  };
  return { share, remainingSeconds, trouble };
}

/** It works from the last measurement, but with the present time and budget. */
export function judgeLog(subject: Subject): Verdict {
  const reading = readingOf(subject.watch);
  if (!reading?.measuredAt) return { share: 0 };
  return reading.slot ? judgeSlot(reading, monitoringOf(subject)) : judgeBinlog(reading, subject);
}

function instantOf(time: number | undefined): string | undefined {
  return time === undefined ? undefined : new Date(time).toISOString();
}

export function describeSourceLog(subject: Subject): SourceLog | null {
  const reading = readingOf(subject.watch);
  if (!reading) return null;
  const { slot, publication, retainedBytes, safeBytes, retentionSeconds, error } = reading;
  const { remainingSeconds, trouble } = judgeLog(subject);
  const hasSlot = typeof retainedBytes === "number";
  return {
    ...{ slot, publication, retainedBytes, safeBytes, retentionSeconds, remainingSeconds, error },
    budgetBytes: slot ? monitoringOf(subject).walBudgetBytes : undefined,
    movedAt: hasSlot ? instantOf(reading.movedAt) : undefined,
    givenUpAt: hasSlot ? undefined : instantOf(reading.givenUpAt),
    level: trouble?.level ?? "ok",
    warning: trouble && { code: trouble.code, message: trouble.message, hint: trouble.hint },
    measuredAt: instantOf(reading.measuredAt),
  };
}
