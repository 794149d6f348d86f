import { BATCH_BYTES } from "@rowtide/core";
import type { PostgresConnection } from "@rowtide/postgres";
import type { Load, SqlSession } from "../sql/session.ts";
import { columnList } from "../sql/table-statements.ts";
import { encodeCopyText } from "./copy-text.ts";

/** Sends work in order without waiting for it, so that the next batch is encoded while the server applies this one. */
export class PostgresSession implements SqlSession {
  private readonly connection: PostgresConnection;
  private inTransaction = false;
  /** Settles when all accepted work is done. After a failure nothing further is sent. */
  private tail: Promise<void> = Promise.resolve();
  private queuedBytes = 0;

  constructor(connection: PostgresConnection) {
    this.connection = connection;
  }

  run(sql: string): Promise<void> {
    const statement = this.withBegin(sql);
    return this.enqueue(statement.length, () => this.connection.run(statement));
  }

  load({ table, batch, extractedAt, fresh }: Load): Promise<void> {
    const data = encodeCopyText(batch, extractedAt);
    // Rows of a table that nobody else has seen can be written frozen, which spares a later rewrite of every page.
    const statement = this.withBegin(
      `COPY ${table} (${columnList(batch.columns)}) FROM STDIN${fresh ? " (FREEZE)" : ""}`,
    );
    return this.enqueue(data.length, () => this.connection.copyIn(statement, data));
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

  private async enqueue(bytes: number, work: () => Promise<void>): Promise<void> {
    const earlier = this.tail;
    this.queuedBytes += bytes;
    this.tail = earlier.then(work).then(() => {
      this.queuedBytes -= bytes;
    });
    // A failure is thrown by the call that next waits for the tail.
    this.tail.catch(() => {});
    if (this.queuedBytes > BATCH_BYTES) await earlier;
  }
}
