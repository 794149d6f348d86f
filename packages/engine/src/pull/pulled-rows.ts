import type { Batch, PulledStream, Table } from "@rowtide/core";
import type { Commits } from "../commits.ts";
import { Publication, stageEmpty } from "../copy/publication.ts";
import { counted } from "../progress.ts";
import { blamingStream } from "../stream/parking.ts";
import type { Stream } from "../stream/stream.ts";

/** One stream during a pull. Its rows are held back until its next place, so that other streams can be committed. */
export class PulledRows {
  isComplete = false;
  heldBytes = 0;
  private readonly stream: Stream;
  private readonly commits: Commits;
  private readonly rowsBefore: number;
  private held: (readonly [batch: Batch, cursorBase: number])[] = [];
  /** Whether rows are written that follow its place. */
  private isAhead = false;
  /** False for a full refresh that starts again after any interruption. */
  private keepsPlace = true;

  constructor(stream: Stream, commits: Commits) {
    this.stream = stream;
    this.commits = commits;
    this.rowsBefore = stream.meter.rows;
  }

  get wouldRepeat(): boolean {
    return this.isAhead && !this.stream.mirror;
  }

  /** Whether it can be finished although the pull has failed. */
  get canFinishAlone(): boolean {
    return this.isComplete && (!this.stream.isIncremental || (this.held.length === 0 && !this.isAhead));
  }

  async begin(table: Table): Promise<PulledStream> {
    const { stream } = this;
    const { settings, isIncremental, context } = stream;
    this.keepsPlace = isIncremental || table.pulled!.isResumable;
    const { staged, place } = stream.state;
    const resumes = staged && place !== undefined && (isIncremental || staged.begunBy === context.job.id);
    if (stream.needsCopy && !resumes) await this.startAfresh();
    if (stream.state.staged) stream.meter.beginCopy(undefined, stream.state.staged.rows);
    else stream.meter.enter("streaming");
    await stream.fit();
    return {
      table,
      columns: stream.syncedColumns(table),
      isIncremental,
      cursorField: settings.cursorField || undefined,
      key: stream.keyed ? stream.planner.keyOf(table, stream.state) : [],
      isChanges: stream.logged,
      notesUndeclared:
        !settings.selectedFields && !settings.mappers && context.job.connection.schemaPolicy !== "ignore",
      takesAnyNumber: context.job.destination.takesAnyNumber === true,
      place: stream.state.place,
    };
  }

  /** Returns the bytes that it holds back. */
  async add(batch: Batch, cursorBase: number): Promise<number> {
    if (!this.keepsPlace || this.isAhead) {
      await this.write(batch, cursorBase);
      return 0;
    }
    const bytes = batch.size - batch.data.length + batch.data.buffer.length;
    this.held.push([batch, cursorBase]);
    this.heldBytes += bytes;
    return bytes;
  }

  /** Like `runAhead`, it returns the bytes that it no longer holds. */
  async reach(place: string): Promise<number> {
    const freed = await this.writeHeld();
    this.isAhead = false;
    if (this.keepsPlace && place !== this.stream.state.place) this.stream.update({ place });
    return freed;
  }

  runAhead(): Promise<number> {
    this.isAhead = true;
    return this.writeHeld();
  }

  async finish(): Promise<void> {
    const { stream } = this;
    await this.writeHeld();
    const { staged, place } = stream.state;
    if (staged) await blamingStream(stream, () => new Publication(stream).publishStaged());
    if (staged && stream.isIncremental) stream.update({ place });
    this.commits.include(stream.meter);
    const rows = counted(stream.meter.rows - this.rowsBefore, "row");
    if (staged || stream.meter.rows > this.rowsBefore)
      stream.context.job.log.info(`${stream.label}: read ${rows} into ${stream.targetLabel}.`);
  }

  /** Rows that replace others are staged until all have come. The rest are visible from each place on. */
  private async startAfresh(): Promise<void> {
    const { stream } = this;
    const { mode, keepsHistory } = stream.state;
    stream.fallBehind();
    if (stream.isIncremental && (mode === null || (keepsHistory && !stream.keyed))) {
      await new Publication(stream).startEmpty();
      stream.update({ partial: undefined });
    } else await stageEmpty(stream);
  }

  private async writeHeld(): Promise<number> {
    const { held, heldBytes } = this;
    [this.held, this.heldBytes] = [[], 0];
    for (const [batch, cursorBase] of held) await this.write(batch, cursorBase);
    return heldBytes;
  }

  private async write(batch: Batch, cursorBase: number): Promise<void> {
    const { stream } = this;
    // Rows that a later attempt would stage again do not count before they are published.
    if (this.keepsPlace) this.commits.include(stream.meter);
    const rowsBefore = stream.meter.rows;
    await blamingStream(stream, () => stream.apply(batch, cursorBase));
    batch.data.release();
    const { staged } = stream.state;
    // Also with nothing staged: rows are committed only with a change of the checkpoint.
    stream.update({ staged: staged && { ...staged, rows: staged.rows + stream.meter.rows - rowsBefore } });
  }
}
