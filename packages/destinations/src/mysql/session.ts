import { reach, type TableName, Turns, tableId, takenOver } from "@rowtide/core";
import type { Connection } from "@rowtide/mysql";
import type { Load, SqlSession } from "../sql/session.ts";
import type { MysqlBookkeeping } from "./bookkeeping.ts";
import type { Catalog } from "./catalog.ts";
import { explain } from "./errors.ts";
import { followUpsOf } from "./follow-ups.ts";
import { insertStatements, type PacketLimits } from "./inserts.ts";
import { prepare } from "./preparation.ts";
import { Script } from "./script.ts";
import type { DeferredTables } from "./tables.ts";

const BEGIN = Buffer.from("START TRANSACTION;\n");

export interface SessionParts {
  readonly connection: Connection;
  readonly catalog: Catalog;
  readonly books: MysqlBookkeeping;
  readonly tables: DeferredTables;
  readonly limits: PacketLimits;
}

/**
 * Gathers a transaction and sends it at its commit, since a table that it has written to could not be altered before
 * then. The next one gathers while the server applies it.
 */
export class MysqlSession implements SqlSession {
  private readonly parts: SessionParts;
  private readonly unsent = new Set<Script>();
  private transaction: Script;
  /** Takes the work in place of the transaction, during `ahead`. */
  private early: Script | null = null;
  private owner: TableName | null = null;
  private readonly sending = new Turns();

  constructor(parts: SessionParts) {
    this.parts = parts;
    this.transaction = this.startScript();
  }

  workFor(target: TableName): void {
    if (!this.owner || tableId(this.owner) !== tableId(target)) this.owner = target;
  }

  run(sql: string): Promise<void> {
    return this.accept(Buffer.from(sql));
  }

  async load(load: Load): Promise<void> {
    try {
      for (const statement of insertStatements(load, this.parts.limits)) await this.accept(statement);
    } catch (error) {
      throw explain(error, this.owner);
    }
  }

  async apply(load: Load, sql: string): Promise<void> {
    await this.load(load);
    await this.run(sql);
  }

  /** Sends what `work` asks for at once, outside the transaction. It must touch only tables that no commit knows of. */
  async ahead<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.early) return work();
    const script = this.startScript();
    this.early = script;
    try {
      const result = await work();
      const earlier = this.sending.done;
      // If it fails, so does the next call that waits.
      void this.sending.take(() => this.send(script, []));
      await earlier;
      return result;
    } finally {
      this.early = null;
    }
  }

  commit(sql: string, guard: string): Promise<void> {
    const { connection, catalog, books, tables } = this.parts;
    const script = this.transaction;
    const alterations = tables.take();
    const followUps = followUpsOf(alterations);
    const record = followUps.length > 0 ? [books.remember(followUps)] : [];
    for (const own of [sql, ...record, guard]) script.add(null, Buffer.from(own));
    this.transaction = this.startScript();
    return this.sending.take(async () => {
      for (const alteration of alterations.altered) {
        await prepare(catalog, alteration).catch((error: unknown) => {
          throw explain(error, alteration.table);
        });
      }
      if ((await this.send(script, [BEGIN])) === 0) throw takenOver();
      reach("inside-commit");
      await connection.query("COMMIT");
      reach("commit-durable");
      await books.followUp(followUps);
    });
  }

  /** Batches grow by themselves while the server is busy, so every boundary is a good time. */
  isDue(): boolean {
    return true;
  }

  async close(): Promise<void> {
    this.parts.connection.close();
    await this.sending.done.catch(() => {});
    for (const script of this.unsent) await script.close();
  }

  private accept(sql: Buffer): Promise<void> {
    const script = this.early ?? this.transaction;
    script.add(this.owner, sql);
    return script.makeRoom();
  }

  private startScript(): Script {
    const script = new Script(this.parts.limits.statement);
    this.unsent.add(script);
    return script;
  }

  /** Returns the number of rows that the last statement found. */
  private async send(script: Script, opening: Buffer[]): Promise<number> {
    let found = 0;
    for await (const { owner, sql } of script.read()) {
      found = await this.parts.connection.run([...opening.splice(0), ...sql]).catch((error: unknown) => {
        throw explain(error, owner);
      });
    }
    this.unsent.delete(script);
    await script.close();
    return found;
  }
}
