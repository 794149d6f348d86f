import type { Fault } from "@rowtide/control/api-types";
import {
  isAlwaysOn,
  type JobRow,
  type LoadedConnection,
  parkedOf,
  type Services,
  UNFINISHED,
  WITH_ENDPOINTS,
} from "@rowtide/control/worker-api";
import { Doorbell } from "./doorbell.ts";
import { LiveRecord } from "./live-record.ts";
import { keepStreaming, type ReconnectDelays } from "./streaming.ts";
import { TableWatch } from "./table-watch.ts";

/** Something that a connection is doing. */
export interface Activity {
  readonly done: Promise<void>;
  interrupt(reason?: Fault): void;
}

export interface LiveContext {
  readonly services: Services;
  readonly delays: ReconnectDelays;
  startJob(job: JobRow, live: LiveRecord): Activity;
}

interface Plan {
  readonly connection: LoadedConnection;
  /** The job that is next in line, if it is not backing off. */
  readonly job: JobRow | undefined;
  readonly jobDueAt: Date | undefined;
}

const PAUSED = {
  code: "CONNECTION_PAUSED",
  message: "The connection was paused.",
  hint: "The job goes on when it is resumed.",
};
const EDITED = {
  code: "INTERRUPTED",
  message: "The connection was edited.",
  hint: "The job goes on with the new settings.",
};

/**
 * Runs a continuous connection on the worker that holds its lock: its jobs when it has any, and its stream whenever it
 * has none. It reads the store only when it is prompted.
 */
export class LiveConnection {
  private readonly context: LiveContext;
  private readonly id: string;
  private record: LiveRecord | undefined;
  private latest: LoadedConnection | null = null;
  private readonly doorbell = new Doorbell();
  /** Ends the present stream, if there is one, so that the next has the tables that were added. */
  private restream = (): void => {};
  private chores: Promise<unknown> = Promise.resolve();
  private isStopping = false;
  private runsJob = false;
  /** Whether it starts nothing more on this worker. */
  isLeaving = false;

  constructor(context: LiveContext, id: string) {
    this.context = context;
    this.id = id;
  }

  /** Whether moving it to another worker would cost no more than a moment. */
  get isMovable(): boolean {
    return this.record?.isAtRest === true;
  }

  prompt(): void {
    this.doorbell.ring();
  }

  /** Stops, but not before a job that is running has ended. */
  leave(): void {
    this.isLeaving = true;
    if (!this.runsJob) this.stop();
  }

  stop(): void {
    this.isLeaving = true;
    this.isStopping = true;
    this.prompt();
  }

  /** Does work that needs the connection's lock, beside the stream. No other settings are taken up meanwhile. */
  alongside<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.chores.then(work);
    this.chores = result.catch(() => {});
    return result;
  }

  /** Returns when the connection is no longer always on, or is to stop here. */
  async run(): Promise<void> {
    const { services } = this.context;
    const record = await LiveRecord.open(services.store, this.id, () => this.stop());
    if (!record) return;
    this.record = record;
    const tables = new TableWatch(services, record);
    try {
      for (let plan = await this.plan(); plan; plan = await this.plan()) {
        await record.follow(plan.connection.revision, parkedOf(plan.connection));
        await this.chores;
        if (this.isLeaving) break;
        this.runsJob = plan.job !== undefined;
        record.runsJob(plan.job?.id);
        await this.attend(plan, plan.job ? this.context.startJob(plan.job, record) : this.stream(plan, record, tables));
      }
    } finally {
      record.info(this.latest?.status === "inactive" ? PAUSED.message : "The worker has let go of the connection.");
      await record.handBack(this.latest?.revision);
    }
  }

  private async plan(): Promise<Plan | undefined> {
    if (this.isStopping) return undefined;
    this.doorbell.answer();
    const jobs = { where: UNFINISHED, orderBy: { id: "asc" }, take: 1 } as const;
    const found = await this.context.services.store.connection.findUnique({
      where: { id: this.id },
      include: { ...WITH_ENDPOINTS, jobs },
    });
    this.latest = found;
    if (!found || !isAlwaysOn(found)) return undefined;
    const [job] = found.jobs;
    const jobDueAt = job?.retryAt && job.retryAt > new Date() ? job.retryAt : undefined;
    return { connection: found, job: jobDueAt ? undefined : job, jobDueAt };
  }

  /** Lets the activity run until it ends, or until the store calls for another. */
  private async attend(plan: Plan, activity: Activity): Promise<void> {
    let isDone = false;
    let reason: Fault | undefined;
    const done = activity.done.finally(() => {
      isDone = true;
      this.prompt();
    });
    done.catch(() => {});
    try {
      for (let next: Plan | undefined = plan; next && (plan.job || !next.job); ) {
        await this.doorbell.untilRung(next.jobDueAt && next.jobDueAt.getTime() - Date.now() + 1);
        if (isDone || this.isStopping) return;
        next = await this.plan();
        if (next?.connection.revision === plan.connection.revision) continue;
        reason = this.latest?.status === "inactive" ? PAUSED : EDITED;
        return;
      }
    } finally {
      activity.interrupt(reason);
      await done;
    }
  }

  private stream({ connection }: Plan, record: LiveRecord, tables: TableWatch): Activity {
    const { services, delays } = this.context;
    const stopping = new AbortController();
    const interrupt = (): void => stopping.abort();
    const done = keepStreaming({
      ...{ services, connection, record, delays, signal: stopping.signal },
      whileCaughtUp: (signal) => tables.watch(connection, signal).then(() => this.restream()),
      onReview: () => this.prompt(),
    });
    this.restream = interrupt;
    return { done, interrupt };
  }
}
