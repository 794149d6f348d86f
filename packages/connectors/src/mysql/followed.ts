import {
  type ChangeFeed,
  type ChangeRequest,
  type Commit,
  type Doubt,
  displayName,
  type Lineage,
  type Table,
  type TableName,
} from "@rowtide/core";
import { bearsOut, parentsAfter } from "./cascades/parents.ts";
import type { Charsets, Transcoder } from "./charsets.ts";
import { alter } from "./ddl/alteration.ts";
import { LayoutHistory } from "./ddl/history.ts";
import type { Ddl, Step } from "./ddl/statements.ts";
import { concerns, homeName, loggedName, loggedUnder, move } from "./ddl/whereabouts.ts";
import { type CascadeSource, decodeAlike, fingerprintOf, sameCascades, sameLayout, withFingerprint } from "./layout.ts";
import { binlogPosition, type Coordinates } from "./position.ts";
import type { Server } from "./server.ts";

export const UNTRACED = "it was altered with no trace in the binlog, so its rows there cannot be trusted";
const REPLACED = "a table with rows of its own has taken its name";
const NEW_CASCADE = "the foreign keys that act on it changed, and what they do is not logged";

/** A synced table during one read of the binlog. */
export interface FollowedTable {
  table: Table;
  /** One for each column. */
  transcoders: readonly (Transcoder | null)[];
  readonly appended: boolean;
  /** After a gap its rows are of no use, but its layout is still followed. */
  abandoned: boolean;
  readonly reasons: Set<string>;
}

/** A synced table that changes with another. */
export interface Dependent {
  readonly child: FollowedTable;
  readonly source: CascadeSource;
}

/** The tables of one read: their layouts as the binlog moves on, and what its statements mean for each. */
export class FollowedTables {
  readonly wantsOldRows: ChangeRequest["wantsOldRows"];
  private readonly server: Server;
  private readonly charsets: Charsets;
  private readonly feed: ChangeFeed;
  private readonly history: LayoutHistory;
  private readonly all: readonly FollowedTable[];
  private readonly present: ReadonlyMap<string, Table>;
  private readonly byLoggedName = new Map<string, FollowedTable>();

  constructor(server: Server, charsets: Charsets, feed: ChangeFeed, request: ChangeRequest) {
    const appendedKeys = new Set(request.appended.map((name) => server.keyOf(name)));
    this.wantsOldRows = request.wantsOldRows;
    this.server = server;
    this.charsets = charsets;
    this.feed = feed;
    this.history = new LayoutHistory(server, charsets, binlogPosition(request.from), request.tables);
    this.present = new Map(request.present.map((table) => [server.keyOf(table), table]));
    this.all = request.tables.map((table) => {
      const appended = appendedKeys.has(server.keyOf(table));
      return { table, transcoders: [], appended, abandoned: false, reasons: new Set() };
    });
    this.index();
  }

  /** Squares the stored layouts with the present ones, before any event is read. */
  async start(from: Coordinates, until: Coordinates): Promise<void> {
    for (const followed of this.all) {
      await this.loadCharsets(followed);
      const { table } = followed;
      const present = this.present.get(this.server.keyOf(table));
      const name = loggedName(table);
      if (!present || (name && sameLayout(table, present))) continue;
      if (await this.history.hasDdlAfter(name ?? homeName(table), from, { vacant: !name })) {
        // Found out now, since by the last DDL some rows would have been handed on.
        if (await this.history.contradictsCatalog(table, until)) this.gap(followed, UNTRACED);
      } else if (name) this.gap(followed, UNTRACED);
      else this.abandon(followed, { cause: "replaced", reason: REPLACED });
    }
  }

  /** Takes on the present foreign keys where the read has caught up with them. Until then it watches the old ones. */
  async finish(until: Coordinates): Promise<void> {
    for (const followed of this.all) {
      const { table } = followed;
      const present = this.present.get(this.server.keyOf(table));
      if (!present || sameCascades(table, present)) continue;
      const [watched, { cascades }] = [fingerprintOf(table).cascades, fingerprintOf(present)];
      let caughtUp = true;
      for (const name of [table, ...watched, ...cascades]) caughtUp &&= !(await this.history.hasDdlAfter(name, until));
      if (!caughtUp) continue;
      if (!bearsOut(this.server, watched, cascades)) this.unlogged(followed, NEW_CASCADE);
      await this.adopt(followed, withFingerprint(table, { cascades }));
    }
  }

  /** By the name that it has in the binlog. */
  find(name: TableName): FollowedTable | undefined {
    return this.byLoggedName.get(this.server.keyOf(name));
  }

  dependentsOf(name: TableName): Dependent[] {
    return this.all.flatMap((child) =>
      fingerprintOf(child.table).cascades.flatMap((source) =>
        this.server.sameTable(source, name) ? { child, source } : [],
      ),
    );
  }

  gap(followed: FollowedTable, reason: string): void {
    this.abandon(followed, { cause: "gap", reason });
  }

  gapInAll(reason: string): void {
    for (const followed of this.all) this.gap(followed, reason);
  }

  unlogged(followed: FollowedTable, reason: string): void {
    this.doubt(followed, { cause: "unlogged", reason });
  }

  truncate(name: TableName, commit: Commit): void {
    const followed = this.find(name);
    if (followed && !followed.abandoned) this.feed.truncate(followed.table, commit);
  }

  /** Whether the DDL bears on any of the tables, or on one whose changes cascade to them. */
  isAlteredBy({ steps }: Ddl): boolean {
    const names = this.all.flatMap(({ table }) => [table, homeName(table), ...fingerprintOf(table).cascades]);
    return steps.some((step) => names.some((name) => concerns(this.server, step, name)));
  }

