import {
  type Batch,
  type Changes,
  type CheckpointChanges,
  type CheckpointEntries,
  type DeletionMark,
  formatInstant,
  INTERNAL_PREFIX,
  type MirrorCascade,
  type NetChanges,
  nowInMicroseconds,
  Op,
  type Owner,
  type PublishMode,
  type Reshaping,
  shortHash,
  type TableName,
  type Target,
  type TargetName,
  tableId,
  type Writer,
} from "@rowtide/core";
import { enforceLimits } from "../values/limits.ts";
import type { Attempt, Bookkeeping } from "./bookkeeping.ts";
import { applyCascade } from "./cascade.ts";
import { splitChanges } from "./delta.ts";
import type { Dialect } from "./dialect.ts";
import { applyDelta, listsDeletes, readsExtractedAt, removeListed } from "./merge.ts";
import { publish } from "./publish.ts";
import type { Load, SqlSession } from "./session.ts";
import { deleteAll, joinShard, markAllDeleted, storedList } from "./table-statements.ts";
import { applyVersions, datedRows, endAll, reshapingWithValidity, withValidity } from "./versions.ts";

/** Writes to any SQL database, as bulk loads and set-wise statements. */
export class SqlWriter<Session extends SqlSession = SqlSession> implements Writer {
  readonly checkpoint: CheckpointEntries;
  readonly writesWhileCommitting = true;
  private readonly dialect: Dialect;
  protected readonly session: Session;
  private readonly books: Bookkeeping;
  private readonly attempt: Attempt;
  private readonly indexes = new Set<string>();
  protected readonly deltaTables = new Set<string>();
  /** Those that this transaction has changed through a delta table. */
  private readonly mirrorsWithDelta = new Set<string>();
  /** What this attempt has done with each target's staging table: `fresh` while this transaction has created it. */
  private readonly stagings = new Map<string, "fresh" | "open" | "keyed" | "gone">();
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
    const { tables } = this.dialect;
    this.session.workFor(target);
    const staging = { ...withValidity(target), ...this.books.stagingOf(target) };
    const leftover = this.hasStaged(target) ? tables.drop(staging) : [];
    this.stagings.set(this.stagingId(target), "fresh");
    return this.run([
      ...leftover,
      this.books.createSchema(target.namespace) + tables.createStaging(staging).join(";\n"),
    ]);
  }

  hasStaged(target: TargetName): boolean {
    const state = this.stagings.get(this.stagingId(target));
    return state ? state !== "gone" : this.books.owner(this.books.stagingOf(target)) !== "nobody";
  }

  discardStaged(target: TargetName): Promise<void> {
    this.stagings.set(this.stagingId(target), "gone");
    this.session.workFor(target);
    return this.run(this.dialect.tables.drop(this.books.stagingOf(target)));
  }

  async writeStaged(target: Target, batch: Batch): Promise<void> {
    this.fit(batch, target);
    await this.unkeyStaging(target);
    const table = withValidity(target);
    await this.loadStaged(table, datedRows(table, batch));
  }

  protected loadStaged(target: Target, batch: Batch): Promise<void> {
    return this.load(this.books.stagingOf(target), batch, { fresh: this.isFresh(target) });
  }

  /** Changes need the key's index, which a copy is faster without. So staging has one only while it takes changes. */
  async mergeStaged(target: Target, net: NetChanges): Promise<void> {
    this.fit(net.batch, target);
    const staging = this.asStaging(target);
    if (this.stagings.get(this.stagingId(target)) !== "keyed") {
      await this.unkeyStaging(target);
      await this.run(this.dialect.tables.addKey(staging));
      this.stagings.set(this.stagingId(target), "keyed");
    }
    await this.apply(staging, { ...net, batch: datedRows(withValidity(target), net.batch) });
  }

  async publish(target: Target, previous: Reshaping | null, mode: PublishMode, mark: DeletionMark): Promise<void> {
    await this.unkeyStaging(target);
    this.stagings.set(this.stagingId(target), "gone");
    const staging = this.books.stagingOf(target);
    const statements = publish(this.dialect, {
      target: withValidity(target),
      staging,
      previous: previous && reshapingWithValidity(previous),
      mode,
      mark,
      extractedAt: this.extractedAt,
    });
    await this.run(previous ? this.politely(target, statements) : [...statements, this.books.claim(target)]);
  }

  alter(target: Target, previous: Reshaping): Promise<void> {
    const { tables } = this.dialect;
    this.session.workFor(target);
    const [table, reshaping] = [withValidity(target), reshapingWithValidity(previous)];
    const statements = [
      ...tables.reshape(reshaping),
      ...tables.alterColumns(table, reshaping.after, true),
      ...(previous.before.shard ? [] : joinShard(this.dialect, table, reshaping.after)),
    ];
    return this.run(this.politely(target, statements));
  }

  append(target: Target, batch: Batch): Promise<void> {
    this.fit(batch, target);
    return this.load(target, batch, { keepsOrder: true });
  }

  merge(target: Target, net: NetChanges): Promise<void> {
    this.fit(net.batch, target);
    return this.apply(target, net);
  }

  addVersions(target: Target, { batch, origins }: Changes): Promise<void> {
    this.fit(batch, target);
    const table = withValidity(target);
    const changes = splitChanges(table, { batch: datedRows(table, batch), origins }, false);
    const combines = changes.absentColumns.size === 0 && !changes.ops.has(Op.Read);
    return this.throughDelta(table, { batch: changes.delta }, combines, (delta) =>
      applyVersions(this.dialect, table, delta, changes),
    );
  }

  cascade(target: Target, cascade: MirrorCascade): Promise<void> {
    this.session.workFor(target);
    // Without these, each deleted parent would cost a look through the whole mirror.
    const indexes = cascade.path.flatMap(({ table, columns }) => {
      const id = JSON.stringify([tableId(table), columns]);
      if (this.indexes.has(id)) return [];
      this.indexes.add(id);
      return this.dialect.tables.addIndex(table, columns);
    });
    return this.run([...indexes, ...applyCascade(this.dialect, target, cascade, this.extractedAt)]);
  }

  empty(target: Target, mark: DeletionMark | null): Promise<void> {
    this.session.workFor(target);
    const end = target.versioned ? endAll : markAllDeleted;
    return this.session.run(mark ? end(this.dialect, target, mark, this.extractedAt) : deleteAll(this.dialect, target));
  }

  isDue(): boolean {
    return this.session.isDue();
  }

  commit(changes: CheckpointChanges): Promise<void> {
    this.transactionTime = null;
    this.mirrorsWithDelta.clear();
    for (const [id, state] of this.stagings) if (state === "fresh") this.stagings.set(id, "open");
    return this.session.commit(this.books.store(changes), this.books.guard(this.attempt, this.lastExtractedAt));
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

  /** The same statements, for a database in which those that alter a table must take care not to hold up its readers. */
  protected politely(_target: Target, statements: readonly string[]): readonly string[] {
    return statements;
  }

  /** The quoted name of the target's staging table, which the work that follows is for. */
  protected stagingFor(target: TargetName): string {
    this.session.workFor(target);
    return this.dialect.tables.name(this.books.stagingOf(target));
  }

  protected stagingId(target: TargetName): string {
    return tableId(this.books.stagingOf(target));
  }

  protected isFresh(target: TargetName): boolean {
    return this.stagings.get(this.stagingId(target)) === "fresh";
  }

  protected async unkeyStaging(target: Target): Promise<void> {
    this.session.workFor(target);
    const state = this.stagings.get(this.stagingId(target));
    if (state === "fresh" || state === "open") return;
    this.stagings.set(this.stagingId(target), "open");
    await this.run(this.dialect.tables.dropKey(this.asStaging(target)));
  }

  /** Staging holds one row for each key, whatever its target does. */
  private asStaging(target: Target): Target {
    return { ...withValidity(target), ...this.books.stagingOf(target), keyedFrom: undefined, versioned: undefined };
  }

  protected async apply(target: Target, net: NetChanges): Promise<void> {
    const changes = splitChanges(
      target,
      net,
      this.insertsDirectly(target, net.batch),
      listsDeletes(this.dialect, target),
    );
    // With no key, a delete may mean a row of this very batch. With one, a key is free only after its delete.
    const insertsFirst = target.key.length === 0;
    if (insertsFirst) await this.load(target, changes.inserts);
    if (changes.delta.rowCount > 0) {
      // Equal rows and absent values are looked up in the mirror as the batch before left it.
      const combines = target.key.length > 0 && changes.absentColumns.size === 0;
      await this.throughDelta(
        target,
        { batch: changes.delta, isUndated: !readsExtractedAt(this.dialect, target) },
        combines,
        (delta) => applyDelta(this.dialect, target, delta, changes, net.softDelete, this.extractedAt),
      );
      this.mirrorsWithDelta.add(tableId(target));
    } else await this.run(removeListed(this.dialect, target, changes));
    if (!insertsFirst) await this.load(target, changes.inserts);
  }

  /** Where batches are combined, inserts must keep their place among the mirror's other changes, if it has any. */
  private insertsDirectly(target: Target, { ops, rowCount }: Batch): boolean {
    if (this.dialect.writesBy !== "delete-insert") return true;
    return !this.mirrorsWithDelta.has(tableId(target)) && ops.subarray(0, rowCount).every((op) => op === Op.Insert);
  }

  private fit(batch: Batch, target: Target): void {
    this.session.workFor(target);
    enforceLimits(batch, target, this.dialect.limitsOf);
  }

  private async load(table: TableName, batch: Batch, how: Partial<Load> = {}): Promise<void> {
    if (batch.rowCount === 0) return;
    const storedAs = storedList(this.dialect, table, batch.columns);
    await this.session.load({
      table: this.dialect.tables.name(table),
      storedAs,
      batch,
      fresh: false,
      extractedAt: this.extractedAt,
      ...how,
    });
  }

  private async throughDelta(
    target: Target,
    load: Pick<Load, "batch" | "isUndated">,
    combines: boolean,
    statements: (delta: string) => string[],
  ): Promise<void> {
    const table = await this.deltaTable(load.batch, target);
    const sql = [...statements(table), this.emptying(table, load.batch)].join(";\n");
    await this.session.apply({ ...load, table, fresh: false, extractedAt: this.extractedAt }, sql, combines);
  }

  protected emptying(delta: string, _rows: Batch): string {
    return `TRUNCATE ${delta}`;
  }

  private async run(statements: readonly string[]): Promise<void> {
    if (statements.length > 0) await this.session.run(statements.join(";\n"));
  }

  protected createDelta(sql: string): Promise<void> {
    return this.session.run(sql);
  }

  /** A temporary table with the delta's columns. Mirrors of the same shape share one. */
  protected async deltaTable(delta: Batch, target: Target): Promise<string> {
    const columns = [...delta.columns, ...target.kept];
    const name = `${INTERNAL_PREFIX}delta_${shortHash(this.dialect.tables.createTemporary("", columns))}`;
    const table = `${this.dialect.temporarySchema}.${name}`;
    if (!this.deltaTables.has(table)) await this.createDelta(this.dialect.tables.createTemporary(name, columns));
    this.deltaTables.add(table);
    return table;
  }
}
