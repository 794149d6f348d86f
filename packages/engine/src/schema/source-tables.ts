import {
  type Doubt,
  displayName,
  type Position,
  type SourceSession,
  sameDefinition,
  type Table,
  type TableName,
  TablesAltered,
  tableId,
} from "@rowtide/core";
import { obstacleToMode } from "../choice/modes.ts";
import type { Job } from "../job.ts";
import { namesOf } from "../rows/columns.ts";
import { blamingStream } from "../stream/parking.ts";
import type { Stream } from "../stream/stream.ts";
import { backdateAliases, withAliases } from "./aliases.ts";
import { describeTransition, layoutToken, ReviewNeeded, type SchemaChange, schemaChange } from "./changes.ts";
import { Transition } from "./lineage.ts";

const REPLACED: Doubt = { cause: "replaced", reason: "another table has taken its name" };

/** How often a read with no end looks for DDL that the log does not show, and for tables that have come back. */
const WATCH_MS = 5000;
const RARE_WATCH_MS = 60_000;
/** With very many tables, it takes no more than this share of the time. */
const WATCH_SHARE = 1 / 50;

function isAlike(a: Table | undefined, b: Table | undefined): boolean {
  return a && b ? sameDefinition(a, b) : a === b;
}

/**
 * Which table of the source each stream stands for, and what has been done to it. That is the table with the stream's
 * name. While there is none, the stream follows its table under the name that it was given.
 */
export class SourceTables {
  private readonly job: Job;
  private readonly source: SourceSession;
  private readonly streams: readonly Stream[];
  private readonly claimed: ReadonlySet<string>;
  private readonly renames = new Map<Stream, SchemaChange>();
  /** As they were before any position was taken. */
  atStart: ReadonlyMap<Stream, Table> = new Map();
  /** The streams whose tables exist, with their layouts at the last review. */
  present: ReadonlyMap<Stream, Table> = new Map();
  /** The signal table as it was at the start. Nothing is stored of it. */
  signals: Table | undefined;
  private watched = { position: null as Position | null, looks: 0, at: Date.now(), tookMs: 0 };

  constructor(job: Job, source: SourceSession, streams: readonly Stream[]) {
    this.job = job;
    this.source = source;
    this.streams = streams;
    this.claimed = new Set(job.connection.streams.map(tableId));
  }

  get names(): TableName[] {
    const { signalTable } = this.job.connection;
    const own = this.streams.flatMap((stream) => [stream.settings, ...this.followedName(stream)]);
    return signalTable && !own.some((name) => tableId(name) === tableId(signalTable)) ? [...own, signalTable] : own;
  }

  /** The present layouts. Those of a source that `replaysLog` are as far as its log has been read. */
  async describe(): Promise<Table[]> {
    if (!this.job.source.replaysLog) return this.source.describe(this.names);
    const unknown = this.streams.flatMap(({ state, settings }) => (state.table ? [] : settings));
    return [...this.streams.flatMap(({ state }) => state.table ?? []), ...(await this.source.describe(unknown))];
  }

  async locate(position: Position | null): Promise<void> {
    let tables = await this.describe();
    const existing = new Set(tables.map(tableId));
    for (const stream of this.streams) {
      const { table: stored, gone } = stream.state;
      if (!stored || gone) continue;
      const isOwn = (name: TableName): boolean => tableId(name) === tableId(stream.settings);
      // The table that it followed has become a stream of its own.
      if (!isOwn(stored) && this.claimed.has(tableId(stored))) stream.fallBehind();
      if (existing.has(tableId(stored))) continue;
      const renamed = await this.source.findRenamed?.(stored, stream.logged && stream.current ? position : null);
      const taken = (name: TableName): boolean => this.claimed.has(tableId(name)) || existing.has(tableId(name));
      if (!renamed || (!isOwn(renamed) && (taken(renamed) || existing.has(tableId(stream.settings))))) continue;
      const renamedTo = { namespace: renamed.namespace, name: renamed.name };
      const what = `the table is now called ${displayName(renamed)}, and is followed under that name`;
      this.renames.set(stream, { ...schemaChange(stream.settings, "table_renamed", what), renamedTo });
      stream.update({ table: renamed });
    }
    if (this.renames.size > 0) tables = await this.describe();
    this.atStart = this.match(tables);
    this.signals = this.findSignals(tables);
    const { signalTable } = this.job.connection;
    if (signalTable && !this.signals) {
      this.job.log.warn(`No signals are read: ${displayName(signalTable)} is gone, or its changes cannot be captured.`);
    }
  }

