import { isDeepStrictEqual } from "node:util";
import { type Column, chosenColumns, isIncremental, readsLog, type StreamSettings, type Table } from "@rowtide/core";
import type { StreamState } from "./checkpoint.ts";
import type { Job } from "./job.ts";
import { layOut, type Plan, sameType, storedColumns } from "./layout.ts";
import { withAliases } from "./lineage.ts";

/** Decides which columns, types and key a stream's target needs for a layout of the source, given what it holds. */
export class TargetPlanner {
  private readonly settings: StreamSettings;
  private readonly job: Job;
  private readonly logColumns: readonly Column[];

  constructor(settings: StreamSettings, job: Job, logColumns: readonly Column[]) {
    this.settings = settings;
    this.job = job;
    this.logColumns = logColumns;
  }

  plan(table: Table, state: StreamState): Plan {
    const { settings, job } = this;
    // A database fixes a name and a type for each column. A file of JSON does not.
    const typed = job.destination.deletion !== null;
    const mirror = settings.syncMode === "incremental_deduped_history";
    const request = {
      columns: this.syncedColumns(table, state),
      logColumns: readsLog(settings) ? this.logColumns : null,
      key: mirror ? this.keyOf(table, state) : [],
      renames: job.connection.schemaPolicy !== "ignore",
      keepsDropped: typed && state.mode !== null && (mirror || state.keepsHistory),
      keepsRows: typed && state.keepsHistory,
    };
    return layOut(request, state.target, job.destination.naming);
  }

  keyOf(table: Table, state: StreamState): readonly string[] {
    if (table.key.length > 0) return table.key;
    const { primaryKey = [] } = withAliases(this.settings, state.aliases);
    return primaryKey.every((name) => table.columns.some((column) => column.name === name)) ? primaryKey : [];
  }

  syncedColumns(table: Table, state: StreamState): readonly Column[] {
    const { selectedFields, cursorField, primaryKey = [], syncMode } = withAliases(this.settings, state.aliases);
    const frozen = state.published && this.job.connection.schemaPolicy === "ignore";
    const stored = frozen ? storedColumns(state.target).flatMap(({ source }) => source ?? []) : undefined;
    const chosen = selectedFields ?? stored;
    const needed = [...primaryKey, ...(cursorField ? [cursorField] : [])];
    return chosenColumns(table, chosen && [...chosen, ...needed], isIncremental(syncMode));
  }
}

/** Why a mirror's rows cannot be brought to the plan in place, if they cannot. `isEmpty` columns hold only nulls. */
export function whyRefill({ target, reshaping }: Plan, isEmpty: (source: string) => boolean): string | null {
  if (!isDeepStrictEqual(target.key, reshaping.after.key)) return "its key changed";
  const synced = new Set(reshaping.before.columns.map(({ source }) => source));
  const stored = new Map(storedColumns(reshaping.after).map((column) => [column.name, column]));
  for (const column of target.columns) {
    const { name, source } = column;
    if (source === null) continue;
    if (!synced.has(source) && !isEmpty(source)) return `its rows have no values yet for ${source}`;
    const emptied = reshaping.successions.some(({ successor }) => successor === column) && !isEmpty(source);
    if (emptied || !sameType(stored.get(name) ?? column, column)) return `the type of ${source} changed`;
  }
  return null;
}
