import { tickOf } from "./checks.ts";
import { describeLog, poll } from "./jobs.ts";

/** How many commits a sync gets to reach its moment. */
const MOST_BEATS = 100;

/**
 * The connections that run continuously, followed through the API and at their destinations. Nothing here asks for a
 * job, so they have to recover by themselves. A fault uses it as it does `Jobs`.
 */
export class Streams {
  running = [];
  #installation;
  #workload;
  /** By connection, the last line of its log before the present step. */
  #logMarks = new Map();
  #edits = 0;

  constructor(installation, workload) {
    this.#installation = installation;
    this.#workload = workload;
  }

  /** Leaves just these connections continuous. */
  async runOnly(connections) {
    const schedule = (scheduleType) => (connection) => this.patch(connection, { schedule: { scheduleType } });
    await Promise.all(this.running.filter((one) => !connections.includes(one)).map(schedule("manual")));
    await Promise.all(connections.filter((one) => !this.running.includes(one)).map(schedule("continuous")));
    this.running = connections;
    if (connections.length > 0) await this.untilSucceeded();
    for (const connection of connections) {
      this.#logMarks.set(connection, (await this.#logOf(connection)).at(-1)?.id ?? this.#logMarks.get(connection));
    }
  }

  patch({ id }, fields) {
    return this.#installation.api("PATCH", `/connections/${id}`, fields);
  }

  /** Commits until `held` resolves, and gives whether it did. */
  async runUntil(held) {
    let isHeld = false;
    const holding = held.then(() => {
      isHeld = true;
    });
    let beats = 0;
    await poll(async () => {
      if (!isHeld) await this.#workload.beat();
      return isHeld || ++beats > MOST_BEATS;
    }, holding);
    return isHeld;
  }

  /** Until a commit from now has arrived everywhere, and all of them say that they are streaming. */
  untilSucceeded() {
    return this.#untilEach(async (_connection, hasArrived) => hasArrived());
  }

  /** Gives the errors of those that are to be tried again. */
  async untilEachEndsOrFails() {
    const errors = [];
    await this.#untilEach(async (connection, hasArrived) => {
      const { error } = await this.#statusOf(connection);
      return error ? errors.push(error) : hasArrived();
    });
    return errors;
  }

  untilEachEndsOrLogs(pattern) {
    return this.#untilEach(
      async (connection, hasArrived) =>
        (await hasArrived()) || pattern.test(describeLog(await this.#logOf(connection))),
    );
  }

  haveRetried() {
    return this.haveLogged(/Trying again|lost its worker/);
  }

  async haveLogged(pattern) {
    return pattern.test(describeLog((await Promise.all(this.running.map((one) => this.#logOf(one)))).flat()));
  }

  /** What is committed after the pause was answered must wait for the resumption. */
  async pauseAndResume() {
    const setStatus = (status) => Promise.all(this.running.map((connection) => this.patch(connection, { status })));
    await setStatus("inactive");
    const tick = await this.#commit();
    for (const connection of this.running) {
      const isPaused = (await this.#statusOf(connection)).state === "paused" && !(await this.#isAt(connection, tick));
      if (!isPaused) throw new Error(`The ${connection.title} went on after its pause.`);
    }
    await setStatus("active");
  }

  edit() {
    const schedule = { scheduleType: "continuous", pollSeconds: 11 + ++this.#edits };
    return Promise.all(this.running.map((connection) => this.patch(connection, { schedule })));
  }

  async describe() {
    const describeOne = async (connection) =>
      `${connection.title}: ${JSON.stringify(await this.#statusOf(connection))}\n${describeLog(await this.#logOf(connection))}`;
    return (await Promise.all(this.running.map(describeOne))).join("\n");
  }

  async #commit() {
    const before = await this.#workload.catchUp();
    // The writer's session may have gone with its server.
    while ((await this.#workload.beat().then(() => this.#workload.catchUp())) === before);
    return this.#workload.model.tick;
  }

  /** The destination may be down, or its file in use. */
  async #isAt(connection, tick) {
    return (await tickOf(connection).catch(() => -1)) >= tick;
  }

  async #untilEach(isDone) {
    const tick = await this.#commit();
    const hasArrived = (connection) => async () =>
      (await this.#statusOf(connection)).state === "streaming" && this.#isAt(connection, tick);
    const waiting = new Set(this.running);
    await poll(async () => {
      this.#installation.requireAlive();
      for (const connection of waiting)
        if (await isDone(connection, hasArrived(connection))) waiting.delete(connection);
      return waiting.size === 0;
    });
  }

  #statusOf({ id }) {
    return this.#installation.api("GET", `/connections/${id}/continuous`);
  }

  async #logOf(connection) {
    const after = this.#logMarks.get(connection) ?? 0;
    return (await this.#installation.api("GET", `/connections/${connection.id}/logs?after=${after}`)).data;
  }
}
