import type { Lineage, Table, TableName } from "@rowtide/core";
import { isDenial } from "@rowtide/mysql";
import { describeTables } from "../catalog.ts";
import type { Charsets } from "../charsets.ts";
import { decodeAlike, type Fingerprint, fingerprintOf, withFingerprint } from "../layout.ts";
import { type Coordinates, compareCoordinates } from "../position.ts";
import type { Server } from "../server.ts";
import { alter, arrange } from "./alteration.ts";
import { charsetNamed } from "./column-spec.ts";
import { DdlLog, type LoggedStep } from "./ddl-log.ts";
import type { Step } from "./statements.ts";
import { concerns, homeName, loggedName, loggedUnder, move } from "./whereabouts.ts";

/** What is known of the table that has some name at some point. */
interface Trace {
  readonly layout: Table | null;
  /** Set if it was created empty within the history. */
  readonly creation?: LoggedStep;
}

/**
 * Answers what a table was at a place in the binlog. The binlog names no columns and the catalog knows only the
 * present, so the catalog is trusted for just the tables that no later DDL has touched.
 */
export class LayoutHistory {
  private readonly server: Server;
  private readonly log: DdlLog;
  /** The streams' layouts where the history starts. */
  private readonly origins: readonly Table[];
  private readonly catalog = new Map<string, Table | null>();
  private started: Promise<void> | null = null;

  constructor(server: Server, charsets: Charsets, from: Coordinates, origins: readonly Table[]) {
    this.server = server;
    this.log = new DdlLog(server, charsets, from);
    this.origins = origins;
  }

  async hasDdlAfter(
    name: TableName,
    place: Coordinates,
    { vacant = false }: { vacant?: boolean } = {},
  ): Promise<boolean> {
    await this.start();
    return this.log.changesLater(name, this.log.countAt(place), vacant);
  }

  /** The catalog's layout, if the table has had it since `place`. */
  async settledLayout(name: TableName, place: Coordinates): Promise<Table | null> {
    await this.start();
    return this.fromCatalog(name, this.log.countAt(place));
  }

  /** Whether the DDL up to `place` gives another layout than the table is known to have there. */
  async contradictsCatalog(name: TableName, place: Coordinates): Promise<boolean> {
    const settled = await this.settledLayout(name, place);
    const traced = settled && (await this.trace(name, this.log.countAt(place)))?.layout;
    return Boolean(settled && traced && !decodeAlike(traced, settled));
  }

  /** The table that has just taken a name. */
  async newcomer(name: TableName, place: Coordinates): Promise<{ layout: Table | null; isEmpty: boolean }> {
    await this.start();
    const { layout = null, creation } = (await this.trace(name, this.log.countAt(place))) ?? {};
    const written = creation?.writtenAt && compareCoordinates(creation.writtenAt, place) <= 0;
    return { layout, isEmpty: creation !== undefined && !written };
  }

  /** The name that a stream's table has at the end of the binlog. Null if it has been dropped. */
  async latestName(stored: Table): Promise<TableName | null> {
    await this.start();
    let table = stored;
    for (const { step } of this.log.steps) {
      const moved = move(this.server, table, step);
      if (moved) table = loggedUnder(this.server, table, moved.to);
    }
    return loggedName(table);
  }

  /** Where the columns that a stream's table has at the end of the binlog come from. */
  async latestLineage(stored: Table): Promise<Lineage> {
    await this.start();
    // The catalog may have shown DDL since the last look.
    await this.log.catchUp();
    let table = stored;
    let columns = stored.columns.map(({ name }): [name: string, origin: string | null] => [name, name]);
    for (const { step } of this.log.steps) {
      const [name, moved, before] = [loggedName(table), move(this.server, table, step), columns];
      if (moved) table = loggedUnder(this.server, table, moved.to);
      if (step.action !== "alter" || !name || !concerns(this.server, step, name)) continue;
      const { slots } = arrange(
        before.map(([column]) => column),
        step.edits,
      );
      columns = slots.map((slot) => [slot.name, slot.from === null ? null : before[slot.from]![1]]);
    }
    return new Map(columns);
  }

