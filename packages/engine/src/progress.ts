import { type Batch, NO_EARLIER_ROW, Op, type TableName } from "@rowtide/core";
import type { Fault } from "./checkpoint.ts";
import type { StreamProgress } from "./job.ts";

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Counts one stream's rows and reports each step. */
export class ProgressMeter {
  private progress: StreamProgress;
  private readonly report: (progress: StreamProgress) => void;

  constructor({ namespace, name }: TableName, report: (progress: StreamProgress) => void) {
    const counts = { rows: 0, bytes: 0, committedRows: 0, committedBytes: 0, changedValues: 0 };
    this.progress = { namespace, name, state: "waiting", ...counts };
    this.report = report;
    report(this.progress);
  }

  get rows(): number {
    return this.progress.rows;
  }

  get isCopying(): boolean {
    return this.progress.state === "copying";
  }

  get changedValues(): number {
    return this.progress.changedValues;
  }

  enter(state: Exclude<StreamProgress["state"], "copying">): void {
    if (state === this.progress.state) return;
    this.change({ state, estimatedRows: undefined, resumedRows: undefined, copiedRows: undefined });
  }

  beginCopy(estimatedRows: number | undefined, resumedRows: number): void {
    this.change({ state: "copying", estimatedRows, resumedRows, copiedRows: resumedRows });
  }

  park(error: Fault): void {
    this.change({ state: "parked", error });
  }

  /** Forgets what a failed try had not committed. */
  rollBack(): void {
    const { committedRows: rows, committedBytes: bytes, changedValues } = this.progress;
    this.change({ state: "waiting", rows, bytes, changedValues: rows > 0 ? changedValues : 0 });
  }

  /** `written` is what the destination was given, on which it notes the values that it had to replace. */
  count(changes: Batch, bytes: number, written: Batch = changes): void {
    let rows = 0;
    const isCopy = changes.ops[0] === Op.Read;
    let changedValues = 0;
    for (let row = 0; row < changes.rowCount; row++) if (changes.ops[row] !== Op.Before) rows++;
    for (const noted of written.fieldChanges.values())
      for (const { reason } of noted) if (reason !== NO_EARLIER_ROW) changedValues++;
    this.add(rows, bytes, changedValues, isCopy);
  }

  add(rows: number, bytes: number, changedValues = 0, isCopy = true): void {
    const { progress } = this;
    this.change({
      rows: progress.rows + rows,
      bytes: progress.bytes + bytes,
      changedValues: progress.changedValues + changedValues,
      copiedRows: isCopy && progress.state === "copying" ? progress.copiedRows! + rows : progress.copiedRows,
    });
  }

  /** Rows that are compared show as a copy's progress, but are not written. */
  compare(rows: number): void {
    this.change({ copiedRows: this.progress.copiedRows! + rows });
  }

  /** Returns the call that reports the rows counted so far as committed. */
  committing(): () => void {
    const { rows, bytes } = this.progress;
    return () => {
      if (rows !== this.progress.committedRows) this.change({ committedRows: rows, committedBytes: bytes });
    };
  }

  private change(change: Partial<StreamProgress>): void {
    this.progress = { ...this.progress, ...change };
    this.report(this.progress);
  }
}
