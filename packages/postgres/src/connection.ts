import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";
import {
  type FlowControl,
  quoteText,
  type RunContext,
  type SessionState,
  trafficOf,
  watchForSilence,
} from "@rowtide/core";
import type { TunnelSocket } from "@rowtide/tunnel";
import type pg from "pg";
import { type Backend, OWN_BACKEND, observe } from "./backend.ts";
import { type BackendKey, requestCancel } from "./cancel.ts";
import { connect, type Link } from "./connect.ts";
import { COPY_DATA, type CopyListener, type CopyTap } from "./copy-data.ts";
import { explain, sqlState } from "./errors.ts";
import type { ServerSettings } from "./settings.ts";

/** What makes every server print values in the canonical form, and keeps its own timeouts out of long copies. */
const PINNED_SETTINGS: Readonly<Record<string, string>> = {
  client_encoding: "UTF8",
  DateStyle: "ISO, YMD",
  TimeZone: "UTC",
  IntervalStyle: "iso_8601",
  extra_float_digits: "3",
  bytea_output: "hex",
  standard_conforming_strings: "on",
  array_nulls: "on",
  xmloption: "content",
  // With this off, a policy that would hide rows raises an error instead.
  row_security: "off",
  // Catalog queries over many tables would spend longer compiling than running.
  jit: "off",
  statement_timeout: "0",
  lock_timeout: "0",
  transaction_timeout: "0",
  idle_session_timeout: "0",
  idle_in_transaction_session_timeout: "0",
  // With those off, only this frees the locks and the snapshot of a worker whose machine has vanished.
  tcp_keepalives_idle: "30",
  tcp_keepalives_interval: "5",
};

export interface ConnectOptions extends Partial<RunContext> {
  readonly replication?: boolean;
  /** Session settings on top of the pinned ones. One that the server does not know is left out. */
  readonly settings?: Readonly<Record<string, string>>;
}

/** For questions that someone is waiting on, which should fail rather than hang. */
export const CHECK_OPTIONS: ConnectOptions = { settings: { statement_timeout: "15s" } };

/** The parts of the driver that its published types leave out. */
interface Wire extends pg.Connection {
  endCopyFrom(): void;
}
/**
 * One session. Its errors are RowtideErrors, it ends with the signal or when it falls silent for no reason, and a wait
 * for a lock names its blocker.
 */
export class PostgresConnection implements FlowControl {
  private readonly client: pg.Client & BackendKey;
  private readonly wire: Wire;
  private readonly tap: CopyTap;
  private readonly tunnel: TunnelSocket | undefined;
  private readonly server: ServerSettings;
  private readonly options: ConnectOptions;
  private readonly namedBlockers = new Set<number>();
  private backend: Backend | undefined;
  private busy = false;
  private lastStatement: Promise<void> = Promise.resolve();

  private constructor({ client, tap, tunnel }: Link, server: ServerSettings, options: ConnectOptions) {
    this.client = client as pg.Client & BackendKey;
    this.wire = client.connection as Wire;
    this.tap = tap;
    this.tunnel = tunnel;
    this.server = server;
    this.options = options;
    options.signal?.addEventListener("abort", this.interrupt);
  }

  static async open(server: ServerSettings, options: ConnectOptions = {}): Promise<PostgresConnection> {
    options.signal?.throwIfAborted();
    const link = await connect(server, options.replication ?? false, options.signal);
    const connection = new PostgresConnection(link, server, options);
    const values = Object.entries({ ...PINNED_SETTINGS, ...options.settings })
      .map(([name, value]) => `(${quoteText(name)}, ${quoteText(value)})`)
      .join(", ");
    try {
      connection.backend = await connection.one<Backend>(
        `SELECT * FROM (${OWN_BACKEND}) AS backend, (
           SELECT count(set_config(name, value, false)) FROM (VALUES ${values}) AS pinned (name, value)
           WHERE current_setting(name, true) IS NOT NULL) AS applied`,
      );
    } catch (error) {
      await connection.close();
      throw error;
    }
    return connection;
  }

  get processId(): number {
    return this.client.processID;
  }

  get isEncrypted(): boolean {
    return this.wire.stream instanceof TLSSocket;
  }

  /** Without values there may be several statements, and the rows are the last one's. */
  async query<Row extends object>(sql: string, values?: readonly unknown[]): Promise<Row[]> {
    return [await this.perform(() => this.client.query(sql, values as unknown[]))].flat().at(-1)!.rows;
  }

  /** For a query that always has exactly one row. */
  async one<Row extends object>(sql: string, values?: readonly unknown[]): Promise<Row> {
    return (await this.query<Row>(sql, values))[0]!;
  }

  /** Runs one or more statements. */
  async run(sql: string): Promise<void> {
    await this.perform(() => this.client.query(sql));
  }

  /**
   * Runs statements in one round trip, with the chunks for each COPY FROM STDIN among them. `onDone` gets the command tag of
   * each statement that succeeds. They are sent at once, which one earlier call of this, and nothing else, may be
   * under way for. The server runs them even if that one fails.
   */
  async copyIn(sql: string, copies: readonly (readonly Buffer[])[], onDone?: (tag: string) => void): Promise<void> {
    this.options.signal?.throwIfAborted();
    const answered = this.expect({
      submit: () => {},
      handleCommandComplete: ({ text }: { text: string }) => onDone?.(text),
    });
    answered.catch(() => {});
    this.wire.stream.cork();
    this.wire.query(sql);
    // Sent before the server asks. After an error, it drops what is left of them.
    for (const chunks of copies) {
      for (const chunk of chunks) this.sendCopyData(chunk);
      this.wire.endCopyFrom();
    }
    this.wire.stream.uncork();
    await this.perform(() => answered);
  }

