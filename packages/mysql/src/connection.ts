import { connect as connectSocket, type Socket } from "node:net";
import { type Log, type SessionState, trafficOf, watchForSilence } from "@rowtide/core";
import { openTunnel, type TunnelSocket } from "@rowtide/tunnel";
import mysql from "mysql2";
import { Acknowledgements } from "./acknowledgements.ts";
import { connectionLost, errnoOf, explain } from "./errors.ts";
import { describeLockWait } from "./lock-waits.ts";
import { gatherLongPackets } from "./long-packets.ts";
import type { ServerSettings } from "./settings.ts";
import { tlsOptions } from "./tls.ts";

const CONNECT_TIMEOUT_MS = 5000;
const LONGEST_ROW_WAIT_SECONDS = 31_536_000;
const ERROR_PACKET = 0xff;
const QUERY = Buffer.from([0x03]);
const OFFERS_TLS = 0x800;
const SESSIONS = "SELECT ID, HOST, COMMAND, STATE FROM information_schema.PROCESSLIST";
/** The states in which MySQL and MariaDB wait for the network. */
const WAITS_FOR_CLIENT = /^(Sending to client|Receiving from client|Writing to net|Reading from net)$/;

export type Row = Readonly<Record<string, string | null>>;

/** Gathers the raw packets that answer a command into pieces. */
export interface ResponseReader<Piece> {
  /** Takes one packet's payload, and returns whether it was the last. */
  accept(buffer: Buffer, start: number, end: number): boolean;
  /** `ready`: a piece can be taken. `full`: it must be, before more is read. */
  readonly state: "filling" | "ready" | "full";
  /** If so, nothing more is read until the piece is dealt with, or two such rows would be in memory. */
  readonly holdsLargeRow?: boolean;
  take(): Piece;
}

interface Options {
  /** Whether one message may hold several statements. */
  readonly runsScripts?: boolean;
  /** Is told of a long wait for a lock. The session then waits for a row as long as it takes. */
  readonly log?: Log;
}

interface Way {
  readonly ssl: mysql.SslOptions | undefined;
  readonly tunnel: TunnelSocket | undefined;
}

interface DriverPacket {
  readonly buffer: Buffer;
  readonly offset: number;
  readonly end: number;
  asError(encoding: string): Error;
}

/** What mysql2's own commands use of a connection, and its types leave out. */
interface Driver extends mysql.Connection {
  readonly stream: Socket;
  readonly serverCapabilityFlags: number;
  sequenceId: number;
  /** `execute` is called once with no packet, then with each packet of the answer until it returns true. */
  addCommand(command: { execute(packet?: DriverPacket): boolean; onResult(error: unknown): void }): void;
  writePacket(packet: { buffer: Buffer; length(): number; writeHeader(sequenceId: number): void }): void;
}

/** One signed-in session. Every wait ends when the signal aborts or the server falls silent for no reason. */
export class Connection {
  private readonly settings: ServerSettings;
  private readonly signal: AbortSignal;
  private readonly driver: Driver;
  private readonly tunnel: TunnelSocket | undefined;
  private readonly log: Log | undefined;
  private readonly waiting = new Set<(error: unknown) => void>();
  private failure: { readonly error: unknown } | null = null;
  private signedIn = false;
  /** The session as the server lists it. Its host has the port, which tells it from a later one with the same id. */
  private listed: Row | undefined;
  private readonly onAbort = (): void => this.fail(this.signal.reason);

  static async open(settings: ServerSettings, signal: AbortSignal, options: Options = {}): Promise<Connection> {
    signal.throwIfAborted();
    const ssl = tlsOptions(settings);
    const tunnel = await openTunnel(settings.tunnel_method, { host: settings.host, port: settings.port }, signal);
    if (signal.aborted) tunnel?.destroy();
    return new Connection(settings, signal, options, { ssl, tunnel }).signIn();
  }

