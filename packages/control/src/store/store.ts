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
} from "../generated/prisma/client.ts";
export { Prisma } from "../generated/prisma/client.ts";

export type Store = PrismaClient;
export type Transaction = Prisma.TransactionClient;

export function openStore(databaseUrl: string): Store {
  return new PrismaClient({
    adapter: new PrismaPg({ ...clientConfig(databaseUrl), max: 10, idleTimeoutMillis: IDLE_MS }),
    errorFormat: "minimal",
    transactionOptions: { maxWait: 30_000, timeout: 60_000 },
  });
}

/** Makes other transactions that lock the same row wait for this one. */
export async function lockRow(tx: Transaction, table: "endpoint" | "connection", id: string): Promise<void> {
  await tx.$executeRawUnsafe(`SELECT FROM public.${table} WHERE id = $1::uuid FOR NO KEY UPDATE`, id);
}

/** The keys of the advisory locks that any session holds now. */
export async function heldLocks(store: Store): Promise<Set<string>> {
  const rows = await store.$queryRaw<{ key: string }[]>`
    SELECT (classid::int8 << 32 | objid::int8)::text AS key FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND objsubid = 1
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;
  return new Set(rows.map(({ key }) => key));
}

/** Prisma takes no read-only or interface types for a JSON column. */
export function asJson(value: object): Prisma.InputJsonValue {
  return value as Prisma.InputJsonValue;
}
