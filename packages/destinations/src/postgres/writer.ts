import {
  type Batch,
  type BinaryRows,
  type DeletionMark,
  EXTRACTED_AT,
  type PublishMode,
  quoteName,
  quoteTable,
  quoteText,
  type Reshaping,
  type Target,
} from "@rowtide/core";
import { withValidity } from "../sql/versions.ts";
import { SqlWriter } from "../sql/writer.ts";
import type { PostgresSession } from "./session.ts";

/** Longer than the stock deadlock_timeout, after which autovacuum gives way. */
const LOCK_TURN = "1200ms";
const FEWEST_ROWS_FOR_DEFAULTS = 500;
const MOST_DEAD_BYTES = 1024 * 1024;

/**
 * Also takes another PostgreSQL's rows as they are. They lack Rowtide's columns, so those come from defaults, which in
 * any copy spare the server parsing the same values for each row.
 */
export class PostgresWriter extends SqlWriter<PostgresSession> {
  /** For each staging table, the values that this attempt has made its defaults. */
  private readonly defaults = new Map<string, string>();
  /** For each delta table, the size of the rows that were deleted since it was last truncated. */
  private readonly deadBytes = new Map<string, number>();

  override stage(target: Target): Promise<void> {
    this.defaults.delete(this.stagingId(target));
    return super.stage(target);
  }

  async writeStagedBinary(target: Target, rows: BinaryRows, stamps: readonly (string | null)[]): Promise<void> {
    await this.unkeyStaging(target);
    await this.setDefaults(target, stamps);
    const copied = target.columns.flatMap(({ name, source }) => (source === null ? [] : name));
    await this.session.loadBinary(this.stagingFor(target), copied, rows, this.isFresh(target));
  }

  override async publish(
    target: Target,
    previous: Reshaping | null,
    mode: PublishMode,
    mark: DeletionMark,
  ): Promise<void> {
    // An earlier attempt may have set them.
    if (!previous) await this.alterDefaults(withValidity(target), () => "DROP DEFAULT");
    await super.publish(target, previous, mode, mark);
  }

  protected override async loadStaged(target: Target, batch: Batch): Promise<void> {
    const own = target.columns.flatMap(({ source }, column) => (source === null ? column : []));
    const sharesOwn = own.length === batch.width - batch.sharedFrom && own[0] === batch.sharedFrom;
    const pays = batch.rowCount >= FEWEST_ROWS_FOR_DEFAULTS || this.defaults.has(this.stagingId(target));
    if (!sharesOwn || !pays) return super.loadStaged(target, batch);
    await this.setDefaults(
      target,
      own.map((column) => batch.text(0, column) ?? null),
    );
    const { extractedAt } = this;
    const load = { table: this.stagingFor(target), batch, extractedAt, fresh: this.isFresh(target) };
    await this.session.loadWithDefaults(load);
  }

  /** New readers queue behind a waiting ALTER. So while it waits for a long one, it steps out of the queue now and then. */
  protected override politely(target: Target, statements: readonly string[]): readonly string[] {
    const table = quoteTable(target);
    const first = statements.findIndex((sql) => sql.startsWith(`ALTER TABLE ${table} `));
    const lock = `BEGIN LOOP BEGIN
        SET LOCAL lock_timeout = '${LOCK_TURN}'; LOCK TABLE ${table}; SET LOCAL lock_timeout = 0; EXIT;
      EXCEPTION WHEN lock_not_available THEN END; END LOOP; END`;
    return first < 0 ? statements : statements.toSpliced(first, 0, `DO ${quoteText(lock)}`);
  }

  /** TRUNCATE makes new files and catalog rows, which costs more than a small batch does. But nothing else frees room. */
  protected override emptying(delta: string, rows: Batch): string {
    const dead = (this.deadBytes.get(delta) ?? 0) + rows.size;
    this.deadBytes.set(delta, dead < MOST_DEAD_BYTES ? dead : 0);
    return dead < MOST_DEAD_BYTES ? `DELETE FROM ${delta}` : super.emptying(delta, rows);
  }

  private async setDefaults(target: Target, stamps: readonly (string | null)[]): Promise<void> {
    const id = this.stagingId(target);
    if (this.defaults.get(id) === JSON.stringify(stamps)) return;
    this.defaults.set(id, JSON.stringify(stamps));
    const values = [...stamps, this.extractedAt].map((value) => (value === null ? "NULL" : quoteText(value)));
    await this.alterDefaults(target, (index) => `SET DEFAULT ${values[index]}`);
  }

  private alterDefaults(target: Target, action: (index: number) => string): Promise<void> {
    const names = [...target.columns.flatMap(({ name, source }) => (source === null ? name : [])), EXTRACTED_AT];
    const changes = names.map((name, index) => `ALTER COLUMN ${quoteName(name)} ${action(index)}`);
    return this.session.run(`ALTER TABLE ${this.stagingFor(target)} ${changes.join(", ")}`);
  }
}
