import { mkdir, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { blame, type Column, LARGE_BYTES, RowtideError, reach, type TableName } from "@rowtide/core";
import { Appender } from "../files/appender.ts";
import type { Query } from "../sql/bookkeeping.ts";
import { type Load, type SqlSession, takenOver } from "../sql/session.ts";
import { columnList } from "../sql/table-statements.ts";
import { type CsvShape, encodeCsv, readCsv } from "./csv.ts";
import type { DuckdbFile } from "./file.ts";

const COMMIT_INTERVAL_MS = 1000;
/** Changes that are applied as one pass through memory. */
const COMBINED_BYTES = 64 * 1024 * 1024;

/** Rows on disk that wait for the commit. */
interface Spool {
  readonly path: string;
  readonly table: string;
  readonly columns: readonly Column[];
  readonly extractedAt: string;
  readonly shape: CsvShape;
  bytes: number;
  rows: number;
}

interface Step {
  readonly work: string | Spool;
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
    const last = this.steps.at(-1)?.work;
    // One long file is read in parallel, which many short ones are not.
    const continues = typeof last === "object" && last.table === load.table && last.columns === load.batch.columns;
    return this.extend(continues && !isFull(last) ? last : this.startSpool(load), load);
  }

  /** Each statement costs DuckDB milliseconds and a look through the mirror, so few and large ones are faster. */
  apply(load: Load, sql: string, combines: boolean): Promise<void> {
    if (!combines) this.combining.clear();
    let spool = this.combining.get(sql);
    if (!spool || spool.bytes >= COMBINED_BYTES || isFull(spool)) {
      spool = this.startSpool(load);
      this.steps.push({ work: sql, owners: this.owners });
      if (combines) this.combining.set(sql, spool);
    }
    return this.extend(spool, load);
  }

  async commit(sql: string, guard: string): Promise<void> {
    const steps = [...this.steps, { work: sql, owners: [] }];
    this.steps = [];
    this.combining.clear();
    this.dueAt = Number.POSITIVE_INFINITY;
    let openedAt = Date.now();
    try {
      await this.appender.flush();
      await this.file.whileOpen(async (query) => {
        openedAt = Date.now();
        // No other attempt can begin while the file is open, so the epoch can be checked first.
        if ((await query(`BEGIN; ${guard}`)).length === 0) throw takenOver();
        for (const { work, owners } of steps) {
          await (typeof work === "string" ? query(work) : insertFrom(query, work)).catch((error: unknown) => {
            throw blame(error, "destination", owners);
          });
        }
        reach("inside-commit");
        await query("COMMIT");
        reach("commit-durable");
      });
    } finally {
      // Closed for at least as long as it was open, so that other programs get their turn.
      this.dueAt = Date.now() + Math.max(COMMIT_INTERVAL_MS, Date.now() - openedAt);
    }
    for (const { work } of steps) if (typeof work !== "string") await rm(work.path, { force: true });
  }

  isDue(): boolean {
    return Date.now() >= this.dueAt;
  }

  async close(): Promise<void> {
    this.file.close();
    await this.appender.flush().catch(() => {});
    await rm(this.folder, { recursive: true, force: true });
  }

  private startSpool({ table, batch: { columns }, extractedAt }: Load): Spool {
    const path = join(this.folder, `${this.spoolCount++}.csv`);
    const spool = { path, table, columns, extractedAt, shape: { longestLine: 0, multiline: false }, bytes: 0, rows: 0 };
    this.steps.push({ work: spool, owners: this.owners });
    return spool;
  }

  private async extend(spool: Spool, { batch }: Load): Promise<void> {
    spool.rows += batch.rowCount;
    for (const piece of encodeCsv(batch, spool.shape)) {
      spool.bytes += piece.length;
      await this.appender.append(spool.path, piece);
    }
  }
}

/** DuckDB holds 2,048 rows at a time however long they are, so it is given long ones in small files. */
function isFull({ bytes, shape }: Spool): boolean {
  return Math.min(bytes, 2048 * shape.longestLine) >= LARGE_BYTES;
}

/** The rows are counted, since DuckDB's reader of CSV can pass over lines without an error. */
async function insertFrom(query: Query, { path, table, columns, shape, extractedAt, rows }: Spool): Promise<void> {
  const select = readCsv(path, columns, shape, extractedAt);
  const [result] = await query<{ Count: bigint }>(`INSERT INTO ${table} (${columnList(columns)}) ${select}`);
  if (Number(result!.Count) === rows) return;
  throw new RowtideError("DUCKDB_ROWS_MISCOUNTED", `DuckDB read ${result!.Count} of ${rows} rows for ${table}.`, {
    hint: "Nothing was committed. Please report this, with the job's log.",
  });
}
