import {
  ABSENCE_MS,
  clientConfig,
  lockKey,
  PROMPT_CHANNEL,
  ROLL_CALL_CHANNEL,
  STOP_CHANNEL,
  WATCH_CHANNEL,
  WORKER_LOCK,
  WORKER_SESSION,
} from "@rowtide/control/worker-api";
import pg from "pg";

export interface Listener {
  onStop(jobId: number): void;
  onPrompt(connectionId: string): void;
  onWatch(sealed: string): void;
}

/**
 * A worker's own session in the store. Its advisory locks say that the worker lives and which connections it runs.
 * They go the moment that the process dies, so no one waits for a lease to run out.
 */
export class Presence {
  private readonly session: pg.Client;
  private readonly ending = new AbortController();
  /** A session can take its own lock twice, so it has to remember which it holds. */
  private readonly held = new Set<string>();
  private readonly declared = new Set<string>();
  private lastStatement: Promise<unknown> = Promise.resolve();

  private constructor(databaseUrl: string) {
    this.session = new pg.Client(clientConfig(databaseUrl, ABSENCE_MS));
    this.session.on("error", () => this.close());
  }

  static async open(databaseUrl: string, listener: Listener): Promise<Presence> {
    const presence = new Presence(databaseUrl);
    presence.session.on("notification", ({ channel, payload = "" }) => {
      if (channel === STOP_CHANNEL) listener.onStop(Number(payload));
      else if (channel === WATCH_CHANNEL) listener.onWatch(payload);
      else listener.onPrompt(payload);
    });
    await presence.session.connect();
    await presence.query(
      `SET application_name = '${WORKER_SESSION}'; SET idle_session_timeout = ${ABSENCE_MS};
       LISTEN ${STOP_CHANNEL}; LISTEN ${PROMPT_CHANNEL}; LISTEN ${WATCH_CHANNEL}; NOTIFY ${ROLL_CALL_CHANNEL}`,
    );
    await presence.declare(WORKER_LOCK, true);
    return presence;
  }

  /** Aborts when the session ends, and with it every lock. */
  get lost(): AbortSignal {
    return this.ending.signal;
  }

  async heartbeat(): Promise<void> {
    await this.query("SELECT");
  }

  declares(lock: string): boolean {
    return this.declared.has(lock);
  }

  /** Takes or gives up a shared lock, which tells the other processes what this worker can do. */
  async declare(lock: string, isTrue: boolean): Promise<void> {
    if (this.declares(lock) === isTrue) return;
    if (isTrue) this.declared.add(lock);
    else this.declared.delete(lock);
    await this.query(`SELECT pg_advisory_${isTrue ? "lock" : "unlock"}_shared(${lockKey(lock)})`);
  }

  /** Runs `work` as the connection's only job anywhere. Gives false if someone else has the connection. */
  async holding(connectionId: string, work: () => Promise<void>): Promise<boolean> {
    if (this.held.has(connectionId)) return false;
    this.held.add(connectionId);
    try {
      const key = lockKey(connectionId);
      const { rows } = await this.query(`SELECT pg_try_advisory_lock(${key}) AS taken`);
      if (!rows[0].taken) return false;
      try {
        await work();
      } finally {
        if (!this.lost.aborted) await this.query(`SELECT pg_advisory_unlock(${key})`);
      }
      return true;
    } finally {
      this.held.delete(connectionId);
    }
  }

  async close(): Promise<void> {
    this.ending.abort();
    await this.session.end();
  }

  /** One statement at a time. After a failed one it is unknown which locks are held, so the session is given up. */
  private query(sql: string): Promise<pg.QueryResult> {
    const result = this.lastStatement.then(() => this.session.query(sql));
    this.lastStatement = result.catch(() => this.close());
    return result;
  }
}
