import { eventually } from "@rowtide/testkit";
import { requireLikeSource, requireRight, watchMirror } from "./checks.ts";
import { createConnections } from "./connections.ts";
import { BulkCopy } from "./copies.ts";
import { Installation } from "./installation.ts";
import { Jobs, PATIENCE_MS } from "./jobs.ts";
import { FILES, Moments } from "./moments.ts";
import { drawStep } from "./steps.ts";
import { Streams } from "./streams.ts";
import { Workload } from "./workload.ts";

/** Spreads the transactions that run beside a fault over the sync and its recovery. */
const WRITER_PAUSE_MS = 100;

/** Those that the fault can reach. Only a tmpfs can fill up under a database server. */
export function connectionsFor({ part, failpoint }, connections, disk?) {
  const types = {
    destination: ["postgres", "mysql"],
    webhook: ["webhook"],
    file: ["duckdb"],
    disk: disk?.kind === "tmpfs" ? [...FILES, "postgres"] : FILES,
  }[part];
  // Messages are not staged, so no publishing ends their copy.
  const isReached = ({ kind }) => kind !== "events" || !failpoint?.endsWith("publish");
  return connections.filter(({ type }) => types?.includes(type) ?? true).filter(isReached);
}

/** The destinations take turns, and so do the connections of each. Gives those of one, from the one whose turn it is. */
function takeTurn(connections, turn) {
  const types = [...new Set(connections.map(({ type }) => type))];
  const ofType = connections.filter(({ type }) => type === types[turn % types.length]);
  const first = Math.floor(turn / types.length) % ofType.length;
  return [...ofType.slice(first), ...ofType.slice(0, first)];
}

/** One installation, one source and a connection of each kind to each destination, which meet one fault after another. */
export class Lane {
  installation = new Installation();
  watches = 0;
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
    this.workload = new Workload(sourceType, installation.databases.source);
    this.streams = new Streams(installation, this.workload);
    await this.workload.createTables();
    this.connections = await createConnections(installation, sourceType);
    await this.#syncFirstOntoFullDisk();

    await this.workload.run(this.#nextStep().before);
    const gated = this.connections.filter(({ type }, index) => index === 0 || type in installation.gates);
    for (const [type, connection] of new Map(gated.map((connection) => [connection.type, connection]))) {
      await this.#moments.measure(type, () => this.sync([connection]));
    }
  }

  /** Runs syncs into the fault, and checks what they leave. Gives the connection aimed at, or null if the fault missed. */
  async meet(fault, turn) {
    const { installation, workload, streams } = this;
    const step = this.#nextStep();
    const [first, ...siblings] = takeTurn(connectionsFor(fault, this.connections, installation.disk), turn);
    const connections = step.syncsAll && !fault.copies && fault.part !== "file" ? [first, ...siblings] : [first];
    const copy = fault.copies && new BulkCopy(this, fault, first, step);
    const others =
      fault.continuous && step.keepsOthers ? streams.running.filter((one) => !connections.includes(one)) : [];
    if (copy) await streams.runOnly(others).then(() => copy.prepare());
    await streams.runOnly(fault.continuous ? [...connections, ...others] : []);
    if (copy) await copy.makeReady();
    await workload.run(step.before);
    const leastTick = await workload.catchUp();

    // These changes reach a continuous connection before the rows that its snapshot has for them.
    const overtake = () => workload.run({ transactions: step.overtaking });
    const hold = this.#moments.hold(fault, step, first.type, overtake);
    const jobs = this.#newJobs();
    const syncs = fault.continuous ? streams : jobs;
    const finished = new AbortController();
    const mirror = connections.find(({ kind }) => kind === "mirror");
    const run = async () => {
      if (copy) await copy.begin(jobs);
      else if (!fault.continuous) for (const connection of connections) await jobs.request(connection);
      const isHeld = await syncs.runUntil(hold.reached);
      const { copies } = fault;
      const [otherConnection] = siblings;
      const scene = { installation, syncs, step, copies, connections, otherConnection, release: hold.release };
      // What a resumed copy has to catch up with. The DDL waits for the lock that the copy holds.
      if (copy) await workload.run({ transactions: step.inCopy.transactions });
      const altering = copy && workload.run({ alteration: step.inCopy.alteration, altered: "bulk" });
      const proof = isHeld && (await fault.strike(scene));
      hold.release();
      await altering;
      await jobs.untilSucceeded(!step.isPatient && !fault.continuous);
      return proof;
    };
    const writing = workload.run(step.during, WRITER_PAUSE_MS);
    const recover = async () => {
      const proof = await run();
      await writing;
      if (fault.continuous) await streams.untilSucceeded();
      return (
        proof ?? ((await syncs.haveRetried()) || jobs.list.some(({ attempts }) => fault.continuous && attempts > 1))
      );
    };
    const [struck, reads] = await Promise.all([
      recover().finally(() => [finished.abort(), hold.release()]),
      mirror ? watchMirror(mirror, copy?.keepsRows, finished.signal) : 0,
      writing,
    ]);
    if (mirror) this.watches++;
    this.reads += reads;
    if (copy && (await syncs.haveLogged(/the copy goes on after/))) this.resumedCopies++;

    await this.#check(leastTick, copy ? first : undefined);
    if (copy) await copy.tidyUp();
    return struck ? first : null;
  }

  /** Brings every connection up to date, and compares all of every table. */
  async settle() {
    const { installation, workload, connections } = this;
    await this.streams.runOnly([]);
    const tick = await workload.catchUp();
    await this.sync(connections);
    const mirrors = connections.filter(({ kind }) => kind === "mirror");
    await requireLikeSource(installation.databases.source, workload, mirrors);
    for (const connection of connections) await requireRight(connection, workload.model, tick, true);
  }

  async sync(connections, ...job) {
    const jobs = this.#newJobs();
    for (const connection of connections) await jobs.request(connection, ...job);
    await jobs.untilSucceeded();
  }

  /** What there is to go on after a failure. */
  async describe() {
    const syncs = await Promise.all([this.#jobs, this.streams].map((some) => some?.describe().catch(String)));
    return `${syncs.join("\n")}\nThe worker printed:\n${this.installation.worker?.output().slice(-3000)}`;
  }

  /** A job must have left all right. A continuous connection may still be copying, so it has to get there. */
  async #check(leastTick, withBulk) {
    const { workload, streams } = this;
    const tick = await workload.catchUp();
    for (const connection of this.connections) {
      const check = (least) => requireRight(connection, workload.model, least, connection === withBulk);
      if (streams.running.includes(connection)) {
        await eventually(() => check(tick), { timeoutMs: PATIENCE_MS / 2, intervalMs: 500 });
      } else if (this.#jobs.list.some(({ connectionId }) => connectionId === connection.id)) await check(leastTick);
    }
  }

  #nextStep() {
    this.seed = (this.seed + 1) | 0;
    return drawStep(this.seed);
  }

  #newJobs() {
    this.#jobs = new Jobs(this.installation);
    return this.#jobs;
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
}
