import type { FlowControl } from "@rowtide/core";

/** Flow control for a reader that fetches in a loop of its own, and so has no socket to pause. */
export class Valve implements FlowControl {
  /** While it is paused, what to wait for. Null at other times, so that a hot loop need not await. */
  reopened: Promise<void> | null = null;
  private reopen = (): void => {};

  pause(): void {
    this.reopened ??= new Promise((resolve) => {
      this.reopen = resolve;
    });
  }

  resume(): void {
    this.reopened = null;
    this.reopen();
  }
}
