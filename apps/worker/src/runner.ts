import {
  isForAnotherWorker,
  type JobRow,
  LOCAL_ROOT_LOCK,
  localRootRefusal,
  offerDueJobs,
  QUEUED,
  reportFault,
  type Services,
  VIEW_KEEPER,
  WORKER_LOCK,
} from "@rowtide/control/worker-api";
import { Attempt } from "./attempt.ts";
import type { Activity } from "./live-connection.ts";
import { LiveConnections } from "./live-connections.ts";
import type { LiveRecord } from "./live-record.ts";
import { Presence } from "./presence.ts";
import type { ReconnectDelays } from "./streaming.ts";
import { ViewKeeper } from "./view-keeper.ts";

/** Runs the next job of each connection that the queue names, and the worker's share of continuous connections. */
export class Runner {
  readonly live: LiveConnections;
  private readonly services: Services;
  private readonly retryDelaysMs: readonly number[];
  private readonly attempts = new Map<Attempt, number>();
  private readonly turns = new Set<Promise<void>>();
  private readonly keeper: ViewKeeper;
  private readonly leaving = new AbortController();
  private presence: Presence | undefined;
  private stopping = false;
  private seesLocalRoot = true;

  constructor(services: Services, retryDelaysMs: readonly number[], delays: ReconnectDelays) {
    this.services = services;
    this.retryDelaysMs = retryDelaysMs;
    this.keeper = new ViewKeeper(services);
    this.live = new LiveConnections({ services, delays, startJob: (job, live) => this.start(job, live) });
  }

  /** Keeps the worker's session in the store alive, or opens a new one. */
  async stayPresent(): Promise<void> {
    if (this.presence && !this.presence.lost.aborted) return this.presence.heartbeat();
    if (this.stopping) return;
    this.presence = await Presence.open(this.services.config.databaseUrl, {
      onStop: (stoppedId) => {
        for (const [attempt, jobId] of this.attempts) if (jobId === stoppedId) attempt.cancel();
      },
      onWatch: (sealed) => this.services.watchers.hear(sealed),
      onPrompt: (connectionId) => {
        if (connectionId === VIEW_KEEPER) return this.keeper.prompt();
        const live = this.live.get(connectionId);
        if (live) live.prompt();
        // The next of the regular calls reports a fault, and makes up for it.
        else this.balance().catch(() => {});
      },
    });
    this.presence.lost.addEventListener("abort", () => this.interruptAll());
  }

  /** Tells the other workers whether this one can write to file destinations. A mount may come and go at any time. */
  async lookForLocalRoot(): Promise<void> {
    const refusal = await localRootRefusal(this.services);
    if (refusal && this.seesLocalRoot) reportFault("Finding the local root", refusal);
    this.seesLocalRoot = !refusal;
    if (!this.stopping && !this.presence?.lost.aborted) await this.presence?.declare(LOCAL_ROOT_LOCK, !refusal);
  }

  async balance(): Promise<void> {
    if (this.presence && !this.stopping) await this.live.balance(this.presence);
  }

  /** Keeps the views for as long as it can, unless another worker does. */
  async keepViews(): Promise<void> {
    const { presence } = this;
    if (!presence || presence.lost.aborted || this.stopping) return;
    await presence.holding(VIEW_KEEPER, () => this.keeper.run(AbortSignal.any([presence.lost, this.leaving.signal])));
  }

  /** Never throws: a job that could not be run stays in the store, and is offered again. */
  async take(connectionId: string): Promise<void> {
    const turn = this.turn(connectionId).catch((error: unknown) => reportFault("Running a job", error));
    this.turns.add(turn);
    await turn;
    this.turns.delete(turn);
  }

  /** Takes no more work, hands its continuous connections over, and waits until the jobs in hand have ended. */
  async drain(): Promise<void> {
    this.stopping = true;
    this.leaving.abort();
    // The others then count without this worker. A session that cannot say so has lost these locks anyway.
    for (const lock of [WORKER_LOCK, LOCAL_ROOT_LOCK]) this.presence?.declare(lock, false).catch(() => {});
    await Promise.all([...this.turns, this.live.drain()]);
  }

  /** The same, but the jobs in hand are stopped and left for the next worker. */
  handBack(): Promise<void> {
    this.interruptAll();
    return this.drain();
  }

  async leave(): Promise<void> {
    await this.presence?.close();
  }

  private interruptAll(): void {
    for (const attempt of this.attempts.keys()) attempt.interrupt();
    this.live.stopAll();
  }

  private start(job: JobRow, live?: LiveRecord): Activity {
    const attempt = new Attempt(this.services, this.retryDelaysMs, live);
    // Known before the job is marked as running, so that no order to stop it is missed.
    this.attempts.set(attempt, job.id);
    const done = attempt.run(job).finally(() => this.attempts.delete(attempt));
    return { done, interrupt: (reason) => attempt.interrupt(reason) };
  }

  private async turn(connectionId: string): Promise<void> {
    const { presence, services } = this;
    if (!presence || presence.lost.aborted || this.stopping) return;
    if (await isForAnotherWorker(services, connectionId)) return;
    const held = await presence.holding(connectionId, async () => {
      const job = await services.store.job.findFirst({
        where: { connectionId, ...QUEUED },
        orderBy: { id: "asc" },
      });
      if (!job || (job.retryAt && job.retryAt > new Date()) || this.stopping || presence.lost.aborted) return;
      await this.start(job).done;
    });
    if (held && !this.stopping) await offerDueJobs(services, connectionId);
  }
}
