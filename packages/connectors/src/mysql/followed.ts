import {
  type ChangeFeed,
  type ChangeRequest,
  type Commit,
  type Doubt,
  displayName,
  type Table,
  type TableName,
} from "@rowtide/core";
import type { Charsets, Transcoder } from "./charsets.ts";
import { concerns, LayoutHistory } from "./history.ts";
import { type CascadeSource, fingerprintOf, sameCascades, sameLayout } from "./layout.ts";
import type { Coordinates } from "./position.ts";
import type { Server } from "./server.ts";
import type { Ddl } from "./statements.ts";

/** A synced table during one read of the binlog. */
export interface FollowedTable {
  table: Table;
  /** One for each column. */
  transcoders: readonly (Transcoder | null)[];
  readonly appended: boolean;
  /** After a gap its rows are of no use. */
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
  private readonly server: Server;
  private readonly charsets: Charsets;
  private readonly feed: ChangeFeed;
  private readonly history: LayoutHistory;
  private readonly byName: ReadonlyMap<string, FollowedTable>;

  constructor(server: Server, charsets: Charsets, feed: ChangeFeed, { tables, appended }: ChangeRequest) {
    const appendedKeys = new Set(appended.map((name) => server.keyOf(name)));
    this.server = server;
    this.charsets = charsets;
    this.feed = feed;
    this.history = new LayoutHistory(server, charsets, tables);
    this.byName = new Map(
      tables.map((table) => {
        const key = server.keyOf(table);
        return [key, { table, transcoders: [], appended: appendedKeys.has(key), abandoned: false, reasons: new Set() }];
      }),
    );
  }

  /** Squares the stored layouts with the present ones, before any event is read. */
  async start(present: readonly Table[], from: Coordinates): Promise<void> {
    for (const followed of this.byName.values()) await this.loadCharsets(followed);
    for (const table of present) {
      const followed = this.find(table);
      if (!followed || fingerprintOf(followed.table).outdated) continue;
      if (sameLayout(followed.table, table)) {
        // A mirror is copied again for this, so it matters only to what an append stream is warned of.
        if (!sameCascades(followed.table, table)) await this.adopt(followed, table);
      } else if (!(await this.history.hasDdlAfter(table, from))) {
        this.gap(followed, "it was altered with no trace in the binlog, so its rows there cannot be trusted");
      }
    }
  }

  find(name: TableName): FollowedTable | undefined {
    return this.byName.get(this.server.keyOf(name));
  }

  dependentsOf(name: TableName): Dependent[] {
    const key = this.server.keyOf(name);
    return this.dependents().filter(({ source }) => this.server.keyOf(source) === key);
  }

  gap(followed: FollowedTable, reason: string): void {
    this.doubt(followed, { cause: "gap", reason });
    followed.abandoned = true;
  }

  gapInAll(reason: string): void {
    for (const followed of this.byName.values()) this.gap(followed, reason);
  }

  unlogged(followed: FollowedTable, reason: string): void {
    this.doubt(followed, { cause: "unlogged", reason });
  }

  truncate(name: TableName, commit: Commit): void {
    const followed = this.find(name);
    if (followed && !followed.abandoned) this.feed.truncate(followed.table, commit);
  }

  async followDdl(ddl: Ddl, end: Coordinates): Promise<void> {
    const keepsPlaces = ddl.edits?.every(
      (edit) => edit.action === "modify" || (edit.action === "add" && edit.place === "last"),
    );
    for (const { child, source } of keepsPlaces || ddl.onlyIfMissing ? [] : this.dependents()) {
      if (!concerns(this.server, ddl, source)) continue;
      this.unlogged(child, `${displayName(source)}, whose changes cascade to it, was altered`);
    }
    for (const followed of this.byName.values()) {
      const { table } = followed;
      const fingerprint = fingerprintOf(table);
      if (followed.abandoned || !concerns(this.server, ddl, table)) continue;
      if (ddl.onlyIfMissing && !fingerprint.outdated) continue;
      this.unlogged(followed, "DDL changed it, which can change rows with no trace in the binlog");
      const layout = await this.history.layoutAfter(table, ddl, end);
      await this.adopt(followed, layout ?? { ...table, fingerprint: { ...fingerprint, outdated: true } });
    }
  }

  /** Reports a statement that was logged in place of its rows. */
  followStatement(names: readonly TableName[]): void {
    const { server } = this;
    for (const name of names) {
      const followed = this.find(name);
      if (followed)
        this.gap(followed, "a session with binlog_format other than ROW changed it (reconnect that session)");
    }
    const databases = new Set(names.map(({ namespace }) => server.fold(namespace)));
    for (const followed of this.byName.values()) {
      const reach: TableName[] = [followed.table, ...fingerprintOf(followed.table).cascades];
      if (!reach.some(({ namespace }) => databases.has(server.fold(namespace)))) continue;
      const how = "through a trigger, view, function or foreign key";
      this.unlogged(followed, `a session with binlog_format other than ROW may have changed it ${how}`);
    }
  }

  private dependents(): Dependent[] {
    return [...this.byName.values()].flatMap((child) =>
      fingerprintOf(child.table).cascades.map((source) => ({ child, source })),
    );
  }

  private doubt(followed: FollowedTable, doubt: Doubt): void {
    if (followed.abandoned || followed.reasons.has(doubt.reason)) return;
    followed.reasons.add(doubt.reason);
    this.feed.doubt(followed.table, doubt);
  }

  private async adopt(followed: FollowedTable, table: Table): Promise<void> {
    followed.table = table;
    await this.loadCharsets(followed);
    this.feed.schema(table);
  }

  private async loadCharsets(followed: FollowedTable): Promise<void> {
    const transcoders: (Transcoder | null)[] = [];
    for (const { charset, labels } of fingerprintOf(followed.table).fields) {
      transcoders.push(charset && !labels ? await this.charsets.transcoder(charset) : null);
    }
    followed.transcoders = transcoders;
  }
}
