import { randomBytes } from "node:crypto";
import { appendFileSync, existsSync, readFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { RowtideError } from "@rowtide/core";
import { createCluster, ensurePostgres, SOCKET_NAME, SUPERUSER, startCluster } from "@rowtide/programs";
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

/** Runs the home's own PostgreSQL for the lifetime, making it first if need be. The caller has claimed the home. */
export async function runPrivateCluster(home: string, lifetime: Lifetime): Promise<string> {
  const { signal } = lifetime;
  const folder = clusterFolder(home);
  const exists = existsSync(folder);
  // Only the major version that made a cluster can open it.
  const major = exists ? Number(readFileSync(join(folder, "data/PG_VERSION"), "utf8")) : undefined;
  const cluster = { folder, programs: await ensurePostgres(major, signal) };
  if (!exists) {
    console.log(`Making a private PostgreSQL ${cluster.programs.major} in ${folder}`);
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
