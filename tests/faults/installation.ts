import { existsSync, mkdirSync, rmSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { giveTo, serverAccount } from "@rowtide/programs";
import {
  eventually,
  spawnRowtide,
  startGate,
  startKafkaMock,
  startMariadb,
  startPostgres,
  startRedis,
  startWebhookReceiver,
  temporaryFolder,
  untilHealthy,
  untilServing,
} from "@rowtide/testkit";
import { openDisk } from "./disk.ts";

const PRELOAD = pathToFileURL(join(import.meta.dirname, "preload.js"));
/** Only processes crash here, never the machine, so the server need not wait for its disk. */
const MARIADB_SETTINGS = { innodb_flush_log_at_trx_commit: 2, innodb_log_file_size: "16M" };

/** Redis with the two restarts of a database server. After a crash it has what it held at its last clean stop. */
async function startQueue() {
  const args = ["--dir", temporaryFolder(), "--save", "86400 1"];
  let redis = await startRedis({ args });
  const restart = async (signal) => {
    await redis.stop(signal);
    redis = await startRedis({ args, port: redis.port });
  };
  const [stop, crashAndRestart] = [() => redis.stop(), () => restart("SIGKILL")];
  return { port: redis.port, restart: () => restart("SIGTERM"), crashAndRestart, stop };
}

/**
 * The built product as a web process and a worker, with servers of its own. Each is behind a gate, but for Kafka, whose
 * brokers tell a client their own addresses.
 */
export class Installation {
  servers = {};
  gates = {};
  databases = {};
  #workers = new Set();
  #failpoints = temporaryFolder();
  #options;

  async start(sourceType, hasRedis) {
    const starts = {
      source: sourceType === "mysql" ? startMariadb({ settings: MARIADB_SETTINGS }) : startPostgres(),
      postgres: startPostgres(),
      mysql: startMariadb({ settings: { ...MARIADB_SETTINGS, skip_log_bin: "" } }),
      kafka: startKafkaMock(),
      webhook: startWebhookReceiver(),
      store: startPostgres(),
      ...(hasRedis && { queue: startQueue() }),
    };
    const { servers, gates, databases } = this;
    await Promise.all(
      Object.entries(starts).map(async ([part, starting]) => {
        servers[part] = await starting;
        if (part !== "kafka") gates[part] = await startGate(servers[part].port);
      }),
    );
    this.disk = await openDisk();
    if (this.disk.kind === "tmpfs") await this.#putDestinationOnDisk();
    for (const part of ["source", "postgres", "mysql", "store"]) databases[part] = await servers[part].createDatabase();
    this.namespace = sourceType === "mysql" ? databases.source.name : "public";

    const env = {
      DATABASE_URL: databases.store.url.replace(`:${servers.store.port}/`, `:${gates.store.port}/`),
      ...(hasRedis && { REDIS_URL: `redis://127.0.0.1:${gates.queue.port}` }),
      ROWTIDE_SECRET_KEY: "a key for the fault test, of no worth",
      ROWTIDE_LOCAL_ROOT: join(this.disk.folder, "local"),
    };
    this.#options = { home: temporaryFolder(), env };
    this.webProcess = await spawnRowtide({ ...this.#options, args: ["web"] });
    await this.startWorker();
    this.web = await untilHealthy(this.webProcess, this.#options);
  }

  /** Starts one more worker, which becomes `worker`. */
  async startWorker() {
    const env = { ...this.#options.env, NODE_OPTIONS: `--import=${PRELOAD}`, FAILPOINT_FOLDER: this.#failpoints };
    const worker = await spawnRowtide({ ...this.#options, env, args: ["worker"] });
    this.#workers.add(worker);
    this.worker = worker;
    await untilServing(worker, () => worker.output().includes("ready for jobs"));
  }

  async stopWorker(worker, signal) {
    this.#workers.delete(worker);
    await worker.stop(signal);
  }

  /** No fault of a server, a connection or the disk may end one of Rowtide's processes. */
  requireAlive() {
    const dead = [this.webProcess, ...this.#workers].find((process) => !process.isRunning());
    if (dead) throw new Error(`A process ended by itself:\n${dead.output()}`);
  }

  /** Stops the worker that reaches the failpoint, once it has been passed `passes` times. */
  holdAtFailpoint(failpoint, passes) {
    const [armed, reached] = [failpoint, "reached"].map((name) => join(this.#failpoints, name));
    const tickets = Array.from({ length: passes }, (_, index) => `${armed}.${index + 1}`);
    const watcher = watch(this.#failpoints);
    for (const file of [...tickets, armed]) writeFileSync(file, "");
    let isReleased = false;
    return {
      reached: new Promise((resolve) => watcher.on("change", () => existsSync(reached) && resolve(true))),
      release() {
        if (!isReleased) for (const file of [armed, ...tickets, reached]) rmSync(file, { force: true });
        isReleased = true;
        watcher.close();
      },
    };
  }

  /** Calls the API until it answers, which it cannot while the store is away. */
  api(method, path, body?) {
    return eventually(() => this.web.api(method, path, body), { timeoutMs: 120_000, intervalMs: 250 });
  }

  async stop() {
    await Promise.all([this.webProcess, ...this.#workers].map((process) => process?.stop("SIGKILL")));
    for (const gate of Object.values(this.gates)) gate.close();
    await Promise.all(Object.values(this.servers).map((server) => server.stop()));
    await this.disk?.close();
  }

  /** New databases inherit their template's tablespace. */
  async #putDestinationOnDisk() {
    const folder = join(this.disk.folder, "tablespace");
    mkdirSync(folder);
    giveTo(serverAccount(), folder);
    await this.servers.postgres.query(`CREATE TABLESPACE small LOCATION '${folder}'`);
    await this.servers.postgres.query("ALTER DATABASE template1 SET TABLESPACE small");
  }
}
