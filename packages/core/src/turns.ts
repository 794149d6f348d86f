/** Runs steps one after another, as they were asked for. After a step fails no other begins, and all give its fault. */
export class Turns {
  private last: Promise<void> = Promise.resolve();

  take<Result>(step: () => Result | Promise<Result>): Promise<Result> {
    const result = this.last.then(step);
    // Without its value, which may be large.
    this.last = result.then(() => {});
    this.last.catch(() => {});
    return result;
  }

  /** Settles with the steps that were asked for so far. */
  get done(): Promise<void> {
    return this.last;
  }

  /** Waits for the step that is under way. Gives the first failure, which is this one unless a step has failed. */
  close(reason: unknown): Promise<unknown> {
    return this.take(() => Promise.reject(reason)).catch((error: unknown) => error);
  }
}
