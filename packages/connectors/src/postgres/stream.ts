import {
  ChangeFeed,
  type ChangeRequest,
  nowInMicroseconds,
  quoteName,
  quoteText,
  RowtideError,
  type Table,
  TablesAltered,
} from "@rowtide/core";
import type { PostgresConnection } from "@rowtide/postgres";
import type { LoggedColumn } from "./logged-layout.ts";
import { type DecoderHost, EPOCH_MICROSECONDS, PgoutputDecoder, readTime, unreadable } from "./pgoutput.ts";
import { formatLsn, type LogIdentity, lsnOf, toPosition } from "./position.ts";
import { Relations } from "./relations.ts";
import type { LogObjects } from "./settings.ts";
import type { TypeCatalog, TypeReference } from "./types.ts";

const WAL_DATA = 0x77;
const KEEPALIVE = 0x6b;
const STATUS = 0x72;
const WAL_DATA_HEADER_BYTES = 25;
const SEND_TIME_AT = 17;
const KEEPALIVE_BYTES = 18;
/**
 * The server makes a packet of each change for a reader that keeps up with it, which triples its work. While it sends
 * transactions older than BEHIND_MS, the reader leaves the socket alone for moments, and the kernel joins the packets.
 */
const [BEHIND_MS, REST_MS, WORK_MS] = [100, 15, 3];
const STATUS_INTERVAL_MS = 200;
/** For a read with no end. It is short enough for the answers to keep the connection from seeming silent. */
const IDLE_STATUS_INTERVAL_MS = 2000;
/** The server drops a reader that sends no status for this long, and so frees the slot of a frozen worker. */
export const SENDER_TIMEOUT_MS = 60_000;

export interface LogReaderOptions {
  readonly replication: PostgresConnection;
  readonly identity: LogIdentity;
  readonly objects: LogObjects;
  readonly request: ChangeRequest;
  lookUpTypes(types: readonly TypeReference[]): Promise<TypeCatalog>;
  isUnaltered(table: Table): Promise<boolean>;
  /** How far the destination has stored. Nothing beyond it is ever confirmed to the server. */
  acknowledged(): bigint;
}

/** One read of the log over the replication protocol, from one position to exactly another, or with no end. */
export class LogReader implements DecoderHost {
  readonly feed: ChangeFeed;
  /** Whether it has reached its end. */
  hasFinished = false;
  private readonly options: LogReaderOptions;
  private readonly relations: Relations;
  private readonly decoder: PgoutputDecoder;
  private readonly until: bigint | null;
  private reached: bigint;
  private stopped = false;
  private feedIsFull = false;
  /** Messages that arrive while the catalog is asked. Null at other times. */
  private held: Buffer[] | null = null;
  private timer: NodeJS.Timeout | undefined;
  /** When the server sent the latest message, by its own clock. */
  private sentAt = 0;
  private isResting = false;
  private restedAt = 0;

  constructor(options: LogReaderOptions) {
    this.options = options;
    this.feed = new ChangeFeed(
      { pause: () => this.regulate(true), resume: () => this.regulate(false) },
      options.request,
    );
    this.relations = new Relations(options.request, this.feed);
    this.decoder = new PgoutputDecoder(this.feed, this.relations, this);
    this.reached = lsnOf(options.request.from);
    this.until = options.request.until && lsnOf(options.request.until);
  }

  start(): void {
    const { replication, objects } = this.options;
    const publication = quoteText(quoteName(objects.publication.name));
    const command = `START_REPLICATION SLOT ${quoteName(objects.slot.name)} LOGICAL ${formatLsn(this.reached)}`;
    replication
      .copyOut(`${command} (proto_version '1', publication_names ${publication})`, {
        message: (bytes, start, end) => this.receive(bytes, start, end),
        trickle: () => this.restIfBehind(),
      })
      .then(
        () => this.fail(replicationEnded()),
        (error: unknown) => this.fail(error),
      );
    this.timer = setInterval(() => this.tick(), this.until === null ? IDLE_STATUS_INTERVAL_MS : STATUS_INTERVAL_MS);
  }

  stop(): void {
    this.stopped = true;
    clearInterval(this.timer);
  }

  /** Tells the server what is acknowledged by now, and hangs up. */
  close(): Promise<void> {
    this.stop();
    if (this.hasFinished) this.tick();
    return this.options.replication.close();
  }

