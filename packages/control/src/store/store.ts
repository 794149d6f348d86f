import { PrismaPg } from "@prisma/adapter-pg";
import { type Prisma, PrismaClient } from "../generated/prisma/client.ts";
import { clientConfig, IDLE_MS } from "./session.ts";

export type {
  Cleanup as CleanupRow,
  Connection as ConnectionRow,
  Credential as CredentialRow,
  Endpoint as EndpointRow,
  Job as JobRow,
  Live as LiveRow,
  LogLine as LogLineRow,
  Sample as SampleRow,
} from "../generated/prisma/client.ts";
export { Prisma } from "../generated/prisma/client.ts";

export type Store = PrismaClient;
export type Transaction = Prisma.TransactionClient;

export function openStore(databaseUrl: string): Store {
  return new PrismaClient({
    adapter: new PrismaPg({
      ...clientConfig(databaseUrl),
      max: 10,
      idleTimeoutMillis: IDLE_MS,
      // Prisma reads times in this form alone, and an outside server may have another as its default. Compiling
      // these short queries takes longer than running them, and leaves each session over 20 MB larger.
      onConnect: (client) => client.query("SET DateStyle = 'ISO'; SET jit = off"),
    }),
    errorFormat: "minimal",
    transactionOptions: { maxWait: 30_000, timeout: 60_000 },
  });
}

/** Makes other transactions that lock the same row wait for this one. */
export async function lockRow(tx: Transaction, table: "endpoint" | "connection", id: string): Promise<void> {
  await tx.$executeRawUnsafe(`SELECT FROM public.${table} WHERE id = $1::uuid FOR NO KEY UPDATE`, id);
}

/** The keys of the advisory locks that each session holds now, by its process id. */
export async function locksBySession(store: Store): Promise<Map<number, string[]>> {
  const rows = await store.$queryRaw<{ pid: number; keys: string[] }[]>`
    SELECT pid, array_agg((classid::int8 << 32 | objid::int8)::text) AS keys FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND objsubid = 1
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    GROUP BY pid`;
  return new Map(rows.map(({ pid, keys }) => [pid, keys]));
}

export async function heldLocks(store: Store): Promise<Set<string>> {
  return new Set([...(await locksBySession(store)).values()].flat());
}

/** Prisma takes no read-only or interface types for a JSON column. */
export function asJson(value: object): Prisma.InputJsonValue {
  return value as Prisma.InputJsonValue;
}

export const OLDEST_FIRST = [{ createdAt: "asc" as const }, { id: "asc" as const }];
