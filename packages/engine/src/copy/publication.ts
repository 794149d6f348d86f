import { isDeepStrictEqual } from "node:util";
import { formatInstant, nowInMicroseconds, reach, type Target } from "@rowtide/core";
import { BEHIND } from "../checkpoint.ts";
import type { Stream } from "../stream/stream.ts";
import type { PlacedColumn, Plan } from "../target/layout.ts";

/** Whether a kept column's values outlast a copy. Those that overflow share one column, and can only stay together. */
function isCarried({ foreign, overflows }: PlacedColumn): boolean {
  return !foreign || overflows === true;
}

/** Starts a staging area that takes all of the stream's rows and changes until it is published. */
export async function stageEmpty(stream: Stream): Promise<void> {
  const { job, writer, checkpoint } = stream.context;
  const { target } = stream.plan();
  await writer.stage(target);
  const { purpose } = stream;
  stream.update({ staged: { target, through: null, rows: 0, cursor: ++checkpoint.cursor, purpose, begunBy: job.id } });
}

/** Makes what is staged for a stream its target, which is then up to date with the checkpoint. */
export class Publication {
  readonly stream: Stream;
  protected readonly plan: Plan;
  protected readonly cursor: number;

  constructor(stream: Stream) {
    this.stream = stream;
    this.plan = stream.plan();
    // Rows that vanish with a change of key are marked with the cursor before the copy's.
    stream.context.checkpoint.cursor += this.rekeys ? 2 : 1;
    this.cursor = stream.context.checkpoint.cursor;
  }

  /** Makes the stream live with no new rows. */
  async startEmpty(): Promise<void> {
    const { stream } = this;
    const { fills } = stream.state;
    await stream.context.writer.stage(this.plan.target);
    await this.publishStaged();
    stream.update({ partial: true, fills });
  }

  /** Whether soft-deleted rows stay that were identified by another key. */
  private get rekeys(): boolean {
    const { stream, plan } = this;
    return stream.mirror && stream.state.keepsHistory && !isDeepStrictEqual(plan.target.key, plan.reshaping.after.key);
  }

  async publishStaged(): Promise<void> {
    const { stream, plan, rekeys } = this;
    const { writer } = stream.context;
    const { published, keepsHistory, staged } = stream.state;
    const firstCursor = staged?.cursor ?? this.cursor;
    const keyedFrom = rekeys ? firstCursor : keepsHistory ? plan.target.keyedFrom : undefined;
    const target = { ...plan.target, keyedFrom };
    const mark = { time: formatInstant(nowInMicroseconds()), cursor: String(rekeys ? firstCursor - 1 : this.cursor) };
    stream.reportReshaping(plan);
    reach("before-publish");
    // It cannot tell whose rows a table has, so a first append must not replace them.
    const mayHaveRows = !published && stream.context.job.destination.isWriteOnly;
    // Rows that were only a copy of the source, in an earlier mode, must not be doubled by this one.
    await writer.publish(
      { ...target, kept: target.kept.filter(isCarried) },
      published ? plan.reshaping : null,
      keepsHistory || stream.versioned || mayHaveRows ? stream.publishMode : "replace",
      mark,
    );
    reach("after-publish");
    this.goLive(target);
  }

  /** Notes that the target has the rows of the snapshot. */
  goLive(target: Target): void {
    const { stream } = this;
    const { cursor, fills } = stream.state;
    stream.update({
      ...BEHIND,
      target,
      published: true,
      mode: stream.settings.syncMode,
      readBy: stream.readBy,
      keepsHistory: stream.publishMode !== "replace",
      live: stream.isIncremental,
      cursor,
      copiedBy: stream.context.job.id,
      adopting: undefined,
      copiedAt: stream.isIncremental ? undefined : Date.now(),
      partial: undefined,
      fills: fills && { ...fills, pending: [] },
    });
    stream.meter.enter("done");
  }
}
