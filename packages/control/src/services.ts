import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import type { PlatformConfig } from "./config.ts";
import { JobQueue } from "./jobs/queue.ts";
import { startLogging } from "./report.ts";
import { migrate } from "./store/migrate.ts";
import { openStore, type Store } from "./store/store.ts";
import { Vault } from "./store/vault.ts";
import { Watchers } from "./tail/watchers.ts";

/** What the API and a worker both stand on. */
export interface Services {
  readonly config: PlatformConfig;
  readonly store: Store;
  readonly vault: Vault;
  readonly queue: JobQueue;
  readonly workspaceId: string;
  /** Who watches a live tail. Only a worker hears of them. */
  readonly watchers: Watchers;
  /** Aborts when `close` is called. */
  readonly closing: AbortSignal;
  close(): Promise<void>;
}

export const INSTALLATION = { id: 1 } as const;

export async function openServices(config: PlatformConfig): Promise<Services> {
  startLogging(config);
  await migrate(config.databaseUrl, config.backupFolder);
  const store = openStore(config.databaseUrl);
  try {
    const { workspaceId, keyCheck } = await install(store, config.secretKey);
    const vault = new Vault(config.secretKey, workspaceId);
    vault.open(keyCheck);
    const queue = await JobQueue.open(config, workspaceId);
    const closing = new AbortController();
    setMaxListeners(0, closing.signal);
    const close = async (): Promise<void> => {
      closing.abort();
      await queue.close();
      await store.$disconnect();
    };
    return {
      config,
      store,
      vault,
      queue,
      workspaceId,
      watchers: new Watchers(store, vault),
      closing: closing.signal,
      close,
    };
  } catch (error) {
    await store.$disconnect();
    throw error;
  }
}

async function install(store: Store, secretKey: string): Promise<{ workspaceId: string; keyCheck: string }> {
  const existing = await store.installation.findUnique({ where: INSTALLATION });
  if (existing) return existing;
  const workspaceId = randomUUID();
  const keyCheck = new Vault(secretKey, workspaceId).seal("rowtide");
  // Of several processes on their first start, one wins and the others take its row.
  await store.installation.createMany({ data: { ...INSTALLATION, workspaceId, keyCheck }, skipDuplicates: true });
  return store.installation.findUniqueOrThrow({ where: INSTALLATION });
}
