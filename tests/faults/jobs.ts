import { setTimeout as sleep } from "node:timers/promises";

const POLL_MS = 150;
/** Twice what the slowest recovery should take. */
export const PATIENCE_MS = 150_000;
/** A back-off up to this long is left to run out. */
const SHORT_BACK_OFF_MS = 1500;

const hasSucceeded = (job) => job.status === "succeeded";

/** Unlike `eventually`, it ends at the first error. */
export async function poll(isDone, wake = new Promise(() => {})) {
  const deadline = Date.now() + PATIENCE_MS;
  do {
    if (Date.now() > deadline) throw new Error(`The syncs have not got there in ${PATIENCE_MS / 1000} s.`);
    await Promise.race([sleep(POLL_MS), wake]);
  } while (!(await isDone()));
}

export const describeLog = (lines) => lines.map(({ time, message }) => `  ${time} ${message}`).join("\n");

/** The jobs of one step, followed through the API. Each must succeed in the end. */
export class Jobs {
  /** As last seen. */
  list = [];
  #installation;
  #attemptsWhenHeld;

  constructor(installation) {
    this.#installation = installation;
  }

  async request({ id: connectionId }, jobType = "sync", streams?) {
    const job = await this.#installation.api("POST", "/jobs", { connectionId, jobType, streams });
    if (!this.list.some(({ jobId }) => jobId === job.jobId)) this.list.push(job);
  }

  /** Gives true once `held` resolves while a job runs, and false if all succeed first. */
  async runUntil(held) {
    let isHeld = false;
    const holding = held.then(() => {
      isHeld = true;
    });
    await this.#until(() => isHeld || this.list.every(hasSucceeded), holding);
    if (isHeld) await this.#refresh();
    this.#attemptsWhenHeld ??= this.list.map(({ attempts }) => Math.max(attempts, 1));
    return isHeld && this.list.some(({ status }) => status === "running");
  }

  async haveRetried() {
    return this.#attemptsWhenHeld.some((before, index) => this.list[index].attempts > before);
  }

  /** A user who `isImpatient` asks for another sync, which cuts a long back-off short. */
  untilSucceeded(isImpatient = false) {
    return this.#until(async () => {
      for (const { connectionId, status, nextAttemptAt } of [...this.list]) {
        const waitsLong = status === "incomplete" && Date.parse(nextAttemptAt) > Date.now() + SHORT_BACK_OFF_MS;
        if (isImpatient && waitsLong) await this.request({ id: connectionId });
      }
      return this.list.every(hasSucceeded);
    });
  }

  /** Gives the errors of those that are to be tried again. */
  async untilEachEndsOrFails() {
    await this.#until(() => this.list.every((job) => hasSucceeded(job) || job.error || job.attempts > 1));
    return this.list.flatMap((job) => job.error ?? []);
  }

  untilEachEndsOrLogs(pattern) {
    const isThere = async (job) => hasSucceeded(job) || pattern.test(await this.#logOf(job));
    return this.#until(async () => (await Promise.all(this.list.map(isThere))).every(Boolean));
  }

  untilLogged({ id }, pattern) {
    return this.#until(async () => pattern.test(await this.#logOf(this.list.find((job) => job.connectionId === id))));
  }

  async haveLogged(pattern) {
    return pattern.test((await Promise.all(this.list.map((job) => this.#logOf(job)))).join());
  }

  async describe() {
    const describeJob = async (job) => `${JSON.stringify({ ...job, streams: undefined })}\n${await this.#logOf(job)}`;
    return (await Promise.all(this.list.map(describeJob))).join("\n");
  }

  async #logOf({ jobId }) {
    const { data } = await this.#installation.api("GET", `/jobs/${jobId}/logs`);
    return describeLog(data);
  }

  async #refresh() {
    this.#installation.requireAlive();
    const present = (job) => (hasSucceeded(job) ? job : this.#installation.api("GET", `/jobs/${job.jobId}`));
    this.list = await Promise.all(this.list.map(present));
    const failed = this.list.find(({ status }) => status === "failed" || status === "cancelled");
    if (failed) throw new Error(`Job ${failed.jobId} has ${failed.status}.`);
  }

  #until(isDone, wake?) {
    return poll(() => this.#refresh().then(isDone), wake);
  }
}
