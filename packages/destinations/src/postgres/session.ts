import { setImmediate as nextTurn } from "node:timers/promises";
import { BATCH_BYTES, blame, LARGE_BYTES, quoteName, reach, type TableName, totalLength } from "@rowtide/core";
import { BINARY_COPY_HEADER, BINARY_COPY_TRAILER, type PostgresConnection, sqlState } from "@rowtide/postgres";
import { type Load, type SqlSession, takenOver } from "../sql/session.ts";
import { columnList } from "../sql/table-statements.ts";
import { encodeCopyText } from "./copy-text.ts";

/** Statements that go to the server in one message, with the rows for each COPY among them. */
interface Script {
  readonly statements: string[];
  readonly copies: { readonly binary: boolean; readonly chunks: Buffer[] }[];
  /** Whose work stands before the first mark, and after each. Null for Rowtide's own. */
  readonly owners: (TableName | null)[];
  bytes: number;
  commits: boolean;
}

/** A statement that does nothing, and whose command tag no other has. Counting them shows whose work failed. */
const MARK = "UNLISTEN";
const DIVISION_BY_ZERO = "22012";

/**
 * Sends work in order without waiting for it, so that the next batch is encoded while the server applies this one.
 * All that gathers meanwhile is sent at once: between statements, the server would otherwise wait for a busy thread.
 */
export class PostgresSession implements SqlSession {
  private readonly connection: PostgresConnection;
  private inTransaction = false;
  private owner: TableName | null = null;
  /** Settles when all accepted work is done. After a failure nothing further is sent. */
  private tail: Promise<void> = Promise.resolve();
  /** Settles when the last script is sent. */
  private lastSent: Promise<void> = Promise.resolve();
  /** That script, while more can be added to it. */
  private gathering: Script | null = null;

  constructor(connection: PostgresConnection) {
    this.connection = connection;
  }

  workFor(target: TableName): void {
    this.owner = target;
  }

  run(sql: string): Promise<void> {
    const script = this.script();
    script.statements.push(sql);
    return this.accepted(script, sql.length);
  }

  load({ table, batch, extractedAt, fresh }: Load): Promise<void> {
    // Rows of a table that nobody else has seen can be written frozen, which spares a later rewrite of every page.
    const sql = `COPY ${table} (${columnList(batch.columns)}) FROM STDIN${fresh ? " (FREEZE)" : ""}`;
    return this.copy(sql, encodeCopyText(batch, extractedAt), false);
  }

  async apply(load: Load, sql: string): Promise<void> {
    await this.load(load);
    await this.run(sql);
  }

  loadBinary(table: string, columns: readonly string[], tuples: Buffer, fresh: boolean): Promise<void> {
    const sql = `COPY ${table} (${columns.map(quoteName).join(", ")}) FROM STDIN (FORMAT binary, FREEZE ${fresh})`;
    return this.copy(sql, [tuples], true);
  }

  commit(sql: string, guard: string): Promise<void> {
    this.owner = null;
    const script = this.script();
    // The guard fails by itself if it finds no row, so the commit need not wait for its answer.
    script.statements.push(sql, `WITH held AS (${guard}) SELECT 1 / count(*) FROM held`, "COMMIT");
    script.commits = true;
    this.gathering = null;
    this.inTransaction = false;
    return this.tail;
  }

  /** Batches grow by themselves while the server is busy, so every boundary is a good time. */
  isDue(): boolean {
    return true;
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  private copy(sql: string, rows: readonly Buffer[], binary: boolean): Promise<void> {
    const script = this.script();
    if (script.statements.at(-1) !== sql) {
      script.statements.push(sql);
      script.copies.push({ binary, chunks: [] });
    }
    script.copies.at(-1)!.chunks.push(...rows);
    return this.accepted(script, totalLength(rows));
  }

  private script(): Script {
    const script = this.gathering ?? this.startScript();
    if (script.owners.at(-1) !== this.owner) {
      script.owners.push(this.owner);
      script.statements.push(`${MARK} *`);
    }
    return script;
  }

  private startScript(): Script {
    const statements = this.inTransaction ? [] : ["BEGIN"];
    const script: Script = { statements, copies: [], owners: [this.owner], bytes: 0, commits: false };
    this.inTransaction = true;
    this.gathering = script;
    // For an idle server too, what follows in this turn of the event loop joins the script.
    this.lastSent = Promise.all([this.tail, nextTurn()]).then(() => {
      if (this.gathering === script) this.gathering = null;
    });
    this.tail = this.lastSent.then(() => this.send(script));
    // A failure is thrown by the call that next waits for the tail.
    this.tail.catch(() => {});
    return script;
  }

  private async send({ statements, copies, owners, commits }: Script): Promise<void> {
    let marks = 0;
    const done = this.connection
      .copyIn(
        statements.join(";\n"),
        copies.map(({ binary, chunks }) => (binary ? [BINARY_COPY_HEADER, ...chunks, BINARY_COPY_TRAILER] : chunks)),
        (tag) => {
          if (tag === MARK) marks++;
        },
      )
      .catch((error: unknown) => {
        if (!owners[marks] && sqlState(error) === DIVISION_BY_ZERO) throw takenOver();
        throw blame(error, "destination", [owners[marks] ?? []].flat());
      });
    if (commits) reach("inside-commit");
    await done;
    if (commits) reach("commit-durable");
  }

  private async accepted(script: Script, bytes: number): Promise<void> {
    script.bytes += bytes;
    // A large row is let go of before the next is read.
    if (bytes >= LARGE_BYTES) await this.tail;
    else if (script.bytes > BATCH_BYTES) await this.lastSent;
  }
}
