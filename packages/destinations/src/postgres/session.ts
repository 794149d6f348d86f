import { BATCH_BYTES, quoteName } from "@rowtide/core";
import { BINARY_COPY_HEADER, BINARY_COPY_TRAILER, type PostgresConnection } from "@rowtide/postgres";
import type { Load, SqlSession } from "../sql/session.ts";
import { columnList } from "../sql/table-statements.ts";
import { encodeCopyText } from "./copy-text.ts";

/** Sends work in order without waiting for it, so that the next batch is encoded while the server applies this one. */
export class PostgresSession implements SqlSession {
  private readonly connection: PostgresConnection;
  private inTransaction = false;
  /** Settles when all accepted work is done. After a failure nothing further is sent. */
  private tail: Promise<void> = Promise.resolve();
  /** Settles when the last work that was accepted begins. */
  private lastStarted: Promise<void> = Promise.resolve();
  /** That work, if it is a COPY and has not begun. */
  private waiting: { readonly sql: string; readonly chunks: Buffer[] } | null = null;
  private queuedBytes = 0;

  constructor(connection: PostgresConnection) {
    this.connection = connection;
  }

  run(sql: string): Promise<void> {
    const statement = this.withBegin(sql);
    this.enqueue(() => this.connection.run(statement));
    return this.accepted(statement.length);
  }

  load({ table, batch, extractedAt, fresh }: Load): Promise<void> {
    // Rows of a table that nobody else has seen can be written frozen, which spares a later rewrite of every page.
    const sql = `COPY ${table} (${columnList(batch.columns)}) FROM STDIN${fresh ? " (FREEZE)" : ""}`;
    return this.copy(sql, encodeCopyText(batch, extractedAt), (chunks) => chunks);
  }

  /** Loads binary tuples of these columns into a table that this transaction created. */
  loadBinary(table: string, columns: readonly string[], tuples: Buffer): Promise<void> {
    const sql = `COPY ${table} (${columns.map(quoteName).join(", ")}) FROM STDIN (FORMAT binary, FREEZE)`;
    return this.copy(sql, tuples, (chunks) => [BINARY_COPY_HEADER, ...chunks, BINARY_COPY_TRAILER]);
  }

  async commit(guard: string): Promise<boolean> {
    await this.tail;
    const holdsEpoch = (await this.connection.query(guard)).length > 0;
    await this.connection.run(holdsEpoch ? "COMMIT" : "ROLLBACK");
    this.inTransaction = false;
    return holdsEpoch;
  }

  /** Batches grow by themselves while the server is busy, so every boundary is a good time. */
  isDue(): boolean {
    return true;
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  private withBegin(sql: string): string {
    const opening = this.inTransaction ? "" : "BEGIN; ";
    this.inTransaction = true;
    return opening + sql;
  }

  /** Rows for the table of a COPY that is still waiting its turn join it, which saves its round trips. */
  private copy(sql: string, rows: Buffer, frame: (chunks: Buffer[]) => Buffer[]): Promise<void> {
    if (this.waiting?.sql !== sql) {
      const statement = this.withBegin(sql);
      const chunks: Buffer[] = [];
      this.enqueue(() => this.connection.copyIn(statement, frame(chunks)));
      this.waiting = { sql, chunks };
    }
    this.waiting.chunks.push(rows);
    return this.accepted(rows.length);
  }

  private enqueue(work: () => Promise<void>): void {
    this.waiting = null;
    const started: Promise<void> = this.tail.then(() => {
      if (this.lastStarted !== started) return;
      this.waiting = null;
      this.queuedBytes = 0;
    });
    this.lastStarted = started;
    this.tail = started.then(work);
    // A failure is thrown by the call that next waits for the tail.
    this.tail.catch(() => {});
  }

  private async accepted(bytes: number): Promise<void> {
    this.queuedBytes += bytes;
    if (this.queuedBytes > BATCH_BYTES) await this.lastStarted;
  }
}
