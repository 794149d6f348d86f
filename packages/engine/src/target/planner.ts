import { isDeepStrictEqual } from "node:util";
import {
  type Column,
  chosenColumns,
  type EventOrigin,
  isIncremental,
  readsLog,
  type StreamSettings,
  sameType,
  storedColumns,
  type Table,
  type Target,
} from "@rowtide/core";
import type { StreamState } from "../checkpoint.ts";
import type { Job } from "../job.ts";
import { BearerTracker, columnMeant } from "../mappers/bearers.ts";
import { withFields } from "../mappers/outbox.ts";
import { hidesValues, invalidMapper, requireIdentity } from "../mappers/rules.ts";
import { Shape } from "../mappers/shape.ts";
import { namesOf } from "../rows/columns.ts";
import { withAliases } from "../schema/aliases.ts";
import { layOut, type PlacedColumn, type Plan, type WantedColumn } from "./layout.ts";
import { layOutShard } from "./shard-layout.ts";

/** Decides which columns, types and key a stream's target needs for a layout of the source, given what it holds. */
export class TargetPlanner {
  readonly tracker: BearerTracker;
  /** A database fixes a name and a type for each column. A file of JSON does not. */
  readonly typed: boolean;
  private lastShape: Shape | undefined;
  private lastPlan: { readonly table: Table; readonly state: StreamState; readonly plan: Plan } | undefined;
  private readonly settings: StreamSettings;
  private readonly job: Job;
  private readonly logColumns: readonly Column[];

  constructor(settings: StreamSettings, job: Job, logColumns: readonly Column[]) {
    this.settings = settings;
    this.job = job;
    this.logColumns = logColumns;
    this.tracker = new BearerTracker(settings);
    this.typed = job.destination.deletion !== null;
  }

  /** A sync asks twice for each stream: when it reviews the layout, and before it writes. */
  plan(table: Table, state: StreamState): Plan {
    if (this.lastPlan?.table !== table || this.lastPlan.state !== state)
      this.lastPlan = { table, state, plan: this.planAnew(table, state) };
    return this.lastPlan.plan;
  }

  private planAnew(table: Table, state: StreamState): Plan {
    const { settings, job, typed } = this;
    const mirror = settings.syncMode === "incremental_deduped_history";
    const versioned = settings.syncMode === "incremental_history" || undefined;
    const shape = this.shapeOf(table, state);
    const key = this.keyOf(table, state);
    requireIdentity(withAliases(settings, state.aliases), key, (column) => shape.treatmentOf(column));
    const columns = this.writtenColumns(table, state);
    const request = {
      columns,
      hidden: namesOf(columns).filter((name) => hidesValues(shape.treatmentOf(name))),
      logColumns: readsLog(settings) ? this.logColumns : null,
      key: mirror || versioned ? key : [],
      keyMayBeNull: table.keyMayBeNull,
      renames: job.connection.schemaPolicy !== "ignore",
      keepsDropped: typed && state.mode !== null && (mirror || state.keepsHistory),
      keepsRows: typed && state.keepsHistory,
    };
    const arrange = typed && state.target.shard ? layOutShard : layOut;
    const { target, reshaping } = arrange(request, state.target, job.destination.naming);
    const origin = job.destination.takesEvents && this.originOf(target, shape, key);
    return { target: { ...target, versioned, origin }, reshaping };
  }

  shapeOf(table: Table, { bearers }: StreamState): Shape {
    if (this.lastShape?.table !== table || this.lastShape.bearers !== bearers)
      this.lastShape = new Shape(this.tracker.rules, table, bearers, this.job.connection.hashKey);
    return this.lastShape;
  }

  keyOf(table: Table, state: StreamState): readonly string[] {
    if (table.key.length > 0) return table.key;
    const { primaryKey = [] } = withAliases(this.settings, state.aliases);
    return primaryKey.every((name) => table.columns.some((column) => column.name === name)) ? primaryKey : [];
  }

  /** The columns to read: those that are delivered, and those that rows are filtered by. */
  syncedColumns(table: Table, state: StreamState): readonly Column[] {
    const delivered = this.deliveredColumns(table, state);
    const { tested } = this.shapeOf(table, state);
    if (tested.length === 0) return delivered;
    return chosenColumns(table, [...delivered.map(({ name }) => name), ...tested], false);
  }

