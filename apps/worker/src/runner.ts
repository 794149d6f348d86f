import { offerDueJobs, reportFault, type Services, UNFINISHED } from "@rowtide/control/worker-api";
import { Attempt } from "./attempt.ts";
import { Presence } from "./presence.ts";

/** Runs the next job of each connection that the queue names. */
export class Runner {
  private readonly services: Services;
  private readonly retryDelaysMs: readonly number[];
  private readonly attempts = new Map<Attempt, number>();
  private readonly turns = new Set<Promise<void>>();
  private presence: Presence | undefined;
  private stopping = false;

  constructor(services: Services, retryDelaysMs: readonly number[]) {
    this.services = services;
    this.retryDelaysMs = retryDelaysMs;
  }

  /** Keeps the worker's session in the store alive, or opens a new one. */
  async stayPresent(): Promise<void> {
    if (this.presence && !this.presence.lost.aborted) return this.presence.heartbeat();
    this.presence = await Presence.open(this.services.config.databaseUrl, (stoppedId) => {
      for (const [attempt, jobId] of this.attempts) if (jobId === stoppedId) attempt.cancel();
    });
    this.presence.lost.addEventListener("abort", () => this.interruptAll());
  }

  /** Never throws: a job that could not be run stays in the store, and is offered again. */
  async take(connectionId: string): Promise<void> {
    const turn = this.turn(connectionId).catch((error: unknown) => reportFault("Running a job", error));
    this.turns.add(turn);
    await turn;
    this.turns.delete(turn);
  }

  /** Takes no more jobs, and waits until those in hand are handed back. */
  async drain(): Promise<void> {
    this.stopping = true;
    this.interruptAll();
    await Promise.all(this.turns);
  }

  async leave(): Promise<void> {
    await this.presence?.close();
  }

  private interruptAll(): void {
    for (const attempt of this.attempts.keys()) attempt.interrupt();
  }

  private async turn(connectionId: string): Promise<void> {
    const { presence, services } = this;
    if (!presence || presence.lost.aborted || this.stopping) return;
    const held = await presence.holding(connectionId, async () => {
      const job = await services.store.job.findFirst({
        where: { connectionId, ...UNFINISHED },
        orderBy: { id: "asc" },
      });
      if (!job || (job.retryAt && job.retryAt > new Date()) || this.stopping || presence.lost.aborted) return;
      const attempt = new Attempt(services, this.retryDelaysMs);
      // Known before the job is marked as running, so that no order to stop it is missed.
      this.attempts.set(attempt, job.id);
      await attempt.run(job).finally(() => this.attempts.delete(attempt));
    });
    if (held && !this.stopping) await offerDueJobs(services, connectionId);
  }
}
