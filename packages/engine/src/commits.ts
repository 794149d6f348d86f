import { reach, type SourceSession, type Writer } from "@rowtide/core";
import type { Checkpoint } from "./checkpoint.ts";
import { LagMeter } from "./log/lag.ts";
import type { ProgressMeter } from "./progress.ts";
import type { Tail } from "./tail/tail.ts";

/** Commits what was written together with the checkpoint, one commit after another, and then tells the source. */
export class Commits {
  readonly lag: LagMeter;
  /** When the last one began, in milliseconds since 1970. */
  lastAt = Date.now();
  private readonly source: SourceSession | undefined;
  private readonly writer: Writer;
  private readonly checkpoint: Checkpoint;
  private readonly tail: Tail;
  private readonly uncommitted = new Set<ProgressMeter>();
  private underWay: Promise<void> = Promise.resolve();

  constructor(source: SourceSession | undefined, writer: Writer, checkpoint: Checkpoint, tail: Tail) {
    this.tail = tail;
    this.source = source;
    this.writer = writer;
    this.checkpoint = checkpoint;
    this.lag = new LagMeter(checkpoint);
  }

  get hasUncommitted(): boolean {
    return this.uncommitted.size > 0;
  }

  /** The next commit holds something of this meter's stream. */
  include(meter: ProgressMeter): void {
    this.uncommitted.add(meter);
  }

  async commit(): Promise<void> {
    await this.start();
    await this.finish();
  }

  /** Returns as soon as the writer takes more. If the commit fails after that, no later one is started. */
  async start(): Promise<void> {
    await this.finish();
    this.underWay = this.store();
    if (this.writer.writesWhileCommitting) void this.settle();
    else await this.finish();
  }

  /** Waits for the commit that is under way, and throws if it failed. */
  finish(): Promise<void> {
    return this.underWay;
  }

  /** The same without throwing, for when another failure is being reported. */
  settle(): Promise<void> {
    return this.underWay.catch(() => {});
  }

  private async store(): Promise<void> {
    const { checkpoint } = this;
    const { position } = checkpoint;
    const reports = [...this.uncommitted].map((meter) => meter.committing());
    reports.push(this.lag.beginCommit());
    if (checkpoint.hasChanges) reports.push(this.tail.committing());
    this.lastAt = Date.now();
    this.uncommitted.clear();
    reach("before-commit");
    if (checkpoint.hasChanges) await this.writer.commit(checkpoint.takeChanges());
    for (const report of reports) report();
    reach("before-acknowledge");
    // Only now may the source forget: a crash before this line replays, and never loses.
    if (position) await this.source?.acknowledge(position);
    reach("after-acknowledge");
  }
}
