import {
  type Batch,
  blame,
  type Changes,
  type CheckpointChanges,
  type DeletionMark,
  describeRow,
  displayName,
  type NetChanges,
  OVERFLOW,
  type PublishMode,
  placesOf,
  type Reshaping,
  RowtideError,
  type RunContext,
  type Target,
  tableId,
} from "@rowtide/core";
import { sqlState } from "@rowtide/postgres";
import { enforceLimits } from "../values/limits.ts";
import { postgresDialect } from "./dialect.ts";
import { narrowBatch, narrowReshaping, narrowTarget, overflowingNames } from "./overflow.ts";
import { fitRowsToPages, mayOutgrowPage } from "./row-size.ts";
import { PostgresWriter } from "./writer.ts";

/** An entry of an index holds 2,704 bytes after compression, so whether a longer key fits is for the server to say. */
const SAFE_KEY_BYTES = 2500;
const LIMIT_EXCEEDED = "54000";

/** Keeps tables within PostgreSQL's limits on columns and rows, and names the row that is past its limit on keys. */
export class WideWriter extends PostgresWriter {
  private readonly log: RunContext["log"];
  /** For each target, its longest key that may be too long. */
  private readonly longKeys = new Map<string, { readonly bytes: number; readonly row: string }>();

  constructor(log: RunContext["log"], ...rest: ConstructorParameters<typeof PostgresWriter>) {
    super(...rest);
    this.log = log;
  }

  takesBinary(target: Target): boolean {
    return !target.versioned && narrowTarget(target) === target && !mayOutgrowPage(target);
  }

  override stage(target: Target): Promise<void> {
    this.report(target, overflowingNames(target));
    return this.explained(super.stage(narrowTarget(target)));
  }

  override writeStaged(target: Target, batch: Batch): Promise<void> {
    return this.explained(super.writeStaged(...this.narrow(target, batch)));
  }

  override append(target: Target, batch: Batch): Promise<void> {
    return this.explained(super.append(...this.narrow(target, batch)));
  }

  override mergeStaged(target: Target, net: NetChanges): Promise<void> {
    const [table, batch] = this.narrow(target, net.batch, net.origins);
    return this.explained(super.mergeStaged(table, { ...net, batch }));
  }

  override merge(target: Target, net: NetChanges): Promise<void> {
    const [table, batch] = this.narrow(target, net.batch, net.origins);
    return this.explained(super.merge(table, { ...net, batch }));
  }

  override addVersions(target: Target, { batch: rows, origins }: Changes): Promise<void> {
    const [table, batch] = this.narrow(target, rows, origins);
    return this.explained(super.addVersions(table, { batch, origins }));
  }

  override async publish(
    target: Target,
    previous: Reshaping | null,
    mode: PublishMode,
    mark: DeletionMark,
  ): Promise<void> {
    const rest = previous && (await this.reshapeOverflow(target, previous));
    await this.explained(super.publish(narrowTarget(target), rest, mode, mark));
  }

  override async alter(target: Target, previous: Reshaping): Promise<void> {
    const known = new Set(overflowingNames(previous.before));
    this.report(
      target,
      overflowingNames(target).filter((name) => !known.has(name)),
    );
    await this.explained(super.alter(narrowTarget(target), await this.reshapeOverflow(target, previous)));
  }

  override commit(changes: CheckpointChanges): Promise<void> {
    return this.explained(super.commit(changes));
  }

  private async reshapeOverflow(target: Target, reshaping: Reshaping): Promise<Reshaping> {
    const { statements, rest } = narrowReshaping(target, reshaping);
    this.session.workFor(target);
    if (statements.length > 0) await this.session.run(this.politely(target, statements).join(";\n"));
    return rest;
  }

  private narrow(target: Target, rows: Batch, origins?: NetChanges["origins"]): [Target, Batch] {
    this.noteLongKeys(target, rows);
    const table = narrowTarget(target);
    const isWide = mayOutgrowPage(table);
    if (table === target && !isWide) return [target, rows];
    // Before values move into JSON, where the limits of their columns would not find them.
    enforceLimits(rows, target, postgresDialect.limitsOf);
    const batch = table === target ? rows : narrowBatch(rows, target, table, origins);
    if (isWide) fitRowsToPages(batch, table);
    return [table, batch];
  }

  private report(target: Target, names: readonly string[]): void {
    if (names.length === 0) return;
    const which = names.length === 1 ? names[0] : `${names.length} columns, from ${names[0]} to ${names.at(-1)}`;
    this.log.warn(
      `${displayName(target)} is wider than PostgreSQL allows. Its JSON column ${OVERFLOW} holds ${which}.`,
    );
  }

  private noteLongKeys(target: Target, batch: Batch): void {
    const key = placesOf(target.key, target.columns);
    let longest = this.longKeys.get(tableId(target))?.bytes ?? SAFE_KEY_BYTES;
    for (let row = 0; row < batch.rowCount; row++) {
      let bytes = 0;
      for (const column of key) bytes += batch.end(row, column) - batch.start(row, column);
      if (bytes <= longest) continue;
      longest = bytes;
      this.longKeys.set(tableId(target), { bytes, row: describeRow(target.key, (name) => batch.textOf(row, name)) });
    }
  }

  private explained(work: Promise<void>): Promise<void> {
    return work.catch((error: unknown) => {
      const tables = (error instanceof RowtideError && error.culprits?.tables) || [];
      const long = tables[0] && sqlState(error) === LIMIT_EXCEEDED && this.longKeys.get(tableId(tables[0]));
      if (!long) throw error;
      const message = `A key of ${displayName(tables[0]!)} is too long for an index of PostgreSQL. The longest, of ${long.bytes} bytes, is that of ${long.row}.`;
      const hint = "Shorten the key, or sync the table in an append mode, which needs no index.";
      throw blame(new RowtideError("KEY_TOO_LONG", message, { hint, cause: error }), "destination", tables);
    });
  }
}