  async followDdl({ steps }: Ddl, end: Coordinates): Promise<void> {
    for (const followed of this.all) {
      const previous = followed.table;
      const { lineage, newcomer, touched } = this.takeSteps(followed, steps);
      const name = loggedName(followed.table);
      if (name && newcomer) await this.admit(followed, name, end);
      if (name && touched) await this.checkAgainstCatalog(followed, name, end);
      if (followed.table !== previous) await this.adopt(followed, followed.table, lineage);
    }
    this.index();
  }

  /** Takes a layout that was found elsewhere. The stream keeps its name, and the foreign keys that it watches. */
  adoptLayout(followed: FollowedTable, layout: Table): Promise<void> {
    return this.adopt(followed, withLayout(followed.table, layout));
  }

  /** Reports a statement that was logged in place of its rows. */
  followStatement(names: readonly TableName[]): void {
    const { server } = this;
    for (const followed of names.flatMap((name) => this.find(name) ?? [])) {
      this.gap(followed, "a session with binlog_format other than ROW changed it (reconnect that session)");
    }
    const databases = new Set(names.map(({ namespace }) => server.fold(namespace)));
    for (const followed of this.all) {
      const reach: TableName[] = [followed.table, ...fingerprintOf(followed.table).cascades];
      if (!reach.some(({ namespace }) => databases.has(server.fold(namespace)))) continue;
      const how = "through a trigger, view, function or foreign key";
      this.unlogged(followed, `a session with binlog_format other than ROW may have changed it ${how}`);
    }
  }

  private takeSteps(
    followed: FollowedTable,
    steps: readonly Step[],
  ): { lineage?: Lineage; newcomer: boolean; touched: boolean } {
    const { server } = this;
    let lineage: Lineage | undefined;
    let [newcomer, touched] = [false, false];
    for (const step of steps) {
      this.followParents(followed, step);
      const name = loggedName(followed.table);
      const moved = move(server, followed.table, step);
      if (moved) {
        const { to } = moved;
        // Under another stream's name, the table is that stream's.
        const ceded = to && this.all.some((other) => other !== followed && server.sameTable(homeName(other.table), to));
        followed.table = loggedUnder(server, followed.table, ceded ? null : to);
        newcomer ||= moved.newcomer;
      } else if (step.action === "alter" && name && concerns(server, step, name)) {
        const alteration = alter(followed.table, step.edits, server.isMariadb);
        ({ table: followed.table, lineage } = alteration);
        for (const reason of alteration.rewrites) this.unlogged(followed, reason);
        if (step.edits.some(({ action }) => action === "add-cascade")) this.unlogged(followed, NEW_CASCADE);
      } else continue;
      touched = true;
    }
    return { lineage, newcomer, touched };
  }

  private followParents(child: FollowedTable, step: Step): void {
    const { cascades, widened } = parentsAfter(this.server, child.table, step) ?? {};
    if (widened) this.unlogged(child, `${displayName(widened)}, whose changes cascade to it, was altered or replaced`);
    if (cascades) child.table = withFingerprint(child.table, { cascades });
  }

  private async admit(followed: FollowedTable, name: TableName, place: Coordinates): Promise<void> {
    const { layout, isEmpty } = await this.history.newcomer(name, place);
    if (isEmpty) this.unlogged(followed, "a new, empty table has taken its name");
    else this.abandon(followed, { cause: "replaced", reason: REPLACED });
    followed.table = layout ? withLayout(followed.table, layout) : withFingerprint(followed.table, { outdated: true });
  }

  /** After a table's last DDL, the catalog settles what the text left open, and must agree with the rest. */
  private async checkAgainstCatalog(followed: FollowedTable, name: TableName, place: Coordinates): Promise<void> {
    const settled = await this.history.settledLayout(name, place);
    if (!settled) return;
    if (!fingerprintOf(followed.table).outdated && !decodeAlike(followed.table, settled)) this.gap(followed, UNTRACED);
    followed.table = withLayout(followed.table, settled);
  }

  private index(): void {
    this.byLoggedName.clear();
    for (const followed of this.all) {
      const name = loggedName(followed.table);
      if (name) this.byLoggedName.set(this.server.keyOf(name), followed);
    }
  }

  private abandon(followed: FollowedTable, doubt: Doubt): void {
    this.doubt(followed, doubt);
    followed.abandoned = true;
  }

  private doubt(followed: FollowedTable, doubt: Doubt): void {
    if (followed.abandoned || followed.reasons.has(doubt.reason)) return;
    followed.reasons.add(doubt.reason);
    this.feed.doubt(followed.table, doubt);
  }

  private async adopt(followed: FollowedTable, table: Table, lineage?: Lineage): Promise<void> {
    followed.table = table;
    await this.loadCharsets(followed);
    this.feed.schema(table, lineage?.size ? lineage : undefined);
  }

  private async loadCharsets(followed: FollowedTable): Promise<void> {
    const { fields, outdated } = fingerprintOf(followed.table);
    const transcoders: (Transcoder | null)[] = [];
    for (const { charset, labels } of outdated ? [] : fields) {
      transcoders.push(charset && !labels ? await this.charsets.transcoder(charset) : null);
    }
    followed.transcoders = transcoders;
  }
}

function withLayout(table: Table, layout: Table): Table {
  const { fields, charset, outdated } = fingerprintOf(layout);
  return withFingerprint({ ...table, columns: layout.columns, key: layout.key }, { fields, charset, outdated });
}
