import { randomBytes } from "node:crypto";
import { appendFileSync, existsSync, readFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { RowtideError } from "@rowtide/core";
import {
  createCluster,
  ensurePostgres,
  findPostgres,
  type PostgresPrograms,
  reclaimCluster,
  SOCKET_NAME,
  SUPERUSER,
  startCluster,
} from "@rowtide/programs";
import pg from "pg";
import type { Lifetime } from "./lifetime.ts";
import { supervise } from "./supervise.ts";

const DATABASE = "rowtide";
const LONGEST_SOCKET_PATH = 103;
const LARGEST_LOG_BYTES = 8 * 2 ** 20;

const SETTINGS = {
  // No TCP: the one socket lies in the cluster's folder, which only its owner can enter.
  listen_addresses: "",
  unix_socket_directories: "..",
  unix_socket_permissions: "0700",
  // For 200 connections, each with a slot, a sender and a few sessions, and spare slots for copies.
  wal_level: "logical",
  max_replication_slots: 300,
  max_wal_senders: 300,
  max_connections: 700,
  // A forgotten slot must not fill the disk that the store lives on.
  max_slot_wal_keep_size: "10GB",
  fsync: "on",
  timezone: "UTC",
  log_checkpoints: "off",
};

export const clusterFolder = (home: string): string => join(home, "postgres");

/** The socket's folder, spelt briefly enough for a socket address. */
function socketFolder(home: string): string {
  if (Buffer.byteLength(join(clusterFolder(home), SOCKET_NAME)) <= LONGEST_SOCKET_PATH) return clusterFolder(home);
  if (process.platform !== "linux") {
    throw new RowtideError("HOME_TOO_LONG", `The path ${home} is too long to hold PostgreSQL's socket.`, {
      hint: "Set ROWTIDE_HOME to a shorter path, or to a short symbolic link to this one.",
    });
  }
  // The worker inherits the working directory, so this spelling holds there too.
  process.chdir(home);
  return clusterFolder("/proc/self/cwd");
}

export function privateClusterUrl(home: string, database: string = DATABASE): string {
  const password = readFileSync(join(clusterFolder(home), "password"), "utf8").trim();
  const host = encodeURIComponent(socketFolder(home));
  return `postgresql://${SUPERUSER}:${password}@localhost:5432/${database}?host=${host}&sslmode=disable`;
}

function appendToLog(file: string, text: string): void {
  try {
    appendFileSync(file, text, { mode: 0o600 });
    if (statSync(file).size > LARGEST_LOG_BYTES) renameSync(file, `${file}.1`);
  } catch {
    // On a full disk this is the very text that says so.
    process.stderr.write(text);
  }
}

async function ensureDatabase(home: string): Promise<void> {
  const client = new pg.Client(privateClusterUrl(home, "postgres"));
  // The query in flight is rejected with the same error.
  await client.on("error", () => {}).connect();
  try {
    const { rowCount } = await client.query("SELECT FROM pg_database WHERE datname = $1", [DATABASE]);
    if (!rowCount) await client.query(`CREATE DATABASE ${DATABASE}`);
  } finally {
    await client.end();
  }
}

/** Only the major version that made a cluster can open it. */
async function programsFor(folder: string, signal: AbortSignal): Promise<PostgresPrograms> {
  const major = Number(readFileSync(join(folder, "data/PG_VERSION"), "utf8"));
  const matching = findPostgres(major);
  if (matching) return matching;
  const other = findPostgres();
  if (!other) return ensurePostgres(major, signal);
  const message = `The private cluster in ${folder} was made by PostgreSQL ${major}, and ${other.bin} holds PostgreSQL ${other.major}.`;
  throw new RowtideError("POSTGRES_VERSION_MISMATCH", message, {
    hint: `Nothing has been changed.
1. Install PostgreSQL ${major} beside it: the package postgresql-${major} (apt), postgresql@${major} (Homebrew) or postgresql=${major} (conda-forge).
2. If Rowtide does not find that, or ROWTIDE_POSTGRES_BIN names another, set ROWTIDE_POSTGRES_BIN to its bin folder.
Rowtide then starts as before. To move on to PostgreSQL ${other.major}, with Rowtide stopped:
3. Run: rowtide backup store.sql
4. Move ${folder} out of the home.
5. Set ROWTIDE_POSTGRES_BIN to ${other.bin}, and run: rowtide restore store.sql`,
  });
}

/** Runs the home's own PostgreSQL for the lifetime, making it first if need be. The caller has claimed the home. */
export async function runPrivateCluster(home: string, lifetime: Lifetime): Promise<string> {
  const { signal } = lifetime;
  const folder = clusterFolder(home);
  const exists = existsSync(folder);
  const cluster = {
    folder,
    programs: await (exists ? programsFor(folder, signal) : ensurePostgres(undefined, signal)),
  };
  if (exists) reclaimCluster(cluster);
  else {
    console.error(`Making a private PostgreSQL ${cluster.programs.major} in ${folder}`);
    await createCluster(cluster, { password: randomBytes(24).toString("hex"), durable: true });
  }
  const onOutput = (text: string): void => appendToLog(join(home, "postgres.log"), text);
  await supervise(
    {
      title: "The private PostgreSQL",
      start: () => startCluster(cluster, { settings: { port: 5432, ...SETTINGS }, signal, onOutput }),
      stopSignals: ["SIGINT", "SIGQUIT"],
    },
    lifetime,
  );
  await ensureDatabase(home);
  return privateClusterUrl(home);
}
