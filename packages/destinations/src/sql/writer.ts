import {
  type Batch,
  type CheckpointEntries,
  type DeletionMark,
  formatInstant,
  INTERNAL_PREFIX,
  type NetChanges,
  nowInMicroseconds,
  Op,
  type Owner,
  type PublishMode,
  quoteTable,
  shortHash,
  type TableName,
  type Target,
  tableId,
  type Writer,
} from "@rowtide/core";
import { enforceLimits } from "../values/limits.ts";
import type { Attempt, Bookkeeping } from "./bookkeeping.ts";
import { applyDelta, splitChanges } from "./merge.ts";
import type { Dialect, SqlSession } from "./session.ts";
import { alterColumns, createTable, identifyRows, markAllDeleted, publish, stagingTable } from "./table-statements.ts";

/** Writes to any SQL database, as bulk loads and set-wise statements. */
export class SqlWriter<Session extends SqlSession = SqlSession> implements Writer {
  readonly checkpoint: CheckpointEntries;
  readonly writesWhileCommitting = true;
  private readonly dialect: Dialect;
  protected readonly session: Session;
  private readonly books: Bookkeeping;
  private readonly attempt: Attempt;
  private readonly deltaTables = new Set<string>();
  /** Those that this transaction has changed through a delta table. */
  private readonly mirrorsWithDelta = new Set<string>();
  private lastExtractedAt: number;
  private transactionTime: string | null = null;

  constructor(dialect: Dialect, session: Session, books: Bookkeeping, attempt: Attempt) {
    this.dialect = dialect;
    this.session = session;
    this.books = books;
    this.attempt = attempt;
    this.checkpoint = attempt.checkpoint;
    this.lastExtractedAt = attempt.extractedAt;
  }

  owner(target: TableName): Owner {
    return this.books.owner(target);
  }

  stage(target: Target): Promise<void> {
    const staging = stagingTable(target);
    const table = createTable(this.dialect, staging, [...target.columns, ...target.kept]);
    return this.run([
      this.books.createSchema(target.namespace) + table,
      ...identifyRows(this.dialect, staging, "FULL"),
    ]);
  }

  writeStaged(target: Target, batch: Batch): Promise<void> {
    this.fit(batch, target);
    return this.load(stagingTable(target), batch, true);
  }

  publish(target: Target, previous: Target | null, mode: PublishMode, mark: DeletionMark): Promise<void> {
    const statements = publish(this.dialect, { target, previous, mode, mark, extractedAt: this.extractedAt });
    return this.run(previous ? statements : [...statements, this.books.claim(target)]);
  }

  alter(target: Target, previous: Target): Promise<void> {
    return this.run(alterColumns(this.dialect, target, previous, true));
  }

  append(target: Target, batch: Batch): Promise<void> {
    this.fit(batch, target);
    return this.load(quoteTable(target), batch);
  }

  async merge(target: Target, net: NetChanges): Promise<void> {
    this.fit(net.batch, target);
    const changes = splitChanges(target, net, this.insertsDirectly(target, net.batch));
    // With no key, a delete may mean a row of this very batch. With one, a key is free only after its delete.
    const insertsFirst = target.key.length === 0;
    if (insertsFirst) await this.load(quoteTable(target), changes.inserts);
    if (changes.delta.rowCount > 0) {
      const table = await this.deltaTable(changes.delta, target);
      const statements = [...applyDelta(this.dialect, target, table, changes, net.softDelete), `TRUNCATE ${table}`];
      // Equal rows and absent values are looked up in the mirror as the batch before left it.
      const combines = target.key.length > 0 && changes.absentColumns.size === 0;
      const load = { table, batch: changes.delta, fresh: false, extractedAt: this.extractedAt };
      await this.session.apply(load, statements.join(";\n"), combines);
      this.mirrorsWithDelta.add(tableId(target));
    }
    if (!insertsFirst) await this.load(quoteTable(target), changes.inserts);
  }

  empty(target: Target, mark: DeletionMark | null): Promise<void> {
    return this.session.run(
      mark ? markAllDeleted(target, mark, this.extractedAt) : `DELETE FROM ${quoteTable(target)}`,
    );
  }

  isDue(): boolean {
    return this.session.isDue();
  }

  commit(changed: CheckpointEntries): Promise<void> {
    this.transactionTime = null;
    this.mirrorsWithDelta.clear();
    return this.session.commit(this.books.store(changed), this.books.guard(this.attempt, this.lastExtractedAt));
  }

  close(): Promise<void> {
    return this.session.close();
  }

  /** One time for the whole transaction, later than every earlier one even if the clock steps back. */
  protected get extractedAt(): string {
    if (this.transactionTime === null) {
      this.lastExtractedAt = Math.max(nowInMicroseconds(), this.lastExtractedAt + 1);
      this.transactionTime = formatInstant(this.lastExtractedAt);
    }
    return this.transactionTime;
  }

  /** Where batches are combined, inserts must keep their place among the mirror's other changes, if it has any. */
  private insertsDirectly(target: Target, { ops, rowCount }: Batch): boolean {
    if (this.dialect.declaresKeys) return true;
    return !this.mirrorsWithDelta.has(tableId(target)) && ops.subarray(0, rowCount).every((op) => op === Op.Insert);
  }

  private fit(batch: Batch, target: Target): void {
    enforceLimits(batch, target, this.dialect.limitsOf);
  }

  private async load(table: string, batch: Batch, fresh = false): Promise<void> {
    if (batch.rowCount > 0) await this.session.load({ table, batch, fresh, extractedAt: this.extractedAt });
  }

  private async run(statements: readonly string[]): Promise<void> {
    if (statements.length > 0) await this.session.run(statements.join(";\n"));
  }

  /** A temporary table with the delta's columns. Mirrors of the same shape share one. */
  private async deltaTable(delta: Batch, target: Target): Promise<string> {
    const columns = [...delta.columns, ...target.kept];
    const name = `${INTERNAL_PREFIX}delta_${shortHash(createTable(this.dialect, "", columns))}`;
    const table = `${this.dialect.temporarySchema}.${name}`;
    if (!this.deltaTables.has(table)) await this.session.run(createTable(this.dialect, name, columns, true));
    this.deltaTables.add(table);
    return table;
  }
}