  begins(lsn: bigint): boolean {
    if (this.until !== null && lsn >= this.until) this.finish();
    return !this.stopped;
  }

  committed(lsn: bigint): void {
    if (this.until !== null && lsn >= this.until) this.finish();
    else if (lsn > this.reached) {
      this.reached = lsn;
      this.feed.boundary(() => toPosition(this.options.identity, lsn));
    }
  }

  described(oid: number, columns: readonly LoggedColumn[]): void {
    const { relations, options } = this;
    const knowsTypes = relations.knows(oid, columns);
    if (this.until === null) {
      // The server describes a table anew after any DDL on it, and also after a vacuum.
      const table = relations.presentLayout(oid);
      this.holdMessages(async () => {
        if (!table || !knowsTypes || !(await options.isUnaltered(table))) throw new TablesAltered();
        relations.define(oid, columns);
      });
    } else if (knowsTypes) relations.define(oid, columns);
    else {
      const types = columns.map(({ type }) => type);
      this.holdMessages(async () => relations.define(oid, columns, await options.lookUpTypes(types)));
    }
  }

  private holdMessages(meanwhile: () => Promise<void>): void {
    const held: Buffer[] = [];
    this.held = held;
    this.regulate(this.feedIsFull);
    meanwhile()
      .then(() => {
        this.held = null;
        for (const message of held) this.receive(message, 0, message.length);
        this.regulate(this.feedIsFull);
      })
      .catch((error: unknown) => this.fail(error));
  }

  private restIfBehind(): void {
    const isBehind = this.sentAt - this.decoder.latestCommitTime > BEHIND_MS * 1000;
    if (!isBehind || this.paused || performance.now() - this.restedAt < WORK_MS) return;
    this.isResting = true;
    this.regulate(this.feedIsFull);
    setTimeout(() => {
      this.isResting = false;
      this.restedAt = performance.now();
      this.regulate(this.feedIsFull);
    }, REST_MS);
  }

  private receive(bytes: Buffer, start: number, end: number): void {
    if (this.stopped) return;
    try {
      const kind = bytes[start];
      if (this.held) this.held.push(bytes.subarray(start, end));
      else if (kind === WAL_DATA && end - start > WAL_DATA_HEADER_BYTES) {
        this.sentAt = readTime(bytes, start + SEND_TIME_AT);
        this.decoder.decode(bytes, start + WAL_DATA_HEADER_BYTES, end);
      } else if (kind !== KEEPALIVE || end - start < KEEPALIVE_BYTES) {
        throw unreadable(`a replication message of the unknown kind ${kind}`);
      }
      // Between transactions, a keepalive says that every commit before its position has been sent.
      else if (!this.decoder.inTransaction) this.committed(bytes.readBigUInt64BE(start + 1));
    } catch (error) {
      this.fail(error instanceof RowtideError ? error : unreadable("a message that cannot be decoded", error));
    }
  }

  private finish(): void {
    this.stop();
    this.hasFinished = true;
    this.feed.end(this.options.request.until!);
    // The server may have much more to send, which nobody wants.
    this.options.replication.pause();
  }

  private fail(error: unknown): void {
    this.stop();
    this.feed.fail(error);
  }

  private get paused(): boolean {
    return this.feedIsFull || this.held !== null || this.isResting;
  }

  private regulate(feedIsFull: boolean): void {
    this.feedIsFull = feedIsFull;
    if (this.stopped) return;
    if (this.paused) this.options.replication.pause();
    else this.options.replication.resume();
  }

  /** Sent also while reading is paused, or the server would drop a reader whose destination is slow. */
  private tick(): void {
    const status = Buffer.alloc(34);
    status[0] = STATUS;
    // Received, flushed and applied.
    for (const at of [1, 9, 17]) status.writeBigUInt64BE(this.options.acknowledged(), at);
    status.writeBigInt64BE(BigInt(nowInMicroseconds() - EPOCH_MICROSECONDS), 25);
    // Asks for a keepalive, which tells how far the server has read while it has nothing to send.
    status[33] = this.feedIsFull || this.held ? 0 : 1;
    this.options.replication.sendCopyData(status);
  }
}

function replicationEnded(): RowtideError {
  return new RowtideError("CONNECTION_LOST", "The server ended replication, as it does when it shuts down.", {
    hint: "Check that PostgreSQL is running and that the network between it and Rowtide is up.",
    retryable: true,
  });
}
