/** Lets the log and a copy share one writer: each has it for a whole step. After a step fails, no other begins. */
export class Turns {
  private last: Promise<unknown> = Promise.resolve();

  take<Result>(step: () => Result | Promise<Result>): Promise<Result> {
    const result = this.last.then(step);
    // Without its value, which may be large.
    this.last = result.then(() => {});
    this.last.catch(() => {});
    return result;
  }

  /** Waits for the step that is under way. Gives the first failure, which is this one unless a step has failed. */
  close(reason: unknown): Promise<unknown> {
    return this.take(() => Promise.reject(reason)).catch((error: unknown) => error);
  }
}
