import { choose } from "./moments.ts";

/**
 * Why `bulk` is copied during a fault:
 * - "cleared": its stream was cleared, and a sync job copies it;
 * - "added": its stream is added to a running connection;
 * - "refresh", "backfill": a job of that type;
 * - "signal": a row in the signal table.
 */
function causeOf({ copies, continuous, failpoint }, { kind }, step) {
  const ofJobs = step.clearsFirst ? "cleared" : "refresh";
  // A backfill publishes nothing.
  const ofStreams = choose(["added", "refresh", ...(failpoint ? [] : ["backfill", "signal"])], step.cause);
  const cause = copies === true ? (continuous ? ofStreams : ofJobs) : copies;
  // A refresh would add a whole copy to an append stream, each time.
  return cause === "refresh" && kind === "append" ? (continuous ? "added" : "cleared") : cause;
}

/** A copy of `bulk` into one connection, which a fault is to strike. */
export class BulkCopy {
  #lane;
  #connection;

  constructor(lane, fault, connection, step) {
    this.#lane = lane;
    this.#connection = connection;
    this.cause = causeOf(fault, connection, step);
    // Only a backfill into an empty table can show that it brings every row, and only one over old rows that it keeps them.
    this.keepsRows =
      this.cause === "refresh" || (this.cause === "backfill" && connection.kind !== "append" && !step.clearsFirst);
    this.startsEmpty = !this.keepsRows && (this.cause === "backfill" || this.cause === "signal");
  }

  /** While no connection is continuous. */
  async prepare() {
    if (this.keepsRows) return;
    await this.#lane.sync([this.#connection], "clear", ["bulk"]);
    await this.#connection.inbox?.forget("bulk");
    this.#connection.isPartial = this.startsEmpty;
    if (this.cause !== "cleared") await this.#setBulk(null);
  }

  /** Once the connection runs, and has passed the signals of earlier steps. */
  async makeReady() {
    if (!this.startsEmpty) return;
    await this.#setBulk({ initialCopy: false }, { name: "signals" });
    await this.#lane.streams.untilSucceeded();
  }

  begin(jobs) {
    const { cause } = this;
    if (cause === "added") return this.#setBulk({});
    if (cause === "signal") return this.#lane.workload.askForBackfill("bulk");
    return cause === "cleared" ? jobs.request(this.#connection) : jobs.request(this.#connection, cause, ["bulk"]);
  }

  async tidyUp() {
    if (this.startsEmpty) await this.#setBulk({});
  }

  #setBulk(settings, signalTable = null) {
    const streams = this.#connection.streams.flatMap((stream) =>
      stream.name !== "bulk" ? stream : settings ? { ...stream, ...settings } : [],
    );
    return this.#lane.streams.patch(this.#connection, { configurations: { streams }, signalTable });
  }
}
