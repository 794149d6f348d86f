import { isDeepStrictEqual } from "node:util";
import {
  displayName,
  isIncremental,
  RowtideError,
  type Snapshot,
  type StreamSettings,
  type Target,
  tableId,
} from "@rowtide/core";
import { TableCopy } from "../copy/table-copy.ts";
import type { Job } from "../job.ts";
import { withoutRowKey } from "../mappers/disguise.ts";
import { namesOf } from "../rows/columns.ts";
import type { Stream } from "../stream/stream.ts";
import type { SyncParts } from "../sync-parts.ts";
import { whyRefill } from "../target/planner.ts";
import { Comparison, type Findings } from "./comparison.ts";
import { whyUnverifiable } from "./scope.ts";
import { Subject } from "./subject.ts";
import { rowsAtFault, type StreamVerification, totalsOf, type Verification } from "./verification.ts";

const NOTHING: Findings = { missing: 0, extra: 0, different: 0, comparedRows: 0, rows: [] };

/** A read or a repair has failed for one stream. The others need new sessions. */
export class StreamGivenUp extends Error {}

/** What a `verify` or `repair` job has found, across its tries. */
export class Verifier {
  private readonly job: Job;
  private readonly chosen: readonly StreamSettings[];
  private readonly pending = new Set<StreamSettings>();
  private readonly results = new Map<StreamSettings, StreamVerification>();
  /** What an adoption found, which left nothing for the comparison after it. */
  private readonly adopted = new Map<StreamSettings, Findings>();
  private readonly uncopied = new Set<StreamSettings>();
  /** The mirrors that a verify finds dropped or cleared. It copies none, and lists all their rows as missing. */
  private readonly dropped = new Set<StreamSettings>();
  private repairFault: RowtideError | undefined;

  constructor(job: Job) {
    const { connection, destination } = job;
    const only = job.only && new Set(job.only.map(tableId));
    const hasPositions = connection.streams.some(({ syncMode }) => isIncremental(syncMode));
    this.job = job;
    this.chosen = connection.streams.filter((settings) => only?.has(tableId(settings)) ?? true);
    for (const settings of this.chosen) {
      const reason = whyUnverifiable(settings, destination);
      const skipped = !only && settings.syncMode !== "incremental_deduped_history";
      const unnamed = `${displayName(settings)} is a full refresh, which is compared only when it is named.`;
      if (reason || (skipped && hasPositions)) this.giveUp(settings, reason ?? unnamed, skipped);
      else this.pending.add(settings);
    }
    if (this.pending.size === 0) throw this.nothingVerified();
  }

  get mends(): boolean {
    return this.job.type === "repair";
  }

  get isDone(): boolean {
    return this.pending.size === 0;
  }

  awaits(settings: StreamSettings): boolean {
    return this.pending.has(settings);
  }

  /** Call before anything is copied. */
  begin(streams: readonly Stream[]): void {
    for (const { settings, state, label, mirror } of streams.filter(({ settings }) => this.awaits(settings))) {
      const hasLostRows = state.published ? state.mode === null : !state.adopting;
      if (state.parked) this.giveUp(settings, `${label} is parked. ${state.parked.message}`);
      else if (state.mode === null && this.mends) this.uncopied.add(settings);
      else if (mirror && state.table && hasLostRows) this.dropped.add(settings);
      else if (state.mode === null) this.giveUp(settings, `${label} has no copy at the destination yet, or no longer.`);
    }
  }

  /** Of the streams that it does not compare, the job reads only those that share the log's position with the others. */
  letsSync({ settings, state, logged, mirror }: Stream): boolean {
    if (this.dropped.has(settings)) return false;
    return (mirror && this.awaits(settings)) || (logged && state.mode !== null);
  }

  noteAdoption({ settings }: Stream, findings: Findings): void {
    this.adopted.set(settings, findings);
  }

  /** The checkpoint must stand at the snapshot, with all copies done. See `Comparison` for `settledCursor`. */
  async compareAll(parts: SyncParts, snapshot: Snapshot, settledCursor: number): Promise<void> {
    const { commits } = parts;
    const streams = parts.streams.filter(({ settings }) => this.awaits(settings));
    for (const stream of streams) await stream.fit();
    await commits.commit();
    for (const stream of streams) {
      try {
        await this.compare(stream, parts, snapshot, settledCursor);
      } catch (error) {
        if (!(error instanceof RowtideError) || error.retryable) throw error;
        const message = stream.settings.mappers ? withoutRowKey(error.message) : error.message;
        const reason = `${stream.label} could not be ${this.mends ? "repaired" : "compared"}. ${message}`;
        if (this.mends) this.repairFault ??= new RowtideError(error.code, reason, { hint: error.hint, cause: error });
        this.giveUp(stream.settings, `${reason} ${error.hint}`);
        throw new StreamGivenUp();
      }
    }
  }

