import { mkdir, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Column } from "@rowtide/core";
import { Appender } from "../files/appender.ts";
import { type Load, type SqlSession, takenOver } from "../sql/session.ts";
import { columnList } from "../sql/table-statements.ts";
import { type CsvShape, encodeCsv, readCsv } from "./csv.ts";
import type { DuckdbFile } from "./file.ts";

const COMMIT_INTERVAL_MS = 1000;

/** Rows on disk that wait for the commit. */
interface Spool {
  readonly path: string;
  readonly table: string;
  readonly columns: readonly Column[];
  readonly extractedAt: string;
  readonly shape: CsvShape;
}

/** Gathers a transaction on disk while the file is closed, and opens the file only to apply it. */
export class DuckdbSession implements SqlSession {
  private readonly file: DuckdbFile;
  private readonly folder: string;
  private steps: (string | Spool)[] = [];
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

  async run(sql: string): Promise<void> {
    this.steps.push(sql);
  }

  async load({ table, batch, extractedAt }: Load): Promise<void> {
    const { columns } = batch;
    let spool = this.steps.at(-1);
    // One long file is read in parallel, which many short ones are not.
    if (typeof spool !== "object" || spool.table !== table || spool.columns !== columns) {
      const shape = { longestLine: 0, multiline: false };
      spool = { path: join(this.folder, `${this.spoolCount++}.csv`), table, columns, extractedAt, shape };
      this.steps.push(spool);
    }
    await this.appender.append(spool.path, encodeCsv(batch, spool.shape));
  }

  async commit(sql: string, guard: string): Promise<void> {
    const steps = [...this.steps, sql];
    this.steps = [];
    this.dueAt = Number.POSITIVE_INFINITY;
    let openedAt = Date.now();
    try {
      await this.appender.flush();
      await this.file.whileOpen(async (query) => {
        openedAt = Date.now();
        // No other attempt can begin while the file is open, so the epoch can be checked first.
        if ((await query(`BEGIN; ${guard}`)).length === 0) throw takenOver();
        for (const step of steps) await query(typeof step === "string" ? step : insertFrom(step));
        await query("COMMIT");
      });
    } finally {
      // Closed for at least as long as it was open, so that other programs get their turn.
      this.dueAt = Date.now() + Math.max(COMMIT_INTERVAL_MS, Date.now() - openedAt);
    }
    for (const step of steps) if (typeof step !== "string") await rm(step.path, { force: true });
  }

  isDue(): boolean {
    return Date.now() >= this.dueAt;
  }

  async close(): Promise<void> {
    this.file.close();
    await this.appender.flush().catch(() => {});
    await rm(this.folder, { recursive: true, force: true });
  }
}

function insertFrom({ path, table, columns, shape, extractedAt }: Spool): string {
  return `INSERT INTO ${table} (${columnList(columns)}) ${readCsv(path, columns, shape, extractedAt)}`;
}
