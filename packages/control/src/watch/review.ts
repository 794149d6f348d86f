import { isDeepStrictEqual } from "node:util";
import { displayName, durationInWords, type StreamSettings, tableId } from "@rowtide/core";
import { rowsAtFault } from "@rowtide/engine";
import type { View } from "../api-types.ts";
import { parkedOf } from "../catalog/parked-streams.ts";
import { streamsOf } from "../catalog/streams.ts";
import { isAlwaysOn } from "../continuous/prompts.ts";
import { Cron } from "../jobs/cron.ts";
import { VERIFYING } from "../jobs/jobs.ts";
import { reportFault } from "../report.ts";
import type { Services } from "../services.ts";
import type { Store } from "../store/store.ts";
import { describeViews } from "../views/describe.ts";
import {
  afterJob,
  type EndedJob,
  type Facts,
  isCopying,
  isWholeSync,
  type Memory,
  memoryOf,
  readFacts,
  upToDateAt,
} from "./facts.ts";
import { Incidents, type Trouble } from "./incidents.ts";
import type { LockWait } from "./runs.ts";
import { monitoringOf } from "./settings.ts";
import { judgeLog, readingOf, slotGivenUp } from "./source-log.ts";

/** A continuous connection that is back sooner has only reconnected. */
const RETRYING_MS = 30_000;
const STALE_MS = 15 * 60_000;
/** A wait for a lock that goes on is told again sooner than this. */
const LOCK_WAIT_QUIET_MS = 25_000;
/** Below the level of the warning, so that a slot that hovers there makes one incident. */
const LOG_RECOVERY_SHARE = 0.4;
const STREAMS_NAMED = 10;
/** The schema change that causes it has an alert of its own. */
const PAUSED_FOR_REVIEW = "SCHEMA_CHANGE_NEEDS_REVIEW";

/** Working one out at every look would cost an idle worker a millisecond or so for each connection. */
const secondTimes = new Map<string, number>();
const SECOND_TIMES_KEPT = 2000;

function secondTimeAfter(expression: string, time: number): number {
  const key = `${time} ${expression}`;
  if (!secondTimes.has(key)) {
    if (secondTimes.size >= SECOND_TIMES_KEPT) secondTimes.clear();
    const cron = new Cron(expression);
    const first = cron.next(new Date(time));
    secondTimes.set(key, (first && cron.next(first))?.getTime() ?? Infinity);
  }
  return secondTimes.get(key)!;
}

/** One look at a connection, which turns what the store says of it into incidents. */
class Review {
  private readonly facts: Facts;
  private readonly view: View | undefined;
  private readonly incidents: Incidents;
  private readonly now = Date.now();
  private memory: Memory;
  /** By `tableId`. Read only when a comparison or an edit calls for them. */
  private streams = new Map<string, StreamSettings>();

  constructor(facts: Facts, views: readonly View[]) {
    this.view = views.find(({ viewId }) => viewId === facts.viewId);
    this.facts = facts;
    this.incidents = new Incidents(facts);
    this.memory = memoryOf(facts.watch);
  }

  async run(store: Store): Promise<void> {
    const { facts, incidents } = this;
    const before = this.memory;
    const isRevised = facts.revision !== before.revision;
    if (isRevised) this.remember({ revision: facts.revision, revisedAt: this.now });
    const needsStreams = isRevised || facts.ended.some(({ verifiedStreams }) => verifiedStreams);
    if (needsStreams) await this.readStreams(store);
    this.reviewSchema();
    for (const job of facts.ended) this.reviewJob(job);
    if (needsStreams) this.forgetRemovedStreams();
    if (isAlwaysOn(facts)) this.reviewStream();
    this.reviewAge();
    this.reviewLog();
    this.reviewLockWait();
    if (!incidents.hasNews && isDeepStrictEqual(this.memory, before)) return;
    await incidents.save(store, this.memory, isRevised || facts.ended.length > 0 ? { logDueAt: new Date() } : {});
  }

  private remember(change: Partial<Memory>): void {
    this.memory = { ...this.memory, ...change };
  }

  private async readStreams(store: Store): Promise<void> {
    const found = await store.connection.findMany({ where: { id: this.facts.id }, select: { streams: true } });
    this.streams = new Map(found.flatMap(streamsOf).map((stream) => [tableId(stream), stream]));
  }

  private isMirror(id: string): boolean {
    const stream = this.streams.get(id);
    return stream?.syncMode === "incremental_deduped_history" && !stream.primaryKey;
  }

