import { mkdir, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { blame, makeRoom, reach, type TableName, tableId, takenOver } from "@rowtide/core";
import { Appender } from "../files/appender.ts";
import type { Query } from "../sql/bookkeeping.ts";
import type { Load, SqlSession } from "../sql/session.ts";
import { encodeCsv, sharedValues } from "./csv.ts";
import type { DuckdbFile } from "./file.ts";
import { MANY_TABLES, MANY_TABLES_LIMIT, USUAL_LIMIT } from "./memory-limit.ts";
import { Rewrites } from "./rewrites.ts";
import { createView, insertRows, isFull, type Spool } from "./spool.ts";
import { vacuumFor } from "./vacuum.ts";

const COMMIT_INTERVAL_MS = 1000;
const DUE_POLL_MS = 50;
const STEPS_PER_COLLECTION = 250;
/** Changes that are applied as one pass through memory. */
const COMBINED_BYTES = 64 * 1024 * 1024;

interface Step {
  readonly work: string | ((query: Query, rewrites: Rewrites) => Promise<void>);
  readonly spool?: Spool;
  /** Empty for Rowtide's own. */
  readonly owners: readonly TableName[];
}

/** Gathers a transaction on disk while the file is closed, and opens the file only to apply it. */
export class DuckdbSession implements SqlSession {
  private readonly file: DuckdbFile;
  private readonly folder: string;
  private steps: Step[] = [];
  private owners: readonly TableName[] = [];
  /** The changes that later ones may still join, by the statements that apply them. */
  private readonly combining = new Map<string, Spool>();
  private readonly appender = new Appender();
  private spoolCount = 0;
  private dueAt = Date.now() + COMMIT_INTERVAL_MS;

  private constructor(file: DuckdbFile, folder: string) {
    this.file = file;
    this.folder = folder;
  }

  static async start(file: DuckdbFile, connectionId: string, epoch: string): Promise<DuckdbSession> {
    const folder = join(file.sideFolder, encodeURIComponent(connectionId), epoch);
    // What earlier attempts gathered can never be committed.
    await rm(dirname(folder), { recursive: true, force: true });
    await mkdir(folder, { recursive: true });
    return new DuckdbSession(file, folder);
  }

  workFor(target: TableName): void {
    this.owners = [target];
  }

  async run(sql: string): Promise<void> {
    this.combining.clear();
    this.steps.push({ work: sql, owners: this.owners });
  }

  load(load: Load): Promise<void> {
    const last = this.steps.at(-1)?.spool;
    // One long file is read in parallel, which many short ones are not.
    const continues =
      last?.table === load.table &&
      isDeepStrictEqual(last.columns, load.batch.columns) &&
      isDeepStrictEqual(last.shared, sharedValues(load.batch));
    return this.extend(continues && !isFull(last) ? last : this.startSpool(load), load);
  }

  /** Each statement costs DuckDB milliseconds and a look through the mirror, so few and large ones are faster. */
  apply(load: Load, sql: string, combines: boolean): Promise<void> {
    if (!combines) this.combining.clear();
    let spool = this.joinable(sql);
    if (!spool) {
      spool = this.startSpool(load);
      // Those that do not combine take values from the mirror, and nothing tells how large these are.
      this.steps.push({ work: combines ? sql : () => this.file.runSparingly(sql), owners: this.owners });
      if (combines) this.combining.set(sql, spool);
    }
    return this.extend(spool, load);
  }

  /** As `apply`, but the load's table is a view of its file. `rewriting` runs in place of `sql` if the mirror allows. */
  applyThroughView(load: Load, mirror: TableName, sql: string, rewriting: string): Promise<void> {
    const joinable = this.joinable(sql);
    if (joinable) return this.extend(joinable, load);
    const spool = this.startSpool(load, createView);
    this.combining.set(sql, spool);
    this.steps.push({
      work: async (query, rewrites) => void (await query((await rewrites.admits(query, mirror)) ? rewriting : sql)),
      owners: this.owners,
    });
    return this.extend(spool, load);
  }

  async commit(sql: string, guard: string): Promise<void> {
    const steps: Step[] = [...this.steps, { work: sql, owners: [] }];
    this.steps = [];
    this.combining.clear();
    this.dueAt = Number.POSITIVE_INFINITY;
    const tables = new Set(steps.flatMap(({ owners }) => owners.map(tableId)));
    const loads = steps.flatMap(({ spool }) => spool?.rows ?? []);
    const leastLimit = tables.size > MANY_TABLES ? MANY_TABLES_LIMIT : USUAL_LIMIT;
    let openedAt = Date.now();
    try {
      await this.appender.flush();
      await this.file.whileOpen(async (query) => {
        openedAt = Date.now();
        // No other attempt can begin while the file is open, so the epoch can be checked first.
        if ((await query(`BEGIN; ${guard}`)).length === 0) throw takenOver();
        await query(await vacuumFor(query, loads));
        const rewrites = new Rewrites();
        for (const [index, { work, owners }] of steps.entries()) {
          // Over thousands of statements, their garbage would add to what DuckDB holds for each table.
          if (index % STEPS_PER_COLLECTION === STEPS_PER_COLLECTION - 1) makeRoom(0);
          await (typeof work === "string" ? query(work) : work(query, rewrites)).catch((error: unknown) => {
            throw blame(error, "destination", owners);
          });
        }
        reach("inside-commit");
        await query("COMMIT");
        reach("commit-durable");
      }, leastLimit);
    } finally {
      // Closed for at least as long as it was open, so that other programs get their turn.
      this.dueAt = Date.now() + Math.max(COMMIT_INTERVAL_MS, Date.now() - openedAt);
    }
    for (const { spool } of steps) if (spool) await rm(spool.path, { force: true });
  }

  isDue(): boolean {
    return Date.now() >= this.dueAt;
  }

  async untilDue(): Promise<void> {
    while (!this.isDue()) await sleep(DUE_POLL_MS, null, { signal: this.file.context.signal });
  }

  async close(): Promise<void> {
    this.file.close();
    await this.appender.flush().catch(() => {});
    await rm(this.folder, { recursive: true, force: true });
  }

  private joinable(sql: string): Spool | undefined {
    const spool = this.combining.get(sql);
    return spool && spool.shape.bytes < COMBINED_BYTES && !isFull(spool) ? spool : undefined;
  }

  private startSpool({ table, batch, extractedAt, keepsOrder = false }: Load, read = insertRows): Spool {
    const path = join(this.folder, `${this.spoolCount++}.csv`);
    const shape = { bytes: 0, longestLine: 0, multiline: false };
    const spool = {
      path,
      table,
      columns: batch.columns,
      shared: sharedValues(batch),
      extractedAt,
      keepsOrder,
      shape,
      rows: 0,
    };
    this.steps.push({ work: (query) => read(query, spool), spool, owners: this.owners });
    return spool;
  }

  private async extend(spool: Spool, { batch }: Load): Promise<void> {
    spool.rows += batch.rowCount;
    await this.appender.append(spool.path, encodeCsv(batch, spool.shape));
  }
}
