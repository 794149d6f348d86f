import { setImmediate as nextTurn } from "node:timers/promises";
import {
  BATCH_BYTES,
  type BinaryRows,
  type ByteWriter,
  blame,
  LARGE_BYTES,
  META,
  reach,
  type TableName,
  takenOver,
  totalLength,
} from "@rowtide/core";
import { BINARY_COPY_HEADER, BINARY_COPY_TRAILER, type PostgresConnection, sqlState } from "@rowtide/postgres";
import type { Load, SqlSession } from "../sql/session.ts";
import { nameList, namesWithOwn } from "../sql/table-statements.ts";
import { encodeCopyText } from "./copy-text.ts";

/** Statements that go to the server in one message, with the rows for each COPY among them. */
interface Script {
  readonly statements: string[];
  readonly copies: { readonly binary: boolean; readonly chunks: Buffer[] }[];
  /** What holds those rows, to be released once the server has them. */
  readonly held: ByteWriter[];
  /** Whose work stands before the first mark, and after each. Null for Rowtide's own. */
  readonly owners: (TableName | null)[];
  bytes: number;
  commits: boolean;
}

/** A statement that does nothing, and whose command tag no other has. Counting them shows whose work failed. */
const MARK = "UNLISTEN";
const SCRIPT_BYTES = BATCH_BYTES / 4;
/**
 * At stock costs the planner reads all of a table that has up to a hundred times a batch's rows, for every batch. It may
 * still hash one that is hardly larger than the batch, or whose index is gone.
 */
const PREFER_LOOKUPS = "SET LOCAL random_page_cost = 0; SET LOCAL enable_mergejoin = off";
const PLAN_AS_USUAL = "SET LOCAL random_page_cost TO DEFAULT; SET LOCAL enable_mergejoin TO DEFAULT";
const DIVISION_BY_ZERO = "22012";

/**
 * Sends work in order without waiting for it, so that the next batch is encoded while the server applies this one.
 * The server has a second script at hand when it ends one, or it would wait for the network and for a busy thread.
 *
 * That script runs even if the first has failed, but can store nothing: a failed transaction refuses all statements,
 * the session is read-only outside one, and no commit is asked for before the last has succeeded.
 */
export class PostgresSession implements SqlSession {
  private readonly connection: PostgresConnection;
  private inTransaction = false;
  private owner: TableName | null = null;
  /** Settles when all accepted work is done. After a failure nothing further is sent. */
  private tail: Promise<void> = Promise.resolve();
  /** The same for all but the last script. */
  private allButLast: Promise<void> = Promise.resolve();
  /** Settles when the last script is sent. */
  private lastSent: Promise<void> = Promise.resolve();
  /** That script, while more can be added to it. */
  private gathering: Script | null = null;

  private constructor(connection: PostgresConnection) {
    this.connection = connection;
  }

  static async start(connection: PostgresConnection): Promise<PostgresSession> {
    await connection.run("SET default_transaction_read_only = on");
    return new PostgresSession(connection);
  }

  workFor(target: TableName): void {
    this.owner = target;
  }

  run(sql: string): Promise<void> {
    const script = this.script();
    script.statements.push(sql);
    return this.accepted(script, sql.length);
  }

  load({ table, batch, extractedAt, fresh, isUndated }: Load): Promise<void> {
    const rows = encodeCopyText(batch, batch.width, isUndated ? "\\N" : extractedAt);
    return this.copy({ table, fresh }, namesWithOwn(batch.columns), rows);
  }

  /** Leaves the columns that all rows share, and `_airbyte_extracted_at`, to the table's defaults. */
  loadWithDefaults({ table, batch, fresh }: Load): Promise<void> {
    const names = [...batch.columns.slice(0, batch.sharedFrom).map(({ name }) => name), META];
    return this.copy({ table, fresh }, names, encodeCopyText(batch, batch.sharedFrom, null));
  }

  async apply(load: Load, sql: string): Promise<void> {
    await this.load(load);
    await this.run(`${PREFER_LOOKUPS}; ${sql}; ${PLAN_AS_USUAL}`);
  }

  loadBinary(table: string, columns: readonly string[], rows: BinaryRows, fresh: boolean): Promise<void> {
    rows.data.retain();
    return this.copy({ table, fresh }, columns, rows.data, [rows.bytes]);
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

  private copy(
    { table, fresh }: Pick<Load, "table" | "fresh">,
    columns: readonly string[],
    data: ByteWriter,
    tuples?: readonly Buffer[],
  ): Promise<void> {
    const [rows, binary] = [tuples ?? data.pieces(), tuples !== undefined];
    // Rows of a table that nobody else has seen can be written frozen, which spares a later rewrite of every page.
    const sql = `COPY ${table} (${nameList(columns)}) FROM STDIN (FORMAT ${binary ? "binary" : "text"}, FREEZE ${fresh})`;
    const script = this.script();
    script.held.push(data);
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
    const statements = this.inTransaction ? [] : ["BEGIN READ WRITE"];
    const script: Script = { statements, copies: [], held: [], owners: [this.owner], bytes: 0, commits: false };
    this.inTransaction = true;
    this.gathering = script;
    // For an idle server too, what follows in this turn of the event loop joins the script.
    this.lastSent = Promise.all([this.allButLast, this.lastSent, nextTurn()]).then(() => {
      if (this.gathering === script) this.gathering = null;
    });
    const done = this.lastSent.then(() => this.send(script));
    this.allButLast = this.tail;
    this.tail = this.tail.then(() => done);
    // A failure is thrown by the call that next waits for the tail.
    for (const outcome of [done, this.tail]) outcome.catch(() => {});
    return script;
  }

  private async send({ statements, copies, held, owners, commits }: Script): Promise<void> {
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
    for (const data of held) data.release();
    if (commits) reach("commit-durable");
  }

  private async accepted(script: Script, bytes: number): Promise<void> {
    script.bytes += bytes;
    // A large row is let go of before the next is read.
    if (bytes >= LARGE_BYTES) await this.tail;
    else if (script.bytes > SCRIPT_BYTES) await this.lastSent;
  }
}
