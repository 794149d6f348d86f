import { BATCH_BYTES, Batch, type Commit, DELETED_AT, Op, type Target } from "@rowtide/core";
import { copyStamps } from "../rows/stamp.ts";
import { addValues, type Difference, hasKey } from "./differences.ts";
import type { Subject } from "./subject.ts";
import type { Suspect } from "./suspects.ts";

/** Changes of one sort, on their way to the writer. */
interface Lane {
  readonly target: Target;
  readonly op: Op;
  readonly marks: boolean;
  batch: Batch;
}

/** Turns differences into changes, which the writer merges as it does those of the log. */
export class Mender {
  private readonly subject: Subject;
  /** The values of the columns that follow the source's, for a row that is there and for one that is deleted. */
  private readonly stamps: Readonly<Record<"live" | "deleted", readonly (string | null)[]>>;
  private readonly lanes: Readonly<Record<"twins" | "byKey" | "byValues" | "writes", Lane>>;

  constructor(subject: Subject, commit: Commit) {
    const { stream, mirror, columns, key } = subject;
    const { target } = mirror;
    const marks = stream.softDelete;
    const stamps = copyStamps(commit, ++stream.context.checkpoint.cursor);
    const own = target.columns.slice(columns.length);
    const live = own.map((_, place) => [...(target.shard ? [target.shard.value] : []), ...stamps][place] ?? null);
    const lane = (op: Op, marks: boolean, into = target): Lane => ({
      target: into,
      op,
      marks,
      batch: new Batch(target.columns),
    });
    this.subject = subject;
    this.stamps = { live, deleted: live.map((value, place) => (own[place]!.name === DELETED_AT ? stamps[0]! : value)) };
    this.lanes = {
      twins: lane(Op.Delete, false),
      byKey: lane(marks ? Op.Update : Op.Delete, marks),
      byValues: lane(Op.Delete, marks, { ...target, key: [] }),
      writes: lane(key.length > 0 ? Op.Update : Op.Insert, marks),
    };
  }

  /** All removals come before any write, since a row that has to go may hold a value that must be unique. */
  async remove(differences: readonly Difference[]): Promise<void> {
    const { twins, byKey, byValues } = this.lanes;
    for (const difference of differences) {
      if (difference.kind !== "extra") continue;
      const { held, source, times } = difference;
      if (hasKey(this.subject, held.batch, held.row)) await this.add(source ? twins : byKey, held, "deleted");
      else for (let count = 0; count < times; count++) await this.add(byValues, held, "deleted");
    }
  }

  async write(differences: readonly Difference[]): Promise<void> {
    let last: Suspect | undefined;
    for (const { source } of differences) {
      if (source && source !== last) await this.add(this.lanes.writes, source, "live");
      last = source;
    }
  }

  async flush(): Promise<void> {
    for (const lane of Object.values(this.lanes)) await this.send(lane);
  }

  private add(lane: Lane, suspect: Suspect, stamps: "live" | "deleted"): Promise<void> | undefined {
    const { batch } = lane;
    addValues(batch, suspect, lane.op);
    for (const text of this.stamps[stamps]) {
      if (text === null) batch.addNull();
      else batch.addText(text);
    }
    return batch.size >= BATCH_BYTES ? this.send(lane) : undefined;
  }

  private async send(lane: Lane): Promise<void> {
    const { batch, target, marks } = lane;
    const { context, meter } = this.subject.stream;
    if (batch.rowCount === 0) return;
    context.job.signal.throwIfAborted();
    lane.batch = batch.successor();
    const bytes = batch.data.length;
    await context.writer.merge(target, { batch, origins: new Map(), softDelete: marks });
    meter.count(batch, bytes);
    batch.data.release();
  }
}
