import {
  type Batch,
  type Column,
  type Commit,
  type DeletionMark,
  type Doubt,
  displayName,
  formatInstant,
  isIncremental,
  type Lineage,
  type PublishMode,
  RowtideError,
  readsLog,
  type StreamSettings,
  type Table,
  type Target,
  type Writer,
} from "@rowtide/core";
import { BEHIND, type Checkpoint, EMPTIED, type StreamState } from "../checkpoint.ts";
import type { Job } from "../job.ts";
import { widenedInPlace } from "../log/replay.ts";
import { withoutRowKey } from "../mappers/disguise.ts";
import { noteShape, reviewMappers } from "../mappers/edits.ts";
import type { Shape } from "../mappers/shape.ts";
import type { ProgressMeter } from "../progress.ts";
import { deliver, shapeRows } from "../rows/delivery.ts";
import { carryAliases, withAliases } from "../schema/aliases.ts";
import { describeTransition, type SchemaChange, schemaChange } from "../schema/changes.ts";
import { carryCursor, carryIgnored, Transition } from "../schema/lineage.ts";
import type { Tail } from "../tail/tail.ts";
import type { Plan } from "../target/layout.ts";
import { KEY_CHANGED, TargetPlanner, whyRefill } from "../target/planner.ts";
import { requireCommonKey, shareLayout } from "../target/shards.ts";

export interface StreamContext {
  readonly job: Job;
  readonly writer: Writer;
  readonly checkpoint: Checkpoint;
  readonly logColumns: readonly Column[];
  readonly tail: Tail;
}

/** One stream during one attempt: its stored state, and what each thing that the source says does to its target. */
export class Stream {
  readonly settings: StreamSettings;
  readonly label: string;
  /** Whether it is read from the log. */
  readonly logged: boolean;
  readonly isIncremental: boolean;
  readonly mirror: boolean;
  /** Whether it keeps each version of a row. */
  readonly versioned: boolean;
  /** Whether a change acts on the rows that are there, as in a mirror or a history. */
  readonly keyed: boolean;
  readonly softDelete: boolean;
  readonly meter: ProgressMeter;
  /** Whether the job's `only` includes it. */
  readonly chosen: boolean;
  readonly context: StreamContext;
  readonly planner: TargetPlanner;
  /** Its name in the checkpoint. */
  readonly entry: string;
  private readonly reported = new Set<string>();
  /** The source layout that the target was last fitted to. */
  private fittedTo: Table | null = null;

  constructor(settings: StreamSettings, entry: string, chosen: boolean, meter: ProgressMeter, context: StreamContext) {
    this.settings = settings;
    this.entry = entry;
    this.chosen = chosen;
    this.meter = meter;
    this.context = context;
    this.label = displayName(settings);
    this.logged = readsLog(settings);
    this.isIncremental = isIncremental(settings.syncMode);
    this.mirror = settings.syncMode === "incremental_deduped_history";
    this.versioned = settings.syncMode === "incremental_history";
    this.keyed = this.mirror || this.versioned;
    this.softDelete = this.mirror && this.logged && context.job.destination.deletion === "soft";
    this.planner = new TargetPlanner(settings, context.job, context.logColumns);
  }

  get state(): StreamState {
    return this.context.checkpoint.streams.get(this.entry)!;
  }

  /** Whether its target, or its staged copy, is up to date with the checkpoint, so that changes can carry it on. */
  get current(): boolean {
    return this.state.live || this.state.staged !== undefined;
  }

  get needsCopy(): boolean {
    const { live, replaced, stale, copiedBy } = this.state;
    if (!this.logged && !this.chosen) return false;
    if (this.isIncremental) return !live || replaced === true || stale === true || this.refreshing;
    return copiedBy !== this.context.job.id;
  }

  /** Whether its rows would be wrong, not merely late, if changes were skipped. */
  get appendsChanges(): boolean {
    return this.logged && !this.mirror && this.state.live && !this.refreshing;
  }

  /** Whether a value that the log leaves out cannot be taken from an earlier row at the destination. */
  get needsWholeRows(): boolean {
    const { partial, stale, staged } = this.state;
    if (!this.keyed || this.context.job.destination.isWriteOnly) return !this.settings.outbox;
    // Such a source has nowhere to look a value up, and the destination notes what it lacks.
    if (this.context.job.source.replaysLog) return false;
    const filters = this.planner.tracker.rules.condition !== undefined;
    return partial === true || stale === true || staged?.through === null || filters;
  }

  get publishMode(): PublishMode {
    if (this.versioned) return "add-versions";
    if (this.softDelete) return "mark-deleted";
    return this.mirror || this.settings.syncMode === "full_refresh_overwrite" ? "replace" : "append";
  }

