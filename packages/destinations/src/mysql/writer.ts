import { type Batch, type Mirrors, type NetChanges, quoteName, type Reshaping, type Target } from "@rowtide/core";
import type { Attempt } from "../sql/bookkeeping.ts";
import { SqlWriter } from "../sql/writer.ts";
import { mysqlDialect } from "./dialect.ts";
import { requireRoom } from "./errors.ts";
import { mysqlMirrors } from "./mirrors.ts";
import { MysqlSession, type SessionParts } from "./session.ts";

/** Keeps all that commits by itself out of the transaction, and spares a new staging table the wait for it. */
export class MysqlWriter extends SqlWriter<MysqlSession> {
  readonly mirrors: Mirrors;
  private readonly parts: SessionParts;

  constructor(parts: SessionParts, database: string, collation: string, attempt: Attempt) {
    super(mysqlDialect(parts.tables, quoteName(database)), new MysqlSession(parts), parts.books, attempt);
    this.parts = parts;
    this.mirrors = mysqlMirrors(parts, this.session, database, collation);
  }

  override async stage(target: Target): Promise<void> {
    requireRoom(target);
    await this.session.ahead(() => super.stage(target));
  }

  override async alter(target: Target, previous: Reshaping): Promise<void> {
    requireRoom(target);
    await super.alter(target, previous);
  }

  override writeStaged(target: Target, batch: Batch): Promise<void> {
    return this.inStaging(target, () => super.writeStaged(target, batch));
  }

  override mergeStaged(target: Target, net: NetChanges): Promise<void> {
    return this.inStaging(target, () => super.mergeStaged(target, net));
  }

  protected override createDelta(sql: string): Promise<void> {
    return this.session.ahead(() => super.createDelta(sql));
  }

  /** TRUNCATE would commit. */
  protected override emptying(delta: string): string {
    return `DELETE FROM ${delta}`;
  }

  private inStaging(target: Target, work: () => Promise<void>): Promise<void> {
    const { tables, books } = this.parts;
    return tables.isNew(books.stagingOf(target)) ? this.session.ahead(work) : work();
  }
}
