import { setTimeout as sleep } from "node:timers/promises";
import { FAILPOINTS } from "@rowtide/core";

/*
 * A fault strikes while the running sync is held at a moment, which is the named `failpoint` or is drawn from `moments`:
 * - "failpoint": one around a commit;
 * - "source", "destination": just before some message on one of that server's connections;
 * - "copy": part of the way through the rows of `bulk`, which a fault that `copies` has copied anew.
 * `syncs` follows the jobs, or for a `continuous` fault the connections, which are asked for none.
 * It counts if it cost an attempt, or if `strike` gives other proof by returning true.
 * `weight` sets how often it is drawn. A `slow` one waits out a timeout of the product.
 */
const ANY_MOMENT = ["failpoint", "source", "destination"];

async function kill({ installation, release }) {
  await installation.stopWorker(installation.worker, "SIGKILL");
  release();
  await installation.startWorker();
}

/** No worker is started after the kill, so the one that was there must notice. */
async function killBesideAnother({ installation, release }) {
  const first = installation.worker;
  await installation.startWorker();
  await installation.stopWorker(first, "SIGKILL");
  release();
}

async function killTwice(scene) {
  const { installation, syncs, step } = scene;
  await installation.stopWorker(installation.worker, "SIGKILL");
  scene.release();
  const recovery = installation.holdAtFailpoint(step.failpoint, 0);
  await installation.startWorker();
  const isHeld = await syncs.runUntil(recovery.reached);
  if (isHeld) await kill({ installation, release: recovery.release });
  recovery.release();
  return isHeld;
}

