import {
  type DatabaseServer,
  gatherTemporaryFiles,
  type KafkaMock,
  type Rowtide,
  startKafkaMock,
  startMariadb,
  startPostgres,
  startRowtide,
} from "@rowtide/testkit";
import type { SourceType } from "./workloads.ts";

export interface Servers {
  readonly upstream: DatabaseServer;
  readonly downstream: DatabaseServer;
  readonly mariadb: DatabaseServer;
  readonly replica: DatabaseServer;
  readonly kafka: KafkaMock;
  readonly rowtide: Rowtide;
}

export function sourceServer(servers: Servers, type: SourceType): DatabaseServer {
  return type === "postgres" ? servers.upstream : servers.mariadb;
}

/** So that what is measured next does not pay for earlier writes. */
export async function checkpoint({ upstream, downstream }: Servers): Promise<void> {
  await Promise.all([upstream.query("CHECKPOINT"), downstream.query("CHECKPOINT")]);
}

const DURABLE = {
  ...{ fsync: "on", max_wal_size: "4GB", wal_retrieve_retry_interval: "10ms" },
  ...{ max_connections: 300, max_wal_senders: 120, max_replication_slots: 200 },
};

/** Each part of the benchmark gets new ones, so that none pays for what another has left. */
export async function withServers(autovacuum: boolean, use: (servers: Servers) => Promise<void>): Promise<void> {
  const removeFiles = gatherTemporaryFiles();
  const settings = { ...DURABLE, autovacuum: String(autovacuum) };
  const all = await Promise.all([
    startPostgres({ settings }),
    startPostgres({ settings }),
    startMariadb(),
    startMariadb({ settings: { server_id: 2, skip_log_bin: "" } }),
    startKafkaMock(),
    startRowtide(),
  ]);
  const [upstream, downstream, mariadb, replica, kafka, rowtide] = all;
  try {
    await use({ upstream, downstream, mariadb, replica, kafka, rowtide });
  } finally {
    await Promise.all(all.map((server) => server.stop()));
    removeFiles();
  }
}
