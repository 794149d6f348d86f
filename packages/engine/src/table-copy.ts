import { displayName, isIncremental, type RowRange, type Snapshot, type Table } from "@rowtide/core";
import type { StagedCopy } from "./checkpoint.ts";
import type { Commits } from "./commits.ts";
import { inCursorOrder } from "./cursor.ts";
import { changeFills } from "./fills.ts";
import { fold } from "./fold.ts";
import type { Flow } from "./log-read.ts";
import { counted } from "./progress.ts";
import { Publication } from "./publication.ts";
import { copyStamps } from "./stamp.ts";
import type { Stream } from "./stream.ts";

/** A range is a share of what is copied so far, which is all that an interruption can cost. */
const RANGE_SHARE = 1 / 16;
const FEWEST_ROWS_PER_RANGE = 10_000;
const MOST_ROWS_PER_RANGE = 2_000_000;

export function rangeSize(rowsSoFar: number): number {
  return Math.min(Math.max(Math.round(rowsSoFar * RANGE_SHARE), FEWEST_ROWS_PER_RANGE), MOST_ROWS_PER_RANGE);
}

/**
 * Copies a stream's table into staging and publishes it. The checkpoint must stand at the snapshot, and so must what
 * is staged already: then the rest can come from this snapshot, whichever the earlier part came from.
 */
export class TableCopy extends Publication {
  private readonly snapshot: Snapshot;
  private readonly commits: Commits;
  private readonly table: Table;
  private readonly rowsBefore: number;

  constructor(stream: Stream, snapshot: Snapshot, table: Table, commits: Commits) {
    super(stream);
    this.snapshot = snapshot;
    this.commits = commits;
    this.table = table;
    this.rowsBefore = stream.meter.rows;
  }

  async run(): Promise<void> {
    const { stream, table } = this;
    const { job, writer } = stream.context;
    const { staged } = stream.state;
    if (staged) job.log.info(`${stream.label}: the copy goes on after ${counted(staged.rows, "row")}.`);
    else await writer.stage(this.plan.target);
    stream.meter.beginCopy(table.estimatedRows, staged?.rows ?? 0);

    const column = this.rangeColumn;
    await (column === undefined ? this.fill() : this.fillInRanges(column));
    await this.publish();
  }

  /** Stages a full refresh between the other streams' changes. */
  async stageAlongside({ between }: Flow): Promise<void> {
    await between(() => this.stream.context.writer.stage(this.plan.target));
    this.stream.meter.beginCopy(this.table.estimatedRows, 0);
    await this.fill(undefined, between);
  }

  /** Starts an empty staging area that takes all changes from here on, and leaves its rows to a fill. */
  async stageForFill(): Promise<void> {
    const { stream } = this;
    await stream.context.writer.stage(this.plan.target);
    stream.update({ staged: { ...this.begun, through: null, rows: 0 } });
    changeFills(stream, () => [{ isCopy: true }]);
  }

  private get begun(): Omit<StagedCopy, "through" | "rows"> {
    const { purpose, context } = this.stream;
    return { target: this.plan.target, cursor: this.cursor, purpose, begunBy: context.job.id };
  }

  /**
   * The integer that leads the key, if the copy can be taken up again. A full refresh has no way to bring the staged
   * part up to date, and a stream that is live needs the changes for its target.
   */
  private get rangeColumn(): string | undefined {
    const { stream, table } = this;
    if (!this.snapshot.valueAt || !isIncremental(stream.settings.syncMode) || stream.state.live) return undefined;
    const column = table.columns.find(({ name }) => name === table.key[0]);
    // The checkpoint would show a value of a key that is hashed.
    if (!column || stream.shape.treatmentOf(column.name).disguises.length > 0) return undefined;
    // MySQL's BIGINT UNSIGNED is such a decimal. PostgreSQL's can be NaN.
    const isWhole = column.type.kind === "decimal" && column.type.scale === 0 && !column.postgresType;
    return column.type.kind === "integer" || isWhole ? column.name : undefined;
  }

  private async fillInRanges(column: string): Promise<void> {
    const { stream, snapshot, commits } = this;
    const { writer } = stream.context;
    for (;;) {
      const { staged } = stream.state;
      const [above, rows] = [staged?.through ?? undefined, staged?.rows ?? 0];
      const through = await snapshot.valueAt!(this.table, { column, above }, rangeSize(rows) - 1, "lowest");
      const rowsBefore = stream.meter.rows;
      await this.fill({ column, above, atMost: through ?? undefined });
      if (through === null) return;
      stream.update({ staged: { ...(staged ?? this.begun), through, rows: rows + stream.meter.rows - rowsBefore } });
      commits.include(stream.meter);
      if (writer.isDue()) await commits.start();
    }
  }

  private async fill(range?: RowRange, between: Flow["between"] = async (step) => step()): Promise<void> {
    const { stream, snapshot, table, cursor } = this;
    const { job, writer } = stream.context;
    const { target } = this.plan;
    const columns = stream.syncedColumns(table);
    if (stream.mirror && !stream.logged && table.key.length === 0) {
      // A key that the user chose may repeat, and then its latest row counts.
      for await (const rows of inCursorOrder(stream, snapshot, table, null)) {
        const net = fold(stream.shapeCopied(rows, target, cursor), target, false);
        await writer.mergeStaged(target, net);
        stream.meter.count(rows, rows.data.length, net.batch);
      }
      return;
    }
    const sameTypes =
      stream.passesValuesThrough &&
      columns.every(
        ({ postgresType }, index) => postgresType !== undefined && postgresType === target.columns[index]!.postgresType,
      );
    const inBinary = sameTypes && !columns.some(({ textOnly }) => textOnly);
    if (inBinary && snapshot.readBinary && writer.writeStagedBinary && writer.takesBinary?.(target)) {
      for await (const rows of snapshot.readBinary(table, columns, range)) {
        await between(() =>
          writer.writeStagedBinary!(target, rows, stream.logged ? copyStamps(rows.commit, cursor) : []),
        );
        stream.meter.add(rows.rowCount, rows.bytes.length);
      }
      return;
    }
    for await (const rows of snapshot.read(table, columns, range)) {
      job.signal.throwIfAborted();
      const bytes = rows.data.length;
      const batch = stream.shapeCopied(rows, target, cursor);
      await between(() => writer.writeStaged(target, batch));
      stream.meter.count(batch, bytes);
    }
  }

  async publish(): Promise<void> {
    const { stream } = this;
    const { staged } = stream.state;
    await this.publishStaged();
    const rows = counted(staged?.through === null ? staged.rows : stream.meter.rows - this.rowsBefore, "row");
    stream.context.job.log.info(`${stream.label}: copied ${rows} to ${displayName(this.plan.target)}.`);
  }
}