  /** Runs COPY TO STDOUT, where each message is one row, or START_REPLICATION. */
  copyOut(sql: string, listener: CopyListener): Promise<void> {
    const { tap } = this;
    const submit = (): void => {
      tap.listener = listener;
      this.wire.query(sql);
    };
    return this.perform(() => this.expect({ submit })).finally(() => {
      if (tap.listener === listener) tap.listener = null;
    });
  }

  /** Sends one message during a COPY or replication. The driver's own method would copy it twice. */
  sendCopyData(message: Buffer): void {
    const header = Buffer.from([COPY_DATA, 0, 0, 0, 0]);
    header.writeUInt32BE(4 + message.length, 1);
    if (!this.wire.stream.writable) return;
    this.wire.stream.cork();
    this.wire.stream.write(header);
    this.wire.stream.write(message);
    this.wire.stream.uncork();
  }

  pause(): void {
    this.wire.stream.pause();
  }

  resume(): void {
    this.wire.stream.resume();
  }

  /** Never throws. An open transaction is rolled back, and a running statement fails. */
  async close(): Promise<void> {
    this.options.signal?.removeEventListener("abort", this.interrupt);
    const { stream } = this.wire;
    if (stream.destroyed) return;
    const closed = new Promise((resolve) => stream.once("close", resolve));
    const timer = setTimeout(() => stream.destroy(), this.busy ? 200 : 2000);
    // Saying goodbye spares the server's log a complaint, also in the middle of replication.
    this.wire.end();
    stream.resume();
    await closed;
    clearTimeout(timer);
  }

  /** Has the driver pass the answer to a statement to these handlers. */
  private expect(handlers: pg.Submittable & Readonly<Record<string, unknown>>): Promise<void> {
    return new Promise<void>((resolve, reject) => {
      const ignore = (): void => {};
      this.client.query({
        handleRowDescription: ignore,
        handleDataRow: ignore,
        handleCopyInResponse: ignore,
        handleCommandComplete: ignore,
        handleReadyForQuery: () => resolve(),
        handleError: reject,
        ...handlers,
      });
    });
  }

  /** Statements that are asked for at the same time run one after another. */
  private perform<Result>(statement: () => Promise<Result>): Promise<Result> {
    const result = this.lastStatement.then(() => this.watch(statement));
    this.lastStatement = result.then(
      () => {},
      () => {},
    );
    return result;
  }

  private async watch<Result>(statement: () => Promise<Result>): Promise<Result> {
    const { signal } = this.options;
    signal?.throwIfAborted();
    const since = Date.now();
    const stopWatching = watchForSilence({
      traffic: () => this.traffic(),
      ask: (limit, last) => this.askAboutSelf(limit, last, since),
      giveUp: () => this.wire.stream.destroy(new Error("the connection has fallen silent")),
    });
    this.busy = true;
    try {
      return await statement();
    } catch (error) {
      signal?.throwIfAborted();
      throw this.tunnel?.fault ?? explain(error, this.server);
    } finally {
      this.busy = false;
      stopWatching();
    }
  }

  private traffic(): string | null {
    const socket = this.wire.stream as Socket;
    if (socket.isPaused()) return null;
    // A log reader sends its status all the time, whether or not anyone hears it.
    return this.options.replication ? String(socket.bytesRead) : (this.tunnel?.traffic ?? trafficOf(socket));
  }

  private async askAboutSelf(signal: AbortSignal, last: boolean, since: number): Promise<SessionState> {
    const { server, backend } = this;
    // The first statement has no reason to take long.
    if (!backend) return "stalled";
    try {
      const { state, blockers } = await withConnection(server, { signal }, (other) => observe(other, backend, last));
      for (const { pid, who } of blockers) {
        const message =
          `Waiting for process ${pid} (${who}) on ${server.host}:${server.port} to end its transaction. ` +
          `To end it now: SELECT pg_terminate_backend(${pid});`;
        if (!this.namedBlockers.has(pid)) this.options.log?.warn(message);
        this.namedBlockers.add(pid);
        this.options.log?.waitsForLock?.(message, since);
      }
      return state;
    } catch (error) {
      // A server that refuses one more session is alive, and the statement may well be too.
      return sqlState(error) ? "working" : "unreachable";
    }
  }

  /** A server that waits for a lock does not notice a closed socket, so it is also asked to cancel. */
  private readonly interrupt = (): void => {
    if (this.busy) requestCancel(this.server, this.client).catch(() => {});
    this.wire.stream.destroy();
  };
}

export async function withConnection<Result>(
  server: ServerSettings,
  options: ConnectOptions,
  use: (connection: PostgresConnection) => Promise<Result>,
): Promise<Result> {
  const connection = await PostgresConnection.open(server, options);
  try {
    return await use(connection);
  } finally {
    await connection.close();
  }
}