  /** Throws unless the tables that are read from the log are still as they were at the start. */
  async requireUnaltered(): Promise<void> {
    const tables = await this.describe();
    if (!this.areAsAtStart(this.match(tables)) || !isAlike(this.signals, this.findSignals(tables)))
      throw new TablesAltered();
  }

  /** The same now and then, for a read with no end. DDL moves the log, so a server at rest is not asked. */
  async watch(position: Position): Promise<void> {
    const last = this.watched;
    const lacksTable = this.atStart.size < this.streams.length || (this.job.connection.signalTable && !this.signals);
    const pause = Math.max(
      this.source.lineageBetween || lacksTable ? WATCH_MS : RARE_WATCH_MS,
      last.tookMs / WATCH_SHARE,
    );
    const began = Date.now();
    // Where each table has a log of its own, one can begin while the others rest.
    const looks = position === last.position && !(lacksTable && this.job.source.replaysLog) ? last.looks : 0;
    // DDL is in the log a moment before the catalog shows it, so each position gets two looks.
    if (began - last.at < pause || looks === 2) return;
    await this.requireUnaltered();
    this.watched = { position, looks: looks + 1, at: Date.now(), tookMs: Date.now() - began };
  }

  /** Whether a read with no end may follow one that has reached a position taken since the start. */
  get areSteady(): boolean {
    return this.areAsAtStart(this.present);
  }

  private areAsAtStart(tables: ReadonlyMap<Stream, Table>): boolean {
    return this.streams.every((stream) => !stream.logged || isAlike(this.atStart.get(stream), tables.get(stream)));
  }

  private findSignals(tables: readonly Table[]): Table | undefined {
    const { signalTable } = this.job.connection;
    return signalTable && tables.find((table) => tableId(table) === tableId(signalTable) && !table.captureObstacle);
  }

  /** Takes in the present layouts. Those of streams that are read from the log count only `withLogged`. */
  async review(tables: readonly Table[], withLogged = true): Promise<void> {
    const found = this.match(tables);
    const reviewed = this.streams.filter((stream) => withLogged || !stream.logged);
    this.present = new Map(
      this.streams.flatMap((stream): [Stream, Table][] => {
        const table = (withLogged || !stream.logged ? found : this.present).get(stream);
        return table ? [[stream, table]] : [];
      }),
    );
    if (this.job.connection.schemaPolicy === "disable_connection") this.requireApproval(reviewed);
    for (const [stream, change] of this.renames) stream.report(change);
    this.renames.clear();
    for (const stream of reviewed) {
      const table = found.get(stream);
      if (table) await blamingStream(stream, () => this.reviewOne(stream, table));
    }
  }

  /** The layout that the log leads the stream to, if the table that it has followed so far is still its own. */
  layoutAheadOf(stream: Stream): Table | undefined {
    const { replaced, table } = stream.state;
    // One that has vanished since the start may just have been renamed.
    return replaced ? undefined : (this.present.get(stream) ?? (this.atStart.has(stream) ? table! : undefined));
  }

  /** Gives the stream its present layout, for a source whose log may say nothing of it or which has no log. */
  applyPresentLayout(stream: Stream): void {
    const [stored, present] = [stream.state.table, this.present.get(stream)!];
    if (stored && sameDefinition(stored, present)) return;
    stream.takeLayout(present, stored ? this.source.lineageBetween?.(stored, present) : undefined);
  }

  /** Whether the present layout was also the table's at a position taken since the start. */
  isSteady(stream: Stream): boolean {
    const [before, present] = [this.atStart.get(stream), this.present.get(stream)];
    return before !== undefined && present !== undefined && sameDefinition(before, present);
  }

  /** Lets go of the tables that were gone at the start. Call once the log is read past that. */
  retireDropped(): void {
    for (const stream of this.streams) {
      const change = this.dropping(stream);
      if (!change) continue;
      stream.report(change);
      stream.fallBehind();
      stream.update({ gone: true });
    }
  }

  private dropping(stream: Stream): SchemaChange | null {
    const { table, gone } = stream.state;
    if (!table || gone || this.atStart.has(stream) || this.present.has(stream)) return null;
    return schemaChange(stream.settings, "table_dropped", "the table is gone from the source. What was synced stays");
  }