  outcome(): Verification {
    if (this.repairFault) throw this.repairFault;
    const streams = this.chosen.map((settings) => this.results.get(settings)!);
    if (streams.every(({ status }) => status === "unverified")) throw this.nothingVerified();
    return { ...totalsOf(streams), streams };
  }

  private async compare(stream: Stream, parts: SyncParts, snapshot: Snapshot, settledCursor: number): Promise<void> {
    const { tables, commits } = parts;
    const { settings, label, mirror } = stream;
    const table = tables.present.get(stream);
    if (!table) return this.giveUp(settings, `${label} no longer exists at the source.`);
    if (this.dropped.has(settings)) {
      tables.applyPresentLayout(stream);
      const all = await new Comparison(new Subject(stream, snapshot, table, stream.plan().target), 0).run(false);
      if (!differs(all)) return this.giveUp(settings, `${label} has no copy at the destination.`);
      return this.record(settings, { ...all, status: "differs" });
    }
    if (!mirror) tables.applyPresentLayout(stream);
    const target = mirror ? stream.state.live && stream.state.target : unchangedTarget(stream);
    if (!target && (mirror || !this.mends)) return this.giveUp(settings, `${label} has to be copied again first.`);

    const subject = target && new Subject(stream, snapshot, table, target);
    const found = subject ? await new Comparison(subject, settledCursor).run(this.mends && mirror) : NOTHING;
    let findings = this.adopted.get(settings) ?? (this.uncopied.has(settings) ? allMissing(found.comparedRows) : found);
    if (differs(found) || !subject) {
      // A full refresh has no key at the destination to mend its rows by.
      if (this.mends && !mirror) await new TableCopy(stream, snapshot, table, commits).run();
      if (!subject) findings = allMissing(stream.meter.rows);
      // Also with nothing to write. If a later attempt has made those differences, this commit fails.
      stream.update(this.mends ? { partial: undefined } : {});
      commits.include(stream.meter);
      await commits.commit();
    }
    const status = !differs(findings) ? "equal" : this.mends ? "repaired" : "differs";
    this.record(settings, { ...findings, status, ...(!mirror && asFullRefresh(label, status)) });
    stream.meter.enter("done");
  }

  private giveUp(settings: StreamSettings, reason: string, skipped = false): void {
    this.job.log.warn(`Not verified: ${reason}`);
    this.record(settings, { ...NOTHING, status: "unverified", reason, ...(skipped && { skipped }) });
  }

  private record(settings: StreamSettings, result: Omit<StreamVerification, "namespace" | "name" | "truncated">): void {
    const truncated = rowsAtFault(result) > result.rows.length;
    this.pending.delete(settings);
    this.results.set(settings, { namespace: settings.namespace, name: settings.name, ...result, truncated });
  }

  private nothingVerified(): RowtideError {
    const [first = "The job names no stream of the connection.", ...more] = [...this.results.values()].map(
      ({ reason }) => reason,
    );
    return new RowtideError("VERIFY_NOT_POSSIBLE", more.length > 0 ? `No stream can be verified. ${first}` : first, {
      hint: "Verify a mirror in a database, once it is synced. The job's log has the reason for each stream.",
    });
  }
}

function allMissing(rows: number): Findings {
  return { ...NOTHING, missing: rows, comparedRows: rows };
}

function differs(findings: Findings): boolean {
  return rowsAtFault(findings) > 0;
}

/** Nothing records the source as it was at the copy, so a change since then cannot be told from damage. */
function asFullRefresh(label: string, status: StreamVerification["status"]): Partial<StreamVerification> {
  const reason =
    `${label} is a full refresh: its last copy differs from the source as it is now, ` +
    "which may only have changed since. The next sync replaces it.";
  return { fullRefresh: true, ...(status === "differs" && { reason }) };
}

/** A full refresh's target, if its table has the columns that a new copy would give it. */
function unchangedTarget(stream: Stream): Target | false {
  const plan = stream.plan();
  const { mode, target } = stream.state;
  const hasSameNames = isDeepStrictEqual(namesOf(plan.target.columns), namesOf(target.columns));
  return mode === stream.settings.syncMode && hasSameNames && !whyRefill(plan, () => false) && plan.target;
}
