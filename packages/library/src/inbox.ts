import { EventEmitter, once } from "node:events";
import type { Log } from "@rowtide/core";
import type { MessageSink, Messages } from "@rowtide/destinations/events";
import type * as Api from "./api.ts";
import { parseExactly } from "./exact-json.ts";
import type { Progress, Ticket } from "./progress.ts";

/** The source is read this far ahead of the program. */
const READ_AHEAD_BYTES = 2 * 1024 * 1024;

interface Parcel {
  readonly messages: Messages;
  /** Null for those that the program has had. */
  readonly tickets: readonly (Ticket | null)[];
}

class Change implements Api.Change<Api.Json> {
  readonly id: string;
  readonly op: Api.Change["op"];
  readonly topic: string;
  readonly key: Api.Change["key"];
  readonly value: Api.Json;
  readonly headers: Api.Change["headers"];
  // Private, so that a change prints as its data alone.
  readonly #keyText: string | null;
  readonly #valueText: string | null;
  readonly #ack: () => Promise<void>;

  constructor(messages: Messages, index: number, ack: () => Promise<void>) {
    this.#keyText = messages.key(index)?.toString() ?? null;
    this.#valueText = messages.value(index)?.toString() ?? null;
    this.#ack = ack;
    this.id = messages.id(index);
    this.op = messages.ops[index] as Api.Change["op"];
    this.topic = messages.topics[index]!;
    this.key = parseExactly(this.#keyText ?? "null") as Api.Change["key"];
    this.value = parseExactly(this.#valueText ?? "null");
    this.headers = messages.headers[index] ?? {};
  }

  get keyText(): string | null {
    return this.#keyText;
  }

  get valueText(): string | null {
    return this.#valueText;
  }

  get ack(): () => Promise<void> {
    return this.#ack;
  }
}

/** The messages that wait for the program's loop. They outlast the attempt that has sent them. */
export class Inbox {
  /** How many the program has taken. */
  taken = 0;
  private readonly progress: Progress;
  private readonly log: Log;
  private readonly events = new EventEmitter();
  private readonly parcels: Parcel[] = [];
  private bytes = 0;
  private isEnded = false;
  private isCopying = false;
  private lastWrite: Promise<void> | undefined;

  constructor(progress: Progress, log: Log) {
    this.progress = progress;
    this.log = log;
  }

  /** For one attempt. */
  sink(signal: AbortSignal): MessageSink {
    const { progress } = this;
    let isClosed = false;
    return {
      send: async (messages) => {
        const tickets = messages.ops.map((op, index) => {
          const isCopied = op === "r" || messages.cursors[index] === null;
          return progress.issue(isCopied ? null : messages.id(index));
        });
        messages.data.retain();
        this.parcels.push({ messages, tickets });
        this.bytes += messages.data.length;
        this.isCopying = messages.ops.at(-1) === "r";
        this.events.emit("change");
        while (this.bytes > READ_AHEAD_BYTES && !isClosed) await once(this.events, "change", { signal });
      },
      acknowledged: async () => progress.beginCommit(),
      close: async () => {
        isClosed = true;
        this.events.emit("change");
      },
    };
  }

  caughtUp(): void {
    this.isCopying = false;
    this.events.emit("change");
  }

  /** Nothing more will be sent. */
  end(): void {
    this.isEnded = true;
    this.events.emit("change");
  }

  async *changes(signal: AbortSignal): AsyncGenerator<Api.Change<Api.Json>> {
    while (this.parcels.length > 0 || !this.isEnded) {
      const parcel = this.parcels[0];
      if (!parcel) {
        await once(this.events, "change");
        continue;
      }
      for (const [index, ticket] of parcel.tickets.entries()) {
        if (signal.aborted) return;
        if (!ticket) continue;
        this.taken = ticket.number;
        yield new Change(parcel.messages, index, () => this.acknowledge(ticket));
      }
      this.parcels.shift();
      this.bytes -= parcel.messages.data.length;
      parcel.messages.data.release();
      this.events.emit("change");
    }
  }

  /** A copy's end is stored a moment after its last row is sent. A program that stops there would get it again. */
  async letCopyEnd(signal: AbortSignal): Promise<void> {
    const { progress } = this;
    const mayHaveEnded = (): boolean => this.isCopying && !this.isEnded && progress.isAllSettled;
    while (mayHaveEnded() && !signal.aborted) await once(this.events, "change", { signal }).catch(() => {});
  }

  /** Most programs do not await it, and for them a failure is a warning: the changes come again. */
  private acknowledge(ticket: Ticket): Promise<void> {
    const write = this.progress.acknowledge(ticket);
    if (write !== this.lastWrite)
      write.catch(({ message }) => this.log.warn(`An acknowledgement was not stored. ${message}`));
    this.lastWrite = write;
    return write;
  }
}