  private followedName({ state: { table, gone } }: Stream): TableName[] {
    return table && !gone && !this.claimed.has(tableId(table))
      ? [{ namespace: table.namespace, name: table.name }]
      : [];
  }

  private match(tables: readonly Table[]): Map<Stream, Table> {
    const byId = new Map(tables.map((table) => [tableId(table), table]));
    return new Map(
      this.streams.flatMap((stream): [Stream, Table][] => {
        const table = [stream.settings, ...this.followedName(stream)]
          .map((name) => byId.get(tableId(name)))
          .find(Boolean);
        return table ? [[stream, table]] : [];
      }),
    );
  }

  private doubtOf({ state, logged, current }: Stream, present: Table): Doubt | null {
    if (state.gone) return REPLACED;
    if (!state.table || !current) return null;
    if (tableId(state.table) !== tableId(present)) return REPLACED;
    const doubt = this.source.doubtBetween(state.table, present);
    // A view has no rows of its own to be replaced, and a cursor needs no log.
    return logged || (present.kind === "table" && doubt?.cause !== "gap") ? doubt : null;
  }

  private async reviewOne(stream: Stream, table: Table): Promise<void> {
    const { source, destination } = this.job;
    const obstacle = stream.logged && obstacleToMode(stream.settings.syncMode, table, source, destination);
    if (obstacle) throw obstacle;
    const doubt = this.doubtOf(stream, table);
    if (stream.state.gone) {
      stream.report(schemaChange(stream.settings, "table_replaced", REPLACED.reason));
      stream.update({ gone: undefined });
    } else if (doubt) stream.doubt(doubt);
    const ahead = this.transitionOf(stream, table);
    if (ahead) await this.backdateSettings(stream, ahead);
    stream.reviewSettings(ahead);
  }

  /** Settings may call a column by a name that the stream, which is behind, has yet to see it get. */
  private async backdateSettings(stream: Stream, ahead: Transition): Promise<void> {
    const { settings, state, logged, current, context } = stream;
    const { from, to } = ahead;
    const [earlier, later] = [new Set(namesOf(from.columns)), new Set(namesOf(to.columns))];
    const isNew = (name: string): boolean => later.has(name) && !earlier.has(name);
    const asksLog = logged && current && withAliases(settings, state.aliases).selectedFields?.some(isNew);
    const told = asksLog ? await this.source.lineageAhead?.(from, context.checkpoint.position) : undefined;
    const aliases = backdateAliases(settings, state.aliases, told ? new Transition(from, to, told) : ahead);
    if (aliases !== state.aliases) stream.update({ aliases });
  }

  private transitionOf({ state: { table: stored } }: Stream, present: Table): Transition | undefined {
    return stored ? new Transition(stored, present, this.source.lineageBetween?.(stored, present)) : undefined;
  }

  /** For a source that shows no layout ahead of its log. Earlier approvals stay, as the read may pass them again. */
  requireApprovalInLog(stream: Stream, table: Table): void {
    const { schemaPolicy, approvedLayouts = [] } = this.job.connection;
    if (!this.job.source.replaysLog || schemaPolicy !== "disable_connection") return;
    const token = layoutToken(stream.settings, table);
    const changes = describeTransition(stream.settings, this.transitionOf(stream, table)!);
    if (changes.length > 0 && !approvedLayouts.includes(token))
      throw new ReviewNeeded(changes, [...approvedLayouts, token]);
  }

  private requireApproval(streams: readonly Stream[]): void {
    const approved = new Set(this.job.connection.approvedLayouts);
    const changed = streams
      .map((stream) => ({
        changes: this.changesOf(stream),
        token: layoutToken(stream.settings, this.present.get(stream)),
      }))
      .filter(({ changes }) => changes.length > 0);
    const unseen = changed.filter(({ token }) => !approved.has(token)).flatMap(({ changes }) => changes);
    if (unseen.length > 0)
      throw new ReviewNeeded(
        unseen,
        changed.map(({ token }) => token),
      );
  }

  private changesOf(stream: Stream): SchemaChange[] {
    const [stored, present] = [stream.state.table, this.present.get(stream)];
    if (!stored || !present) return [this.dropping(stream) ?? []].flat();
    const doubt = this.doubtOf(stream, present);
    return [
      this.renames.get(stream) ?? [],
      doubt?.cause === "replaced" ? schemaChange(stream.settings, "table_replaced", doubt.reason) : [],
      describeTransition(stream.settings, this.transitionOf(stream, present)!),
    ].flat();
  }
}