  /** Those that the settings choose, before the mappers have their say. */
  chosenColumns(table: Table, state: StreamState): readonly Column[] {
    const { selectedFields, cursorField, primaryKey = [], syncMode } = withAliases(this.settings, state.aliases);
    const chosen = selectedFields ?? (this.ignoresNewColumns(state) ? admittedColumns(state) : undefined);
    const needed = [...primaryKey, ...(cursorField ? [cursorField] : [])];
    return chosenColumns(table, chosen && [...chosen, ...needed], isIncremental(syncMode));
  }

  ignoresNewColumns({ published, target, mode }: StreamState): boolean {
    return published && (!target.shard || mode !== null) && this.job.connection.schemaPolicy === "ignore";
  }

  /** Those that were excluded once a mirror had them. They get nulls, so that it does not go on showing their values. */
  emptiedColumns(table: Table, state: StreamState): readonly Column[] {
    if (this.settings.syncMode !== "incremental_deduped_history") return [];
    const shape = this.shapeOf(table, state);
    const stored = new Set(storedColumns(state.target).map(({ source }) => source));
    return table.columns.filter(({ name }) => stored.has(name) && shape.treatmentOf(name).excluded);
  }

  /** An emptied column makes way for one that is delivered under its name. */
  private writtenColumns(table: Table, state: StreamState): WantedColumn[] {
    const shape = this.shapeOf(table, state);
    const nameOf = (column: Column): string => shape.wanted(column).as ?? column.name;
    const delivered = new Set(this.deliveredColumns(table, state));
    const emptied = new Set(this.emptiedColumns(table, state));
    const taken = new Set([...delivered].map(nameOf));
    return table.columns
      .filter((column) => delivered.has(column) || emptied.has(column))
      .map((column) =>
        emptied.has(column) && taken.has(nameOf(column))
          ? { ...shape.wanted(column), as: `${nameOf(column)}_old` }
          : shape.wanted(column),
      );
  }

  private deliveredColumns(table: Table, state: StreamState): readonly Column[] {
    const shape = this.shapeOf(table, state);
    return this.chosenColumns(table, state).filter(({ name }) => !shape.treatmentOf(name).excluded);
  }

  private originOf({ columns, shard }: Target, { table, bearers }: Shape, sourceKey: readonly string[]): EventOrigin {
    const { namespace, name, outbox } = this.settings;
    const nameOf = (source: string | undefined): string | undefined =>
      columns.find((column) => column.source === source)?.name;
    const fieldOf = (field: string): string => {
      const found = nameOf(columnMeant(this.tracker.rules.sourceOf(field), table, bearers));
      if (found !== undefined) return found;
      throw invalidMapper(`The outbox ${name} has changes without ${field}.`, "Name a column that all its rows have.");
    };
    const own = sourceKey.flatMap((source) => nameOf(source) ?? []);
    const key = own.length > 0 && own.length === sourceKey.length ? [...own, ...(shard ? [shard.column] : [])] : [];
    const { keyMayBeNull } = table;
    return {
      ...this.job.source.origin,
      namespace,
      name,
      key,
      keyMayBeNull,
      outbox: outbox && withFields(outbox, fieldOf),
    };
  }
}

/** Beside the stored ones, those that only the stream's settings have kept out so far. */
function admittedColumns({ target, table, ignored = [] }: StreamState): string[] {
  const known = namesOf(table?.columns ?? []).filter((name) => !ignored.includes(name));
  return [...storedColumns(target).flatMap(({ source }) => source ?? []), ...known];
}

export const KEY_CHANGED = "its key changed";

/** Why a mirror's rows cannot be brought to the plan in place, if they cannot. `isEmpty` columns hold only nulls. */
export function whyRefill({ target, reshaping }: Plan, isEmpty: (source: string) => boolean): string | null {
  const { key, keyMayBeNull } = reshaping.after;
  if (!isDeepStrictEqual(target.key, key) || (target.keyMayBeNull && !keyMayBeNull)) return KEY_CHANGED;
  const synced = new Set(reshaping.before.columns.map(({ source }) => source));
  const stored = new Map<string, PlacedColumn>(storedColumns(reshaping.after).map((column) => [column.name, column]));
  for (const column of target.columns) {
    const { name, source } = column;
    if (source === null) continue;
    // A shard's new column takes up the table's column of that name, with whatever the shard had in it.
    const isReused = target.shard !== undefined && stored.has(name) && !stored.get(name)!.foreign;
    if (!synced.has(source) && (isReused || !isEmpty(source))) return `its rows have no values yet for ${source}`;
    const emptied = reshaping.successions.some(({ successor }) => successor === column) && !isEmpty(source);
    if (emptied || !sameType(stored.get(name) ?? column, column)) return `the type of ${source} changed`;
  }
  return null;
}