  private constructor(
    settings: ServerSettings,
    signal: AbortSignal,
    { runsScripts = false, log }: Options,
    { ssl, tunnel }: Way,
  ) {
    signal.throwIfAborted();
    this.settings = settings;
    this.signal = signal;
    this.tunnel = tunnel;
    this.log = log;
    const { host, port } = settings;
    const socket =
      tunnel ?? connectSocket({ host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: 10_000 });
    this.driver = mysql.createConnection({
      host,
      port,
      // The driver names no host to TLS when it is an address, and Node would then accept a certificate for localhost.
      stream: Object.assign(socket, { _host: host }),
      user: settings.username,
      password: settings.password,
      ssl,
      // MySQL's default sign-in needs the server's key where there is no TLS.
      allowPublicKeyRetrieval: true,
      charset: "utf8mb4_general_ci",
      connectTimeout: CONNECT_TIMEOUT_MS,
      flags: ["-LOCAL_FILES", "-CLIENT_QUERY_ATTRIBUTES"],
      multipleStatements: runsScripts,
      typeCast: (field) => field.string("utf8"),
    }) as Driver;
    if (settings.ssl_mode.mode === "preferred") {
      // Decided by the greeting, since a server logs each broken-off handshake and blocks a host that makes many.
      const offered = (): boolean => (this.driver.serverCapabilityFlags & OFFERS_TLS) !== 0;
      Object.defineProperty(this.driver.config, "ssl", { get: () => offered() && ssl });
    }
    this.driver.on("error", (error) => this.fail(this.explain(error)));
    signal.addEventListener("abort", this.onAbort);
  }

  /** Every value comes as text. */
  query(sql: string, values: (string | number | string[])[] = []): Promise<Row[]> {
    return this.wait(0, (resolve, reject) => {
      // Without values, a question mark in a name must not be taken for a placeholder.
      this.driver.query(values.length > 0 ? mysql.format(sql, values) : sql, (error, rows) => {
        if (error) reject(this.explain(error));
        else resolve(Array.isArray(rows) ? (rows as Row[]) : []);
      });
    });
  }

  /**
   * Runs statements that give no rows, in less than 16 MB, and returns how many rows the last one found. A failure closes
   * the connection.
   */
  async run(sql: readonly Buffer[]): Promise<number> {
    let found = 0;
    for await (const rows of this.exchange(Buffer.concat([QUERY, ...sql]), new Acknowledgements())) found = rows;
    return found;
  }

  /**
   * Sends a command and yields its answer in pieces. Leaving early closes the connection. `silenceMs` is for an answer
   * that never pauses for that long, whatever the server is doing.
   */
  async *exchange<Piece>(command: Buffer, reader: ResponseReader<Piece>, silenceMs = 0): AsyncGenerator<Piece> {
    const { driver } = this;
    let ended = false;
    let wake = (): void => {};
    const execute = (packet?: DriverPacket): boolean => {
      if (!packet) {
        this.send(command);
        return false;
      }
      if (this.failure) return false;
      try {
        if (packet.buffer[packet.offset] === ERROR_PACKET) throw this.explain(packet.asError("utf8"));
        ended = reader.accept(packet.buffer, packet.offset, packet.end);
      } catch (error) {
        this.fail(error);
      }
      const { state } = reader;
      if (!ended && state === "full") driver.pause();
      if (ended || state !== "filling") wake();
      return ended;
    };
    if (!this.failure) driver.addCommand({ execute, onResult: (error) => this.fail(this.explain(error)) });
    try {
      for (let last = false; !last; ) {
        await this.wait<void>(silenceMs, (resolve) => {
          if (ended || reader.state !== "filling") resolve();
          else wake = resolve;
        });
        last = ended;
        const overlaps = !reader.holdsLargeRow;
        const piece = reader.take();
        if (overlaps) driver.resume();
        yield piece;
        if (!overlaps) driver.resume();
      }
    } finally {
      if (!ended) this.close();
    }
  }

