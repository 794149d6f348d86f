import { type RowRange, releasing, type Snapshot, type Table } from "@rowtide/core";
import type { StagedCopy } from "../checkpoint.ts";
import type { Commits } from "../commits.ts";
import { inCursorOrder } from "../cursor/read.ts";
import type { Flow } from "../log/read.ts";
import { counted } from "../progress.ts";
import { passesInBinary } from "../rows/delivery.ts";
import { fold } from "../rows/fold.ts";
import { copyStamps } from "../rows/stamp.ts";
import type { Stream } from "../stream/stream.ts";
import { changeFills } from "./fills.ts";
import { Publication } from "./publication.ts";
import { cutIntoRanges, type Sliceable } from "./ranges.ts";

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
    await this.fill(column === undefined ? undefined : { column, above: staged?.through ?? undefined, ordered: true });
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
    if (!this.snapshot.valueAt || !stream.isIncremental || stream.state.live) return undefined;
    const column = stream.syncedColumns(table).find(({ name }) => name === table.key[0]);
    // The checkpoint would show a value of a key that is hashed.
    if (!column || stream.shape.treatmentOf(column.name).disguises.length > 0) return undefined;
    // MySQL's BIGINT UNSIGNED is such a decimal. PostgreSQL's can be NaN.
    const isWhole = column.type.kind === "decimal" && column.type.scale === 0 && !column.postgresType;
    return column.type.kind === "integer" || isWhole ? column.name : undefined;
  }

  /** Commits what is staged after each range of the rows, if they come in the order of the range's column. */
  private inRanges<Rows extends Sliceable<Rows>>(all: AsyncIterable<Rows>, range?: RowRange): AsyncIterable<Rows> {
    if (!range) return all;
    const { stream, commits } = this;
    const resumedRows = stream.state.staged?.rows ?? 0;
    const column = stream.syncedColumns(this.table).findIndex(({ name }) => name === range.column);
    return cutIntoRanges(all, column, resumedRows, async (through) => {
      const rows = resumedRows + stream.meter.rows - this.rowsBefore;
      stream.update({ staged: { ...(stream.state.staged ?? this.begun), through, rows } });
      commits.include(stream.meter);
      if (stream.context.writer.isDue()) await commits.start();
    });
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
    // In binary, an oid could not be told from a signed integer.
    const isCutByOid = columns.some(({ name, postgresType }) => name === range?.column && postgresType === "oid");
    const inBinary = passesInBinary(stream, columns, target) && !isCutByOid;
    if (inBinary && snapshot.readBinary && writer.writeStagedBinary && writer.takesBinary?.(target)) {
      for await (const rows of this.inRanges(releasing(snapshot.readBinary(table, columns, range)), range)) {
        await between(() =>
          writer.writeStagedBinary!(target, rows, stream.logged ? copyStamps(rows.commit, cursor) : []),
        );
        stream.meter.add(rows.rowCount, rows.bytes.length);
      }
      return;
    }
    for await (const rows of this.inRanges(releasing(snapshot.read(table, columns, range)), range)) {
      job.signal.throwIfAborted();
      const bytes = rows.valueBytes;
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
    stream.context.job.log.info(`${stream.label}: copied ${rows} to ${stream.targetLabel}.`);
  }
}
