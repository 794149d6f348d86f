import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type DatabaseServer, type Rowtide, startMariadb, startPostgres, startRowtide } from "@rowtide/testkit";

export interface Servers {
  readonly upstream: DatabaseServer;
  readonly downstream: DatabaseServer;
  readonly mariadb: DatabaseServer;
  readonly replica: DatabaseServer;
  readonly rowtide: Rowtide;
}

const DURABLE = {
  settings: {
    ...{ fsync: "on", max_wal_size: "4GB", wal_retrieve_retry_interval: "10ms" },
    ...{ max_connections: 300, max_wal_senders: 120, max_replication_slots: 120 },
  },
};

/** Each part of the benchmark gets new ones, so that none pays for what another has left. */
export async function withServers(use: (servers: Servers) => Promise<void>): Promise<void> {
  const outer = tmpdir();
  const scratch = mkdtempSync(join(outer, "rowtide-bench-"));
  // Under root, PostgreSQL runs as another account.
  chmodSync(scratch, 0o1777);
  process.env.TMPDIR = scratch;
  const all = await Promise.all([
    startPostgres(DURABLE),
    startPostgres(DURABLE),
    startMariadb(),
    startMariadb({ settings: { server_id: 2, skip_log_bin: "" } }),
    startRowtide(),
  ]);
  const [upstream, downstream, mariadb, replica, rowtide] = all;
  try {
    await use({ upstream, downstream, mariadb, replica, rowtide });
  } finally {
    await Promise.all(all.map((server) => server.stop()));
    process.env.TMPDIR = outer;
    rmSync(scratch, { recursive: true, force: true });
  }
}
