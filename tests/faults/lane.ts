import { FAILPOINTS } from "@rowtide/core";
import fc from "fast-check";
import { requireLikeSource, requireRight, watchMirror } from "./checks.ts";
import { createConnections, DESTINATIONS } from "./connections.ts";
import { Installation } from "./installation.ts";
import { Jobs } from "./jobs.ts";
import { transactionOf, WRITERS } from "./model.ts";
import { choose, Moments } from "./moments.ts";
import { ALTERATIONS, Workload } from "./workload.ts";

/** Spreads the transactions that run beside a fault over the job and its recovery. */
const WRITER_PAUSE_MS = 100;

const oneIn = (chances) => fc.nat(chances - 1).map((draw) => draw === 0);
const percent = fc.nat(99).map((draw) => draw / 100);
const transactions = (maxLength, tables?) =>
  fc.tuple(
    ...Array.from({ length: WRITERS }, (_, writer) =>
      fc.array(transactionOf(writer, tables), { minLength: 1, maxLength }),
    ),
  );
const alteration = (rarity) =>
  fc.oneof({ weight: rarity, arbitrary: fc.constant(null) }, fc.constantFrom(...ALTERATIONS));
const writes = fc.record({ transactions: transactions(3), alteration: alteration(7) });

/** All that is left to chance around one fault. The fractions choose among whatever suits the fault. */
const steps = fc.noBias(
  fc.record({
    before: writes,
    during: writes,
    inCopy: fc.record({ transactions: transactions(6, ["bulk"]), alteration: alteration(3) }),
    destination: percent,
    connection: percent,
    moment: percent,
    progress: percent,
    failpoint: fc.constantFrom(...FAILPOINTS.filter((failpoint) => !failpoint.endsWith("publish"))),
    syncsBoth: oneIn(3),
    clearsFirst: oneIn(2),
    isPatient: oneIn(10),
    room: percent,
  }),
);

/** One installation, one source and five connections, which meet one fault after another. */
export class Lane {
  installation = new Installation();
  reads = 0;
  resumedCopies = 0;
  #jobs;
  #moments = new Moments(this.installation);

  constructor(sourceType, hasRedis, seed) {
    Object.assign(this, { sourceType, hasRedis, seed });
  }

  async start() {
    const { installation, sourceType } = this;
    await installation.start(sourceType, this.hasRedis);
    this.workload = new Workload(sourceType, installation.source);
    await this.workload.createTables();
    this.connections = await createConnections(installation, sourceType);
    await this.#syncFirstOntoFullDisk();

    await this.workload.run(this.#nextStep().before);
    await this.#moments.measure(() => this.#sync([this.connections.find(({ type }) => type === "postgres")]));
  }

  /** Runs jobs into the fault, and checks what they leave. Gives the destination, or null if the fault missed. */
  async meet(fault) {
    const { installation, workload } = this;
    const step = this.#nextStep();
    const type = choose(this.#destinationsFor(fault), step.destination);
    const candidates = this.connections.filter((connection) => connection.type === type);
    const first = choose(candidates, step.connection);
    const connections = step.syncsBoth && !fault.copies && fault.part !== "file" ? candidates : [first];
    // A refresh would add a whole copy to an append stream, each time.
    const refreshes = fault.copies && first.isMirror && !step.clearsFirst;
    if (fault.copies && !refreshes) await this.#sync([first], "clear", ["bulk"]);
    await workload.run(step.before);
    const leastTick = await workload.catchUp();

    const hold = this.#moments.hold(fault, step, type);
    const jobs = this.#newJobs();
    const finished = new AbortController();
    const mirror = connections.find(({ isMirror }) => isMirror);
    const otherConnection = candidates.find((connection) => connection !== first);
    const runJobs = async () => {
      for (const connection of connections) await jobs.request(connection, ...(refreshes ? ["refresh", ["bulk"]] : []));
      const isHeld = await jobs.runUntil(hold.reached);
      const attempts = jobs.list.map((job) => Math.max(job.attempts, 1));
      const { copies } = fault;
      const scene = { installation, jobs, step, copies, connections, otherConnection, release: hold.release };
      // What a resumed copy has to catch up with. The DDL waits for the lock that the copy holds.
      if (copies) await workload.run({ transactions: step.inCopy.transactions });
      const altering = copies && workload.run({ alteration: step.inCopy.alteration, altered: "bulk" });
      const proof = isHeld && (await fault.strike(scene));
      hold.release();
      await altering;
      await jobs.untilSucceeded(!step.isPatient);
      return proof ?? attempts.some((before, index) => jobs.list[index].attempts > before);
    };
    const [struck, reads] = await Promise.all([
      runJobs().finally(() => [finished.abort(), hold.release()]),
      mirror ? watchMirror(mirror, refreshes, finished.signal) : 0,
      workload.run(step.during, WRITER_PAUSE_MS),
    ]);
    this.reads += reads;
    if (fault.copies && (await jobs.haveLogged(/the copy goes on after/))) this.resumedCopies++;

    await workload.catchUp();
    for (const connection of this.connections.filter(({ id }) => jobs.list.some((job) => job.connectionId === id))) {
      await requireRight(connection, workload.model, leastTick, fault.copies);
    }
    return struck ? type : null;
  }

  /** Brings every connection up to date, and compares all of every table. */
  async settle() {
    const { installation, workload, connections } = this;
    const tick = await workload.catchUp();
    await this.#sync(connections);
    const mirrors = connections.filter(({ isMirror }) => isMirror);
    await requireLikeSource(installation.source, workload, mirrors);
    for (const connection of connections) await requireRight(connection, workload.model, tick, true);
  }

  /** What there is to go on after a failure. */
  async describe() {
    const output = this.installation.worker?.output().slice(-3000);
    return `${await this.#jobs?.describe().catch(String)}\nThe worker printed:\n${output}`;
  }

  #nextStep() {
    this.seed = (this.seed + 1) | 0;
    return fc.sample(steps, { seed: this.seed, numRuns: 1 })[0];
  }

  #newJobs() {
    this.#jobs = new Jobs(this.installation);
    return this.#jobs;
  }

  async #sync(connections, ...job) {
    const jobs = this.#newJobs();
    for (const connection of connections) await jobs.request(connection, ...job);
    await jobs.untilSucceeded();
  }

  /** No later fault meets a destination that is still being made. */
  async #syncFirstOntoFullDisk() {
    const { disk, worker } = this.installation;
    await disk.fill(worker, Math.round(16_000 * this.#nextStep().room) + 1);
    const jobs = this.#newJobs();
    for (const connection of this.connections) await jobs.request(connection);
    await jobs.untilEachEndsOrFails();
    await disk.free(worker);
    await jobs.untilSucceeded(true);
  }

  #destinationsFor({ part }) {
    if (part === "destination") return ["postgres"];
    if (part === "file") return ["duckdb"];
    return part === "disk" && this.installation.disk.kind !== "tmpfs" ? ["local-json", "duckdb"] : DESTINATIONS;
  }
}
