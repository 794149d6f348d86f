import type { RunContext } from "@rowtide/core";
import { type ConnectOptions, PostgresConnection, type ServerSettings } from "@rowtide/postgres";
import { rowSettings } from "./encoding.ts";
import type { ServerFacts } from "./facts.ts";
import { SENDER_TIMEOUT_MS } from "./stream.ts";

/** Opens a session's replication connections. Signing in takes five round trips, so one can be opened ahead. */
export class ReplicationConnections {
  private readonly server: ServerSettings;
  private readonly options: ConnectOptions;
  private spare: Promise<PostgresConnection> | null = null;

  constructor(server: ServerSettings, facts: ServerFacts, context: RunContext) {
    const settings = { ...rowSettings(facts), wal_sender_timeout: String(SENDER_TIMEOUT_MS) };
    this.server = server;
    this.options = { ...context, replication: true, settings };
  }

  /** A failure is thrown by `take`. */
  openAhead(): void {
    this.spare ??= this.take();
    this.spare.catch(() => {});
  }

  /** The caller closes it. */
  take(): Promise<PostgresConnection> {
    const { spare } = this;
    this.spare = null;
    return spare ?? PostgresConnection.open(this.server, this.options);
  }

  async closeSpare(): Promise<void> {
    if (this.spare) await (await this.take().catch(() => null))?.close();
  }
}