  /** No later comparison would clear them, and their incident would stay open and hide every new one. */
  private forgetRemovedStreams(): void {
    const before = Object.entries(this.memory.differing);
    const kept = before.filter(([id]) => this.isMirror(id));
    if (kept.length === before.length) return;
    this.remember({ differing: Object.fromEntries(kept) });
    if (kept.length === 0) this.incidents.dismiss("verification");
  }

  private reviewSchema(): void {
    const { changes, review } = this.facts;
    if (!changes) return;
    const more = changes.count - changes.quoted.length;
    this.remember({ lastChangeId: changes.lastId });
    this.incidents.note("schema_change", {
      level: review ? "critical" : "warning",
      code: "SCHEMA_CHANGED",
      message: [...changes.quoted, ...(more > 0 ? [`And ${more} more.`] : [])].join("\n"),
      hint: review
        ? "The connection is paused. Resuming it approves the changes."
        : "Check what depends on these tables at the destination.",
    });
  }

  private reviewJob(job: EndedJob): void {
    const { incidents } = this;
    this.memory = afterJob(this.memory, job, this.facts);
    if (job.verifiedStreams) this.reviewComparison(job);
    if (job.status === "succeeded" && isWholeSync(job) && !isAlwaysOn(this.facts)) incidents.recover("failure");
    if (job.status !== "failed" || !job.error || job.error.code === PAUSED_FOR_REVIEW) return;
    if (incidents.openOf("failure")) return;
    const message = `The ${job.type} failed (job ${job.id}). ${job.error.message}`;
    const trouble: Trouble = { ...job.error, level: "critical", message };
    if (VERIFYING.includes(job.type)) incidents.raise("verification", trouble);
    else if (job.type === "sync" || job.type === "refresh") incidents.raise("failure", trouble);
    else incidents.note("failure", trouble);
  }

  private reviewComparison({ id, verifiedStreams }: EndedJob): void {
    const { incidents } = this;
    // A full refresh differs as soon as its source changes, and the next sync replaces it.
    const atFault = verifiedStreams!.filter((stream) => rowsAtFault(stream) > 0 && !stream.fullRefresh);
    const named = atFault
      .slice(0, STREAMS_NAMED)
      .map((one) => `${displayName(one)}: ${one.missing} missing, ${one.extra} extra, ${one.different} different.`);
    const message = [`Job ${id} found rows that differ from the source.`, ...named].join("\n");
    // A parked stream has an alert of its own.
    const parked = new Set(parkedOf(this.facts).map(tableId));
    const unverified = verifiedStreams!.filter(
      (one) => one.status === "unverified" && this.isMirror(tableId(one)) && !parked.has(tableId(one)),
    );
    const unknown = Object.fromEntries(unverified.map((one) => [tableId(one), 0]));
    this.remember({ differing: { ...unknown, ...this.memory.differing } });
    if (atFault.some(({ status }) => status === "differs")) {
      const code = "VERIFICATION_FAILED";
      if (incidents.openOf("verification")?.code !== code) incidents.dismiss("verification");
      incidents.raise("verification", { level: "critical", code, message, hint: "Run a repair, which mends them." });
    } else if (unverified.length > 0) {
      const reasons = unverified.slice(0, STREAMS_NAMED).map(({ reason }) => reason);
      incidents.raise("verification", {
        level: "warning",
        code: "VERIFICATION_INCOMPLETE",
        message: [`Job ${id} could not compare every mirror.`, ...reasons].join("\n"),
        hint: "Sync or mend those streams and verify again, or take them off the connection.",
      });
    } else if (incidents.openOf("verification")) {
      if (Object.keys(this.memory.differing).length === 0) incidents.recover("verification");
    } else if (atFault.length > 0) {
      const hint = "It has mended them. Look for whatever else writes to these tables.";
      incidents.note("verification", { level: "warning", code: "ROWS_REPAIRED", message, hint });
    }
  }

  private reviewStream(): void {
    const { state, error, since = "", lastCommitAt = "" } = this.facts.live!;
    const gainsGround = state === "catching_up" && Date.parse(lastCommitAt) - Date.parse(since) >= RETRYING_MS;
    const [parked] = parkedOf(this.facts);
    if (error && this.now - Date.parse(since) >= RETRYING_MS) {
      this.incidents.raise("failure", { ...error, level: "critical" });
    } else if (parked) {
      const message = `${displayName(parked)} is parked. ${parked.error.message}`;
      this.incidents.raise("failure", { ...parked.error, level: "critical", message });
    } else if (this.view?.error) {
      const message = `Its view is paused. ${this.view.error.message}`;
      // A feed that is retrying may be back in a moment, and has an incident of its own if not.
      if (this.view.feeds.some((feed) => feed.error)) return;
      this.incidents.raise("failure", { ...this.view.error, level: "critical", message });
    } else if ((state === "streaming" || gainsGround) && !this.facts.nextJob) this.incidents.recover("failure");
  }

