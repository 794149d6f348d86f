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
  type Snapshot,
  type StreamSettings,
  type Table,
  type Target,
  type TargetColumn,
  type Writer,
} from "@rowtide/core";
import type { Checkpoint, StreamState } from "./checkpoint.ts";
import { fold } from "./fold.ts";
import type { Job } from "./job.ts";
import { commonColumn, layOut, sameLayout } from "./layout.ts";
import { counted, ProgressMeter } from "./progress.ts";
import { copyStamps, stamp } from "./stamp.ts";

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
      if (erases && job.type !== "clear") throw this.needsClearing("its new sync or deletion mode would erase them");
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
    const target = this.nextTarget(table);
    const cursorBase = ++checkpoint.cursor;
    const mark = { time: formatInstant(nowInMicroseconds()), cursor: String(cursorBase) };
    const rowsBefore = this.meter.rows;
    this.meter.enter("copying", table.estimatedRows);

    await writer.stage(target);
    await this.fillStaging(snapshot, table, target, cursorBase);
    // Rows that were only a copy of the source, in an earlier mode, must not be doubled by this one.
    await writer.publish(target, published ? previous : null, keepsHistory ? this.publishMode : "replace", mark);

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
    if (!sameLayout(this.targetFor(table), this.state.target)) {
      this.doubt({ cause: "unlogged", reason: "its synced columns or its key changed" });
    }
  }

  /** Brings the target's columns in line with the layout of the changes that come next. */
  private async fit(table: Table): Promise<Target> {
    if (table !== this.fittedTo) {
      const previous = this.state.target;
      const target = this.nextTarget(table);
      if (!sameLayout(target, previous)) await this.context.writer.alter(target, previous);
      if (JSON.stringify(target) !== JSON.stringify(previous)) this.update({ target });
      this.fittedTo = table;
    }
    return this.state.target;
  }

  /** The target for a layout that is about to be written. It reports the columns that come and go. */
  private nextTarget(table: Table): Target {
    const { log } = this.context.job;
    const { target: previous, published, keepsHistory } = this.state;
    const target = this.targetFor(table);
    if (!published) return target;
    const stored = storedColumns(previous);
    for (const column of target.columns) {
      const old = stored.get(column.name);
      if (!old) log.info(`${this.label}: the column ${column.name} is added.`);
      else if (keepsHistory && this.typed && !commonColumn(old, column)) {
        throw this.needsClearing(`${column.source} changed from ${old.sourceType} to ${column.sourceType}`);
      }
    }
    for (const { name } of target.kept.filter((column) => previous.columns.includes(column))) {
      log.warn(`${this.label}: the column ${name} is no longer synced. It stays at the destination.`);
    }
    if (!this.settings.selectedFields) {
      const synced = new Set(target.columns.map((column) => column.source));
      for (const { name } of table.columns.filter((column) => !synced.has(column.name))) {
        log.warn(`${this.label}: the new column ${name} is ignored, as the connection's settings ask.`);
      }
    }
    if (keepsHistory && this.mirror && String(target.key) !== String(previous.key)) {
      throw this.needsClearing("its key changed");
    }
    return target;
  }

  private targetFor(table: Table): Target {
    const { job } = this.context;
    const { target: previous, keepsHistory } = this.state;
    const request = {
      columns: this.syncedColumns(table),
      logColumns: this.logged ? this.context.logColumns : null,
      key: this.mirror ? table.key : [],
    };
    const target = layOut(request, previous, job.destination.naming);
    if (!keepsHistory || !this.typed) return target;
    const stored = storedColumns(previous);
    const columns = target.columns.map((column) => commonColumn(stored.get(column.name) ?? column, column) ?? column);
    return { ...target, columns };
  }

  /** Whether the destination fixes a type for each column, as a database does and a file of JSON does not. */
  private get typed(): boolean {
    return this.context.job.destination.deletion !== null;
  }

  syncedColumns(table: Table): readonly Column[] {
    const { published, target } = this.state;
    const frozen = published && !this.context.job.connection.propagateColumns;
    const names = this.settings.selectedFields ?? (frozen ? [...target.columns, ...target.kept].map(sourceOf) : null);
    if (!names) return table.columns;
    const synced = new Set([...names, ...(this.logged ? table.key : [])]);
    return table.columns.filter((column) => synced.has(column.name));
  }

  private needsClearing(reason: string): RowtideError {
    return new RowtideError(
      "STREAM_NEEDS_CLEARING",
      `${displayName(this.state.target)} holds rows that the source may no longer have, and ${reason}.`,
      { hint: "To keep them, give the stream another destination name. To give them up, clear the stream." },
    );
  }

  private update(change: Partial<StreamState>): void {
    this.context.checkpoint.update(this.entry, change);
  }
}

function sourceOf(column: TargetColumn): string | null {
  return column.source;
}

function storedColumns(target: Target): Map<string, TargetColumn> {
  return new Map([...target.columns, ...target.kept].map((column) => [column.name, column]));
}