  /** What, beside the mode, decides which rows are read, by the names that the stored layout has for it. */
  get readBy(): string | undefined {
    const { cursorField, primaryKey } = withAliases(this.settings, this.state.aliases);
    return cursorField && JSON.stringify([cursorField, primaryKey]);
  }

  /** Its target, as logs name it. */
  get targetLabel(): string {
    return this.context.job.destination.nameInLogs ?? displayName(this.state.target);
  }

  /** What a staged copy is good for. */
  get purpose(): string {
    return JSON.stringify([this.settings.syncMode, this.readBy]);
  }

  /** What its mappers do to the layout that was last noted. */
  get shape(): Shape {
    return this.planner.shapeOf(this.state.table!, this.state);
  }

  get refreshing(): boolean {
    const { job } = this.context;
    return job.type === "refresh" && this.chosen && this.state.copiedBy !== job.id;
  }

  update(change: Partial<StreamState>): void {
    const earlier = this.state;
    this.context.checkpoint.update(this.entry, change);
    if (change.target) shareLayout(this.context.checkpoint, this.entry, earlier, this.planner.typed);
  }

  /** Gives up its place in the log, so that it needs a new copy. */
  fallBehind(): void {
    if (this.current) this.update(BEHIND);
  }

  forgetRows(): void {
    this.update({ ...EMPTIED, parked: undefined });
  }

  syncedColumns(table: Table): readonly Column[] {
    return this.planner.syncedColumns(table, this.state);
  }

  /** Falls behind if the settings now ask for another cursor, or for columns that its rows do not have. */
  reviewSettings(ahead?: Transition): void {
    if (this.state.live && this.state.readBy !== this.readBy) this.fallBehind();
    if (ahead) reviewMappers(this, ahead);
    this.doubtUnlessFit(() => false);
  }

  /** Does what its mode needs when the log cannot be trusted for its table: a new copy, a warning, or a stop. */
  doubt({ cause, reason: given }: Doubt): void {
    const { log } = this.context.job;
    if (!this.current) return;
    const reason = this.settings.mappers ? withoutRowKey(given) : given;
    if (cause === "replaced" && !this.state.replaced)
      this.report(schemaChange(this.settings, "table_replaced", reason));
    if (this.mirror || !this.state.live || (cause === "gap" && !this.appendsChanges)) {
      log.warn(`${this.label} is copied again: ${reason}.`);
      this.fallBehind();
    } else if (cause === "replaced") {
      this.update({ replaced: true });
    } else if (cause === "unlogged" && this.versioned) {
      if (!this.state.stale) log.warn(`${this.label} is compared with a new copy: ${reason}.`);
      this.update({ stale: true });
    } else if (cause === "unlogged") {
      if (!this.reported.has(reason) && !this.settings.outbox)
        log.warn(`${this.label}: ${reason}. No rows are appended for that.`);
      this.reported.add(reason);
    } else {
      throw new RowtideError("LOG_GAP", `Changes of ${this.label} are missing: ${reason}.`, {
        hint: "Refresh the stream. That keeps its rows, appends a new copy of the table and goes on from there.",
      });
    }
  }

  report(change: SchemaChange): void {
    const { job } = this.context;
    job.log.warn(change.message);
    job.onSchemaChange?.(change);
  }

  /** Notes the source's next layout. The destination is not altered before `fit` or a copy. */
  takeLayout(table: Table, lineage?: Lineage): void {
    const { table: stored, target, aliases, bearers, cursor } = this.state;
    this.fittedTo = null;
    if (!stored) {
      this.update({ table, bearers: this.planner.tracker.begin(table) });
      noteShape(this);
      return;
    }
    const transition = new Transition(stored, table, lineage);
    const changes = describeTransition(this.settings, transition);
    for (const change of changes) this.report(change);
    const { cursorField } = withAliases(this.settings, aliases);
    const carried = cursor && carryCursor(cursor, cursorField!, transition);
    if (cursor && !carried) this.fallBehind();
    this.update({
      table,
      target: transition.carry(target),
      aliases: carryAliases(this.settings, aliases, transition),
      ignored: carryIgnored(this.state.ignored, transition, this.planner.ignoresNewColumns(this.state)),
      bearers: this.planner.tracker.carry(transition, bearers),
      cursor: carried,
    });
    noteShape(this, transition);
    if (this.state.live) this.update({ readBy: this.readBy });
    this.reportIgnored(transition);
    if (this.state.staged && changes.length > 0)
      this.doubt({ cause: "unlogged", reason: "it was altered during its copy" });
    // Only a source that reads its log vouches for what the old rows hold in a new column.
    this.doubtUnlessFit((name) => this.logged && !table.pulled && transition.originOf(name) === undefined);
  }