  /** When data that was up to date at `time` turns stale. */
  private staleAt(time: number): number {
    const { live, cronExpression } = this.facts;
    const { staleAfterSeconds } = monitoringOf(this.facts);
    if (staleAfterSeconds !== "auto") return time + staleAfterSeconds * 1000;
    if (live) return time + STALE_MS;
    return cronExpression ? secondTimeAfter(cronExpression, time) + STALE_MS : Infinity;
  }

  private reviewAge(): void {
    const { facts, incidents, memory, now } = this;
    const upToDate = upToDateAt(memory, facts.live);
    // A pause, or a schedule that it did not have, must not count against it.
    const deadline = facts.status === "active" ? this.staleAt(Math.max(upToDate ?? 0, memory.revisedAt!)) : Infinity;
    if (deadline === Infinity) incidents.dismiss("staleness");
    else if (incidents.openOf("staleness")) {
      if (upToDate !== undefined && now < this.staleAt(upToDate)) incidents.recover("staleness");
    } else if (now >= deadline && !this.hasNoAge(upToDate)) {
      const message = upToDate
        ? `It was last up to date ${durationInWords((now - upToDate) / 1000)} ago.`
        : "It has never been up to date.";
      const hint = "See its jobs and its log. To allow more, raise monitoring.staleAfterSeconds.";
      incidents.raise("staleness", { level: "warning", code: "STALE", message, hint });
    }
  }

  /** Nothing has measured the lag yet, as during a first copy or just after a worker has died. */
  private hasNoAge(upToDate: number | undefined): boolean {
    const { live } = this.facts;
    return live ? !live.lag && live.state !== "retrying" : upToDate === undefined && isCopying(this.facts);
  }

  private reviewLog(): void {
    const { incidents } = this;
    const reading = readingOf(this.facts.watch);
    if (reading?.givenUpAt && reading.givenUpAt !== this.memory.givenUpAt) {
      this.remember({ givenUpAt: reading.givenUpAt });
      incidents.dismiss("wal");
      incidents.raise("wal", slotGivenUp(reading));
    }
    const { share, trouble } = judgeLog(this.facts);
    const open = incidents.openOf("wal");
    if (!trouble) {
      if (share < LOG_RECOVERY_SHARE) incidents.recover("wal");
      return;
    }
    if (open && isNewStage(open, trouble)) incidents.dismiss("wal");
    incidents.raise("wal", trouble);
  }

  private reviewLockWait(): void {
    const { facts, incidents, now } = this;
    const wait = facts.watch?.lockWait as LockWait | null | undefined;
    if (!wait) return;
    const hasWork = isAlwaysOn(facts) || facts.nextJob !== null;
    const isQuiet = now - wait.seenAt > LOCK_WAIT_QUIET_MS;
    const seconds = (wait.seenAt - wait.since) / 1000;
    // After a restart, the same lock has yet to be met again.
    if (!hasWork || (isQuiet && process.uptime() * 1000 > LOCK_WAIT_QUIET_MS)) incidents.recover("lock_wait");
    else if (!isQuiet && seconds >= monitoringOf(facts).lockWaitSeconds && wait.since !== this.memory.lockWaitSince) {
      this.remember({ lockWaitSince: wait.since });
      const hint = `It has waited for ${durationInWords(seconds)}, and goes on once the lock is free.`;
      incidents.raise("lock_wait", { level: "warning", code: "LOCK_WAIT", message: wait.message, hint });
    }
  }
}

/** Whether the log's trouble has become graver, or the log was lost, or a new one is in trouble after that. */
function isNewStage(open: { readonly level: string; readonly code: string }, trouble: Trouble): boolean {
  const isLoss = ({ code }: typeof open): boolean => code === "LOG_LOST" || code === "SLOT_GIVEN_UP";
  if (isLoss(open) || isLoss(trouble)) return isLoss(open) !== isLoss(trouble);
  return open.level === "warning" && trouble.level === "critical";
}

/** Opens and resolves incidents, and queues their alerts. Any number of workers may do so at once. */
export async function reviewConnections(services: Services): Promise<void> {
  const { store } = services;
  const all = await readFacts(store);
  const views = all.some(({ viewId, live }) => viewId && live) ? await describeViews(services) : [];
  for (const facts of all) {
    await new Review(facts, views)
      .run(store)
      .catch((error: unknown) => reportFault(`Watching connection ${facts.id}`, error));
  }
}
