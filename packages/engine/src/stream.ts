import {
  type Batch,
  type Column,
  type DeletionMark,
  type Doubt,
  displayName,
  formatInstant,
  isLogged,
  nameTaken,
  nowInMicroseconds,
  type PublishMode,
  RowtideError,
  reach,
  type Snapshot,
  type StreamSettings,
  type Table,
  type Target,
  type Writer,
} from "@rowtide/core";
import type { Checkpoint, StreamState } from "./checkpoint.ts";
import { fold } from "./fold.ts";
import type { Job } from "./job.ts";
import { sameLayout } from "./layout.ts";
import { counted, ProgressMeter } from "./progress.ts";
import { copyStamps, stamp } from "./stamp.ts";
import { needsClearing, TargetPlanner } from "./target-planner.ts";

export interface StreamContext {
  readonly job: Job;
  readonly writer: Writer;
  readonly checkpoint: Checkpoint;
  readonly logColumns: readonly Column[];
}

/** One stream during one attempt: its stored state, and what each thing that the source says does to its target. */
export class Stream {
  readonly settings: StreamSettings;
  readonly label: string;
  readonly logged: boolean;
  readonly mirror: boolean;
  readonly meter: ProgressMeter;
  /** Whether the job's `only` includes it. */
  readonly chosen: boolean;
  private readonly entry: string;
  private readonly context: StreamContext;
  private readonly softDelete: boolean;
  private readonly planner: TargetPlanner;
  private readonly reported = new Set<string>();
  /** The source layout that the target was last fitted to. */
  private fittedTo: Table | null = null;

  constructor(settings: StreamSettings, entry: string, chosen: boolean, context: StreamContext) {
    this.settings = settings;
    this.entry = entry;
    this.chosen = chosen;
    this.context = context;
    this.label = displayName(settings);
    this.logged = isLogged(settings.syncMode);
    this.mirror = settings.syncMode === "incremental_deduped_history";
    this.softDelete = this.mirror && context.job.destination.deletion === "soft";
    this.planner = new TargetPlanner(settings, context.job, context.logColumns);
    this.meter = new ProgressMeter(settings, (progress) => context.job.onProgress(progress));
  }

  get state(): StreamState {
    return this.context.checkpoint.streams.get(this.entry)!;
  }

  /** Whether the target is up to date with the checkpoint's position, so that the log can carry it on. */
  get live(): boolean {
    return this.state.table !== null;
  }

  get needsCopy(): boolean {
    if (this.logged) return !this.live || this.refreshing;
    return this.chosen && this.state.copiedBy !== this.context.job.id;
  }

  /** Whether its rows would be wrong, not merely late, if changes were skipped. */
  get appendsChanges(): boolean {
    return this.logged && !this.mirror && this.live && !this.refreshing;
  }

  private get refreshing(): boolean {
    const { job } = this.context;
    return job.type === "refresh" && this.chosen && this.state.copiedBy !== job.id;
  }

  private get publishMode(): PublishMode {
    if (this.softDelete) return "mark-deleted";
    return this.mirror || this.settings.syncMode === "full_refresh_overwrite" ? "replace" : "append";
  }

  /** Squares the stored state with the destination and the settings, before anything is read. */
  reconcile(): void {
    const { job, writer } = this.context;
    const { target, published, mode, keepsHistory } = this.state;
    const owner = writer.owner(target);
    if (owner === "someone else") throw nameTaken(displayName(target));
    if (owner === "nobody" && published) {
      job.log.warn(`${displayName(target)} is gone from the destination, so it is created anew.`);
      this.forgetRows();
      this.update({ published: false, target: { ...target, columns: [], kept: [], key: [] } });
    } else if (
      mode !== null &&
      (mode !== this.settings.syncMode || keepsHistory !== (this.publishMode !== "replace"))
    ) {
      const erases = keepsHistory && (this.mirror || this.publishMode === "replace");
      if (erases && job.type !== "clear") throw needsClearing(target, "its new sync or deletion mode would erase them");
      this.update({ table: null });
    } else if (this.refreshing && this.publishMode === "replace") {
      this.update({ table: null });
    }
  }

  /** Compares the stored layout with the present one. */
  review(present: Table, doubt: Doubt | null): void {
    if (doubt) this.doubt(doubt);
    if (this.live && this.mirror) this.requireSameLayout(present);
  }

  doubt({ cause, reason }: Doubt): void {
    const { log } = this.context.job;
    if (!this.live) return;
    if (!this.mirror && cause === "unlogged") {
      if (!this.reported.has(reason)) log.warn(`${this.label}: ${reason}. No rows are appended for that.`);
      this.reported.add(reason);
    } else if (this.appendsChanges) {
      throw new RowtideError("LOG_GAP", `Changes of ${this.label} are missing: ${reason}.`, {
        hint: "Refresh the stream. That keeps its rows, appends a new copy of the table and goes on from there.",
      });
    } else {
      log.warn(`${this.label} is copied again: ${reason}.`);
      this.update({ table: null });
    }
  }