  close(): void {
    // A goodbye keeps the session out of the server's count of aborted clients.
    if (!this.failure) this.driver.end(() => {});
    this.fail(connectionLost("The connection to MySQL is closed."));
  }

  private async signIn(): Promise<Connection> {
    await this.wait<void>(0, (resolve) => this.driver.once("connect", () => resolve()));
    this.signedIn = true;
    gatherLongPackets(this.driver);
    this.driver.stream.on("timeout", () => this.giveUp());
    try {
      [this.listed] = await this.query(`${SESSIONS} WHERE ID = CONNECTION_ID()`);
      if (this.log) await this.query(`SET innodb_lock_wait_timeout = ${LONGEST_ROW_WAIT_SECONDS}`);
    } catch (error) {
      this.close();
      throw error;
    }
    return this;
  }

  private async askAboutSelf(signal: AbortSignal, last: boolean, since: number): Promise<SessionState> {
    // The first statement has no reason to take long.
    if (!this.listed) return "stalled";
    const id = Number(this.listed.ID);
    let observer: Connection | undefined;
    try {
      observer = await Connection.open(this.settings, signal);
      const [session] = await observer.query(`${SESSIONS} WHERE ID = ? AND HOST = ?`, [id, this.listed.HOST ?? ""]);
      if (!session) return "gone";
      const wait = this.log?.waitsForLock && (await describeLockWait(observer, session, this.settings));
      if (wait) this.log?.waitsForLock?.(wait, since);
      if (session.COMMAND !== "Sleep" && !WAITS_FOR_CLIENT.test(session.STATE ?? "")) return "working";
      // It would keep its snapshot and its locks. The verdict stands if it has left meanwhile.
      if (last) await observer.query("KILL ?", [id]).catch(() => {});
      return "stalled";
    } catch (error) {
      // A server that refuses one more session is alive, and the statement may well be too.
      return errnoOf(error) === undefined ? "unreachable" : "working";
    } finally {
      observer?.close();
    }
  }

  private giveUp(): void {
    this.fail(connectionLost(`MySQL at ${this.settings.host}:${this.settings.port} stopped answering.`));
  }

  private send(command: Buffer): void {
    const buffer = Buffer.concat([Buffer.alloc(4), command]);
    this.driver.sequenceId = 0;
    this.driver.writePacket({
      buffer,
      length: () => buffer.length,
      writeHeader: () => void buffer.writeUIntLE(command.length, 0, 3),
    });
  }

  /** Silence counts only while something is awaited, so a slow destination is never taken for a dead server. */
  private async wait<Result>(
    silenceMs: number,
    start: (resolve: (result: Result) => void, reject: (error: unknown) => void) => void,
  ): Promise<Result> {
    if (this.failure) throw this.failure.error;
    let waiter: (error: unknown) => void = () => {};
    this.driver.stream.setTimeout(silenceMs);
    const since = Date.now();
    const stopWatching = watchForSilence({
      traffic: () => this.tunnel?.traffic ?? trafficOf(this.driver.stream),
      ask: (signal, last) => this.askAboutSelf(signal, last, since),
      giveUp: () => this.giveUp(),
    });
    try {
      return await new Promise<Result>((resolve, reject) => {
        waiter = reject;
        this.waiting.add(reject);
        start(resolve, reject);
      });
    } finally {
      stopWatching();
      this.waiting.delete(waiter);
      if (this.waiting.size === 0) this.driver.stream.setTimeout(0);
    }
  }

  private explain(error: unknown): unknown {
    return this.failure?.error ?? this.tunnel?.fault ?? explain(error, this.settings, this.signedIn);
  }

  private fail(error: unknown): void {
    if (this.failure) return;
    this.failure = { error };
    this.signal.removeEventListener("abort", this.onAbort);
    for (const reject of this.waiting) reject(error);
    this.driver.destroy();
    this.driver.stream.destroy();
  }
}