  private start(): Promise<void> {
    this.started ??= this.describe(this.origins);
    return this.started;
  }

  private async describe(names: readonly TableName[]): Promise<void> {
    const tables = await describeTables(this.server, names).catch((error: unknown) =>
      isDenial(error) ? [] : Promise.reject(error),
    );
    for (const name of names) this.catalog.set(this.server.keyOf(name), null);
    for (const table of tables) this.catalog.set(this.server.keyOf(table), table.captureObstacle ? null : table);
    await this.log.catchUp();
  }

  private async fromCatalog(name: TableName, count: number): Promise<Table | null> {
    const key = this.server.keyOf(name);
    if (!this.catalog.has(key) && !this.log.changesLater(name, count)) await this.describe([name]);
    return this.log.changesLater(name, count) ? null : this.catalog.get(key)!;
  }

  /** Follows a table back from the point after `count` steps, to where its layout is known. Null if there is none. */
  private async trace(name: TableName, count: number): Promise<Trace | null> {
    const { server } = this;
    const index = this.log.steps.findLastIndex(({ step }, at) => at < count && concerns(server, step, name));
    const trace = index < 0 ? this.origin(name) : await this.traceStep(name, index);
    if (!trace || (trace.layout && !fingerprintOf(trace.layout).outdated)) return trace;
    return { ...trace, layout: (await this.fromCatalog(name, count)) ?? trace.layout };
  }

  private origin(name: TableName): Trace | null {
    const has = (other: TableName | null): boolean => other !== null && this.server.sameTable(other, name);
    const layout = this.origins.find((table) => has(loggedName(table))) ?? null;
    return !layout && this.origins.some((table) => has(homeName(table))) ? null : { layout };
  }

  private async traceStep(name: TableName, index: number): Promise<Trace | null> {
    const logged = this.log.steps[index]!;
    const { step } = logged;
    switch (step.action) {
      case "rename":
        return this.server.sameTable(step.to, name) ? this.trace(step.table, index) : null;
      case "alter": {
        const trace = await this.trace(name, index);
        return trace?.layout
          ? { ...trace, layout: alter(trace.layout, step.edits, this.server.isMariadb).table }
          : trace;
      }
      case "create": {
        const existing = step.onlyIfMissing ? await this.trace(name, index) : null;
        return existing ?? { layout: await this.created(step, index), ...(!step.filled && { creation: logged }) };
      }
      default:
        return null;
    }
  }

  private async created(step: Step & { action: "create" }, index: number): Promise<Table | null> {
    if (step.like) {
      const model = (await this.trace(step.like, index))?.layout;
      return model ? withFingerprint(model, { cascades: [] }) : null;
    }
    const inherits = !step.edits.some(({ action }) => action === "charset");
    const charset = inherits ? await this.databaseCharset(step.table.namespace, index) : null;
    const fingerprint: Fingerprint = { version: 1, fields: [], cascades: [], charset };
    const blank: Table = { ...step.table, kind: "table", columns: [], key: [], fingerprint };
    return alter(blank, step.edits, this.server.isMariadb).table;
  }

  private async databaseCharset(database: string, count: number): Promise<string | null> {
    const { server, log } = this;
    const sql = "SELECT DEFAULT_CHARACTER_SET_NAME AS charset FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = ?";
    const [present] = await server.control.query(sql, [database]);
    await log.catchUp();
    const settings = log.steps.flatMap(({ step }, index) =>
      step.action === "set-charset" && server.fold(step.database) === server.fold(database) ? [{ ...step, index }] : [],
    );
    if (settings.every(({ index }) => index < count)) return (present && charsetNamed(present.charset!)) ?? null;
    return settings.findLast(({ index }) => index < count)?.charset ?? null;
  }
}