/** The frozen worker wakes once another has done its work, or is waiting for a file that it has locked. */
async function freeze({ installation, syncs, release }, isCutShort) {
  const frozen = installation.worker;
  process.kill(frozen.pid, "SIGSTOP");
  release();
  if (isCutShort) {
    // What the store does by itself after half a minute.
    await installation.databases.store.query(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
      WHERE application_name = 'rowtide worker' OR state = 'idle in transaction'`);
  }
  await installation.startWorker();
  await syncs.untilEachEndsOrLogs(/Waiting for (an earlier attempt|another sync)/);
  process.kill(frozen.pid, "SIGCONT");
  await syncs.untilSucceeded();
  // Time to do harm, if it can.
  await sleep(300);
  await installation.stopWorker(frozen, "SIGTERM");
}

/** A second worker comes to the file while the first is in the middle of a commit. */
async function contendForFile({ installation, syncs, release, otherConnection }) {
  const first = installation.worker;
  await installation.startWorker();
  await syncs.request(otherConnection);
  await syncs.untilLogged(otherConnection, /Waiting for another sync/);
  release();
  await syncs.untilSucceeded();
  await installation.stopWorker(first, "SIGTERM");
  return true;
}

async function fillDisk({ installation: { disk, worker }, syncs, release, step, copies }) {
  // From no room at all to enough for a part of the work, so that each kind of write gets to fail.
  await disk.fill(worker, Math.round(2 ** (step.room * (copies ? 24 : 19))));
  release();
  const errors = await syncs.untilEachEndsOrFails();
  await disk.free(worker);
  return errors.some(({ code }) => code === "DISK_FULL" || code === "DUCKDB_ERROR");
}

/** The receiver takes a batch and its answer is lost, or it refuses a few. */
const failWebhook = (isTaken) =>
  async function strike({ installation, syncs, release }) {
    const { webhook } = installation.servers;
    let failures = 0;
    webhook.intercept = ({ body }, response) => {
      if (++failures === 2) webhook.intercept = undefined;
      if (isTaken) webhook.events.push(...JSON.parse(body).data);
      return isTaken ? response.destroy() : response.writeHead(503).end();
    };
    release();
    await syncs.untilSucceeded();
    webhook.intercept = undefined;
    return failures > 0;
  };

function faultsOf(part, weight) {
  const serverOf = ({ type }) => (part === "destination" ? type : part);
  // Without its store or its queue a job may well go on, so it is enough that connections were lost while it ran.
  const isOwn = part === "store" || part === "queue";
  const proof = (connections) => (isOwn ? connections > 0 : undefined);
  const restart = (method) =>
    async function strike({ installation: { servers, gates }, release, connections }) {
      const server = serverOf(connections[0]);
      let hungUp = 0;
      // The job goes on as soon as the server is going down, and so also meets it while it is away.
      void gates[server].serverHangsUp().then(() => [hungUp++, release()]);
      await servers[server][method]();
      return proof(hungUp);
    };
  const cut = ({ installation, connections }) => proof(installation.gates[serverOf(connections[0])].cut());
  async function silence({ installation: { gates }, syncs, release, connections }) {
    const gate = gates[serverOf(connections[0])];
    const silenced = gate.silence();
    release();
    // The job in hand may not need the queue again.
    if (isOwn) await syncs.request?.(connections[0]);
    await syncs.untilSucceeded();
    gate.cut("silent");
    return proof(silenced);
  }
  const anyTime = { part, moments: isOwn ? ANY_MOMENT : ["failpoint", part, part] };
  return [
    { name: `${part}: clean restart`, weight: weight / 2, strike: restart("restart"), ...anyTime },
    { name: `${part}: crash`, weight, strike: restart("crashAndRestart"), ...anyTime },
    { name: `${part}: connections cut`, weight: 2 * weight, strike: cut, ...anyTime },
    { name: `${part}: connections silent`, weight: 5, slow: true, strike: silence, ...anyTime },
  ];
}

const DURING_COPY = { copies: true, moments: ["copy", "copy", "failpoint"] };

const OF_JOBS = [
  ...FAILPOINTS.map((failpoint) => {
    const copies = failpoint.endsWith("publish");
    return { name: `kill -9 at ${failpoint}`, weight: copies ? 10 : 28, failpoint, copies, strike: kill };
  }),
  { name: "kill -9 at a random message", weight: 40, moments: ["source", "destination"], strike: kill },
  { name: "kill -9, and again in recovery", weight: 15, moments: ANY_MOMENT, strike: killTwice },
  { name: "kill -9 during a copy", weight: 30, strike: kill, ...DURING_COPY },
  {
    name: "source: connections cut during a copy",
    weight: 15,
    strike: ({ installation }) => void installation.gates.source.cut(),
    ...DURING_COPY,
  },
  { name: "frozen worker, session ended early", weight: 30, moments: ANY_MOMENT, strike: (at) => freeze(at, true) },
  { name: "frozen worker, timed out", weight: 8, slow: true, moments: ANY_MOMENT, strike: (at) => freeze(at, false) },
  ...faultsOf("source", 40),
  ...faultsOf("destination", 36),
  ...faultsOf("store", 24),
  ...faultsOf("queue", 20),
  { name: "webhook: answer lost", weight: 10, part: "webhook", moments: ANY_MOMENT, strike: failWebhook(true) },
  { name: "webhook: answers 503", weight: 5, part: "webhook", moments: ANY_MOMENT, strike: failWebhook(false) },
  { name: "full disk", weight: 75, part: "disk", moments: ANY_MOMENT, strike: fillDisk },
  { name: "full disk during a copy", weight: 10, part: "disk", strike: fillDisk, ...DURING_COPY },
  {
    name: "two workers at one DuckDB file",
    weight: 10,
    part: "file",
    failpoint: "inside-commit",
    strike: contendForFile,
  },
];

/** The request is made while the sync is held, so that it meets the sync right there. */
const askFor = (change) =>
  async function strike({ syncs, release }) {
    await Promise.all([syncs[change](), sleep(100).then(release)]);
    return true;
  };

const OF_STREAMS = [
  // A continuous connection has no use for the queue, and a copy can come about in several ways.
  ...OF_JOBS.filter(({ part, name }) => part !== "queue" && part !== "file" && name !== "kill -9 during a copy"),
  ...Object.entries({
    added: "a new stream's copy",
    refresh: "a refresh",
    backfill: "a backfill job",
    signal: "a signal's backfill",
  }).map(([copies, what]) => ({ name: `kill -9 during ${what}`, weight: 20, strike: kill, ...DURING_COPY, copies })),
  { name: "kill -9 beside a second worker", weight: 30, moments: ANY_MOMENT, strike: killBesideAnother },
  { name: "pause", weight: 15, moments: ANY_MOMENT, strike: askFor("pauseAndResume") },
  { name: "pause during a copy", weight: 10, strike: askFor("pauseAndResume"), ...DURING_COPY },
  { name: "edit", weight: 15, moments: ANY_MOMENT, strike: askFor("edit") },
].map((fault) => ({ ...fault, name: `continuous: ${fault.name}`, continuous: true }));

export const FAULTS = [...OF_JOBS, ...OF_STREAMS];
