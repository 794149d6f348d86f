/** Wakes a loop that waits for news. A ring that comes while the loop is busy is not lost. */
export class Doorbell {
  private hasRung = false;
  private wake = (): void => {};

  ring(): void {
    this.hasRung = true;
    this.wake();
  }

  /** Call it before reading the news, so that what comes during the read rings again. */
  answer(): void {
    this.hasRung = false;
  }

  async untilRung(longestMs?: number): Promise<void> {
    if (this.hasRung) return;
    const timer = longestMs === undefined ? undefined : setTimeout(() => this.ring(), longestMs);
    await new Promise<void>((resolve) => {
      this.wake = resolve;
    });
    clearTimeout(timer);
  }
}
