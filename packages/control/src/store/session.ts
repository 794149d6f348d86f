import { errorCode, RowtideError, shortHash, toRowtideError } from "@rowtide/core";
import pg from "pg";

const LOCK_NOT_AVAILABLE = "55P03";

export function clientConfig(databaseUrl: string): pg.ClientConfig {
  // Left in the URL, `options` would win over those by which the queue finds its own schema.
  const [address, query] = databaseUrl.split(/\?(.*)/);
  const parameters = new URLSearchParams(query);
  const options = parameters.get("options") ?? undefined;
  parameters.delete("options");
  return {
    connectionString: options ? `${address}?${parameters}` : databaseUrl,
    options,
    connectionTimeoutMillis: 10_000,
    keepAlive: true,
    // A frozen process must not keep the rows that it has locked from the one that takes over.
    idle_in_transaction_session_timeout: 30_000,
  };
}

export function storeUnavailable(doing: string, cause: unknown): RowtideError {
  const { message, retryable } = toRowtideError(cause, doing);
  const hint = "Check that DATABASE_URL names a running PostgreSQL 14 or newer, and a database that its user owns.";
  return new RowtideError("STORE_UNAVAILABLE", message, { hint, retryable, cause });
}

/** The advisory lock that stands for a name: a connection's id, or a duty that one process has at a time. */
export function lockKey(name: string): string {
  return BigInt(`0x${shortHash(`rowtide ${name}`, 15)}`).toString();
}

/** A database session outside the pool. Its locks and its open transaction end with it. */
export async function withSession<Result>(
  config: string | pg.ClientConfig,
  use: (session: pg.Client) => Promise<Result>,
): Promise<Result> {
  // A lost connection also fails the statement in hand or the next one, which is where it is reported.
  const session = new pg.Client(typeof config === "string" ? clientConfig(config) : config).on("error", () => {});
  try {
    await session.connect();
    return await use(session);
  } finally {
    await session.end();
  }
}

/** Runs `use` under the lock. Gives undefined when someone else holds it for longer than `waitMs`. */
export function withLock<Result>(
  databaseUrl: string,
  name: string,
  waitMs: number,
  use: () => Promise<Result>,
): Promise<Result | undefined> {
  return withSession(databaseUrl, async (session) => {
    try {
      await session.query(`SET lock_timeout = ${Math.max(1, waitMs)}; SELECT pg_advisory_lock(${lockKey(name)})`);
    } catch (error) {
      if (errorCode(error) === LOCK_NOT_AVAILABLE) return undefined;
      throw error;
    }
    return use();
  });
}