  /** Brings a live target's columns in line with the source's layout. */
  async fit(): Promise<void> {
    const { table, live, target: previous } = this.state;
    if (!live || table === this.fittedTo) return;
    const { target, reshaping } = this.plan();
    if (JSON.stringify(target) !== JSON.stringify(previous)) {
      this.reportReshaping({ target, reshaping });
      await this.context.writer.alter(target, reshaping);
      this.update({ target });
    }
    this.fittedTo = table;
  }

  plan(): Plan {
    const plan = this.planner.plan(this.state.table!, this.state);
    requireCommonKey(this.context.checkpoint, this.settings, this.state.target, plan.target);
    return plan;
  }

  reportReshaping({ reshaping }: Plan): void {
    for (const { column, aside } of reshaping.successions) {
      this.context.job.log.warn(`${this.label}: the earlier values of ${column.name} are kept in the column ${aside}.`);
    }
  }

  /** Whether a copy's values reach the target as they are, so that they need not be parsed. */
  get passesValuesThrough(): boolean {
    const { table, target } = this.state;
    return this.shape.isTransparent && !target.shard && this.planner.emptiedColumns(table!, this.state).length === 0;
  }

  /** A snapshot's rows, with the `syncedColumns`, as the target takes them. */
  shapeCopied(rows: Batch, target: Target, cursor: number): Batch {
    return shapeRows(this, rows, target, cursor, "copy")!;
  }

  /**
   * Takes changes in the layout that was last noted, or a backfill's `Read` rows with the `syncedColumns`. A staged
   * copy takes those of the rows that it has.
   */
  async apply(changes: Batch, cursorBase: number): Promise<void> {
    if (!this.current) return;
    await this.fit();
    await deliver(this, changes, cursorBase);
  }

  async truncate(mark: DeletionMark, commit: Commit): Promise<void> {
    const { job, writer, tail } = this.context;
    const { live, target, staged } = this.state;
    if (live) tail.noteTruncate(this.settings, commit.time);
    if (this.keyed && live) await writer.empty(target, this.publishMode === "replace" ? null : mark);
    else if (staged && job.source.replaysLog) await writer.stage(staged.target);
    else if (!job.destination.takesEvents)
      this.doubt({ cause: "unlogged", reason: "it was truncated, which removes every row" });
    else if (this.current && !this.settings.outbox) {
      if (await writer.truncated?.(staged?.target ?? target, commit, Number(mark.cursor))) return;
      const what = `the table was truncated at ${formatInstant(commit.time)}, and no message says so`;
      this.report(schemaChange(this.settings, "table_truncated", what));
    }
  }

  async clear(): Promise<void> {
    const { job, writer } = this.context;
    const { live, published, target } = this.state;
    const needsNoCopy = live && this.settings.initialCopy === false;
    // An outbox has no rows to remove, and starting again would pass over messages.
    if (needsNoCopy && this.settings.outbox) return;
    if (published) await writer.empty(target, null);
    if (needsNoCopy && job.keepsPlace && !this.needsCopy) this.update({ partial: true });
    else this.forgetRows();
    job.log.info(`${this.label}: cleared.`);
  }

  private reportIgnored(transition: Transition): void {
    if (this.settings.selectedFields) return;
    const synced = new Set(this.planner.chosenColumns(transition.to, this.state));
    for (const { name } of transition.to.columns.filter((column) => !synced.has(column))) {
      if (transition.originOf(name) !== undefined) continue;
      this.context.job.log.warn(`${this.label}: the new column ${name} is ignored, as the connection's settings ask.`);
    }
  }

  /** Casts doubt on the rows that it has if they cannot be brought to the planned layout in place. */
  private doubtUnlessFit(isEmpty: (source: string) => boolean): void {
    const { live, staged } = this.state;
    if (staged) {
      const fits = JSON.stringify(this.plan().target) === JSON.stringify(staged.target);
      if (!fits) this.doubt({ cause: "unlogged", reason: "its synced columns changed during its copy" });
    } else if (live && this.keyed) {
      const plan = this.context.job.source.replaysLog ? widenedInPlace(this.plan()) : this.plan();
      const cannotRename = this.context.job.destination.isWriteOnly && plan.reshaping.renames.size > 0;
      const reason = cannotRename ? "a column was renamed" : whyRefill(plan, isEmpty);
      if (reason) this.doubt({ cause: "unlogged", reason });
      // Versions cannot be added by a key that the table does not have yet.
      if (reason === KEY_CHANGED) this.fallBehind();
    }
  }
}
