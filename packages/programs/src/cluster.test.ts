import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { temporaryFolder } from "@rowtide/testkit";
import { expect, test } from "vitest";
import { createCluster, ensurePostgres, findPostgres, startCluster } from "./index.ts";

const settings = { listen_addresses: "", unix_socket_directories: "..", port: 5432 };

test("a cluster is made over a half-made one, and taken over from a server that was left running", async () => {
  const cluster = { programs: await ensurePostgres(), folder: join(temporaryFolder(), "postgres") };
  mkdirSync(`${cluster.folder}.draft/data/base`, { recursive: true });
  await createCluster(cluster, { password: "secret", durable: false });
  expect(existsSync(`${cluster.folder}.draft`)).toBe(false);

  const orphan = await startCluster(cluster, { settings });
  const successor = await startCluster(cluster, { settings });
  await orphan.exited;
  expect(successor.isRunning()).toBe(true);
  await successor.stop("SIGINT");

  await expect(startCluster(cluster, { settings: { ...settings, wal_level: "loud" } })).rejects.toMatchObject({
    code: "POSTGRES_NOT_STARTED",
    message: expect.stringContaining("wal_level"),
  });
});

test("a cluster's major version is matched exactly", async () => {
  const { major } = await ensurePostgres();
  expect(findPostgres(major)).toMatchObject({ major });
  expect(findPostgres(major + 1)).toBeUndefined();
});