  takeLayout(table: Table): void {
    if (this.live && this.mirror) this.requireSameLayout(table);
    if (this.live) this.update({ table });
  }

  async apply(table: Table, changes: Batch, cursorBase: number): Promise<void> {
    if (!this.live) return;
    const { writer } = this.context;
    const target = await this.fit(table);
    const bytes = changes.data.length;
    const batch = stamp(changes, { target, key: table.key, mirror: this.mirror, cursorBase });
    const net = this.mirror ? fold(batch, target, this.softDelete) : null;
    await (net ? writer.merge(target, net) : writer.append(target, batch));
    this.meter.count(batch, bytes, net?.batch);
  }

  async truncate(mark: DeletionMark): Promise<void> {
    if (!this.mirror) this.doubt({ cause: "unlogged", reason: "it was truncated, which removes every row" });
    else if (this.live) await this.context.writer.empty(this.state.target, this.softDelete ? mark : null);
  }

  /** Copies the table into staging and publishes it. The checkpoint must stand at the snapshot's position. */
  async copy(snapshot: Snapshot, table: Table): Promise<void> {
    const { job, writer, checkpoint } = this.context;
    const { published, keepsHistory, target: previous } = this.state;
    const target = this.planner.next(table, this.state);
    const cursorBase = ++checkpoint.cursor;
    const mark = { time: formatInstant(nowInMicroseconds()), cursor: String(cursorBase) };
    const rowsBefore = this.meter.rows;
    this.meter.enter("copying", table.estimatedRows);

    await writer.stage(target);
    await this.fillStaging(snapshot, table, target, cursorBase);
    reach("before-publish");
    // Rows that were only a copy of the source, in an earlier mode, must not be doubled by this one.
    await writer.publish(target, published ? previous : null, keepsHistory ? this.publishMode : "replace", mark);
    reach("after-publish");

    this.fittedTo = null;
    this.update({
      target,
      published: true,
      mode: this.settings.syncMode,
      keepsHistory: this.publishMode !== "replace",
      table: this.logged ? table : null,
      copiedBy: job.id,
    });
    job.log.info(`${this.label}: copied ${counted(this.meter.rows - rowsBefore, "row")} to ${displayName(target)}.`);
    this.meter.enter("done");
  }

  async clear(): Promise<void> {
    if (this.state.published) await this.context.writer.empty(this.state.target, null);
    this.forgetRows();
    this.context.job.log.info(`${this.label}: cleared.`);
  }

  syncedColumns(table: Table): readonly Column[] {
    return this.planner.syncedColumns(table, this.state);
  }

  /** The target falls behind the checkpoint, and only a copy can bring it back. */
  fallBehind(): void {
    if (this.live) this.update({ table: null });
  }

  private async fillStaging(snapshot: Snapshot, table: Table, target: Target, cursor: number): Promise<void> {
    const { job, writer } = this.context;
    const columns = this.syncedColumns(table);
    const sameTypes = columns.every(
      ({ postgresType }, index) => postgresType !== undefined && postgresType === target.columns[index]!.postgresType,
    );
    if (sameTypes && snapshot.readBinary && writer.writeStagedBinary) {
      for await (const rows of snapshot.readBinary(table, columns)) {
        await writer.writeStagedBinary(target, rows, this.logged ? copyStamps(rows.commit, cursor) : []);
        this.meter.add(rows.rowCount, rows.bytes.length);
      }
      return;
    }
    for await (const rows of snapshot.read(table, columns)) {
      job.signal.throwIfAborted();
      const bytes = rows.data.length;
      const batch = stamp(rows, { target, key: [], mirror: false, cursorBase: cursor });
      await writer.writeStaged(target, batch);
      this.meter.count(batch, bytes);
    }
  }

  private forgetRows(): void {
    this.update({ mode: null, keepsHistory: false, table: null, copiedBy: null });
  }

  private requireSameLayout(table: Table): void {
    if (!sameLayout(this.planner.targetFor(table, this.state), this.state.target)) {
      this.doubt({ cause: "unlogged", reason: "its synced columns or its key changed" });
    }
  }

  /** Brings the target's columns in line with the layout of the changes that come next. */
  private async fit(table: Table): Promise<Target> {
    if (table !== this.fittedTo) {
      const previous = this.state.target;
      const target = this.planner.next(table, this.state);
      if (!sameLayout(target, previous)) await this.context.writer.alter(target, previous);
      if (JSON.stringify(target) !== JSON.stringify(previous)) this.update({ target });
      this.fittedTo = table;
    }
    return this.state.target;
  }

  private update(change: Partial<StreamState>): void {
    this.context.checkpoint.update(this.entry, change);
  }
}
