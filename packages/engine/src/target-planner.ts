import {
  type Column,
  chosenColumns,
  displayName,
  isLogged,
  RowtideError,
  type StreamSettings,
  type Table,
  type Target,
  type TargetColumn,
} from "@rowtide/core";
import type { StreamState } from "./checkpoint.ts";
import type { Job } from "./job.ts";
import { commonColumn, layOut } from "./layout.ts";

/** Decides which columns, types and key a stream's target needs for a layout of the source, given what it holds. */
export class TargetPlanner {
  private readonly settings: StreamSettings;
  private readonly job: Job;
  private readonly logColumns: readonly Column[];
  private readonly label: string;
  private readonly logged: boolean;
  private readonly mirror: boolean;

  constructor(settings: StreamSettings, job: Job, logColumns: readonly Column[]) {
    this.settings = settings;
    this.job = job;
    this.logColumns = logColumns;
    this.label = displayName(settings);
    this.logged = isLogged(settings.syncMode);
    this.mirror = settings.syncMode === "incremental_deduped_history";
  }

  /** The target for a layout that is about to be written. It reports the columns that come and go. */
  next(table: Table, state: StreamState): Target {
    const { log } = this.job;
    const { target: previous, published, keepsHistory } = state;
    const target = this.targetFor(table, state);
    if (!published) return target;
    const stored = storedColumns(previous);
    for (const column of target.columns) {
      const old = stored.get(column.name);
      if (!old) log.info(`${this.label}: the column ${column.name} is added.`);
      else if (keepsHistory && this.typed && !commonColumn(old, column)) {
        throw needsClearing(previous, `${column.source} changed from ${old.sourceType} to ${column.sourceType}`);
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
      throw needsClearing(previous, "its key changed");
    }
    return target;
  }

  targetFor(table: Table, state: StreamState): Target {
    const { job } = this;
    const { target: previous, keepsHistory } = state;
    const request = {
      columns: this.syncedColumns(table, state),
      logColumns: this.logged ? this.logColumns : null,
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
    return this.job.destination.deletion !== null;
  }

  syncedColumns(table: Table, state: StreamState): readonly Column[] {
    const { published, target } = state;
    const frozen = published && !this.job.connection.propagateColumns;
    const stored = frozen ? [...target.columns, ...target.kept].flatMap(({ source }) => source ?? []) : undefined;
    return chosenColumns(table, this.settings.selectedFields ?? stored, this.logged);
  }
}

export function needsClearing(target: Target, reason: string): RowtideError {
  return new RowtideError(
    "STREAM_NEEDS_CLEARING",
    `${displayName(target)} holds rows that the source may no longer have, and ${reason}.`,
    { hint: "To keep them, give the stream another destination name. To give them up, clear the stream." },
  );
}

function storedColumns(target: Target): Map<string, TargetColumn> {
  return new Map([...target.columns, ...target.kept].map((column) => [column.name, column]));
}
