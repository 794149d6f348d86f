import {
  type Batch,
  blame,
  type CheckpointChanges,
  type CheckpointEntries,
  type Commit,
  type HeldCheckpoint,
  type Json,
  Op,
  type Owner,
  reach,
  type Target,
  type TargetName,
  Turns,
  type Writer,
} from "@rowtide/core";
import { ChangeEncoder } from "./change-encoder.ts";
import type { Encoding, StreamEncoder } from "./encoding.ts";
import { LogOrder, PendingBatch } from "./log-order.ts";
import { Messages } from "./messages.ts";
import { Numbering } from "./numbering.ts";
import { OutboxEncoder } from "./outbox.ts";
import type { MessageSink } from "./sink.ts";

/** Messages are made and sent about this much at a time, since they can be many times larger than their rows. */
const SEND_BYTES = 1024 * 1024;
/** The writer's own entry in the checkpoint: the targets whose copy has begun. */
const COPYING = "copying";

function idOf({ namespace, name, shard }: TargetName): string {
  return JSON.stringify([namespace, name, shard?.value]);
}

/**
 * Sends rows as messages, at least once: nothing is staged or taken back, and the checkpoint is stored only after all
 * before it is delivered. The next messages are made while the last are under way.
 */
export class EventWriter implements Writer {
  readonly checkpoint: CheckpointEntries;
  readonly writesWhileCommitting = true;
  readonly takesSmallBatches = true;
  private readonly encoding: Encoding;
  private readonly held: HeldCheckpoint;
  private readonly sink: MessageSink;
  private readonly closing: AbortController;
  private readonly numbering = new Numbering();
  private readonly order = new LogOrder();
  private readonly encoders = new WeakMap<Target, StreamEncoder>();
  private readonly copying: Set<string>;
  private copyingChanged = false;
  private messages: Messages | undefined;
  private readonly turns = new Turns();
  private sending: Promise<void> = Promise.resolve();

  constructor(encoding: Encoding, held: HeldCheckpoint, sink: MessageSink, closing: AbortController) {
    this.encoding = encoding;
    this.held = held;
    this.sink = sink;
    this.closing = closing;
    this.checkpoint = new Map([...held.entries].filter(([name]) => name !== COPYING));
    this.copying = new Set(held.entries.get(COPYING) as readonly string[] | undefined);
  }

  /** Topics are shared by nature, and nothing in them is overwritten. */
  owner(): Owner {
    return "this connection";
  }

  async stage(target: Target): Promise<void> {
    this.encoderOf(target);
    this.copying.add(idOf(target));
    this.copyingChanged = true;
  }

  hasStaged(target: TargetName): boolean {
    return this.copying.has(idOf(target));
  }

  async discardStaged(target: TargetName): Promise<void> {
    if (this.copying.delete(idOf(target))) this.copyingChanged = true;
  }

  writeStaged(target: Target, batch: Batch): Promise<void> {
    return this.append(target, batch);
  }

  publish(target: Target): Promise<void> {
    this.encoderOf(target);
    return this.discardStaged(target);
  }

  /** Each message names its own fields. */
  async alter(): Promise<void> {}

  /** What was sent cannot be taken back. */
  async empty(): Promise<void> {}

  async append(target: Target, batch: Batch): Promise<void> {
    if (batch.rowCount === 0) return;
    const encoder = this.encoderOf(target);
    encoder.prepare(batch);
    const pending = new PendingBatch(encoder, batch);
    await this.turns.take(async () => {
      if (batch.ops[0] !== Op.Read && pending.cursor !== null) return this.encodeChanges(this.order.add(pending));
      await this.encodeChanges(Number.POSITIVE_INFINITY);
      for (; !pending.isDone; pending.advance()) if (this.encode(pending)) await this.send();
    });
  }

  async truncated(target: Target, commit: Commit, cursor: number): Promise<boolean> {
    const encoder = this.encoderOf(target);
    await this.turns.take(async () => {
      await this.encodeChanges(Number.POSITIVE_INFINITY);
      this.messages ??= new Messages();
      encoder.truncate(this.messages, commit, cursor);
    });
    return encoder.takesTruncates;
  }

  mergeStaged(): Promise<void> {
    return this.merge();
  }

  merge(): Promise<void> {
    throw new Error("Messages cannot hold a mirror");
  }

  /** It is asked between transactions, so what waits is complete, and need not wait for a commit that is put off. */
  isDue(): boolean {
    if (this.sink.isDue?.() ?? true) return true;
    void this.turns.take(() => this.sendAll());
    return false;
  }

  async commit({ entries }: CheckpointChanges): Promise<void> {
    const own: [string, Json][] = this.copyingChanged ? [[COPYING, [...this.copying]]] : [];
    this.copyingChanged = false;
    // In an array, so that later messages do not wait for the acknowledgement.
    const [acknowledged] = await this.turns.take(async () => {
      await this.sendAll();
      await this.sending;
      return [this.sink.acknowledged?.()];
    });
    await acknowledged;
    reach("inside-commit");
    await this.held.save(new Map([...entries, ...own]));
    reach("commit-durable");
  }

  async close(): Promise<void> {
    this.closing.abort();
    try {
      await this.sink.close();
      await Promise.allSettled([this.turns.done, this.sending]);
    } finally {
      await this.held.close();
    }
  }

  private encoderOf(target: Target): StreamEncoder {
    let encoder = this.encoders.get(target);
    if (encoder) return encoder;
    try {
      const Encoder = target.origin!.outbox ? OutboxEncoder : ChangeEncoder;
      encoder = new Encoder(target, this.encoding, this.numbering);
      if (encoder.topic !== null) this.sink.checkTopic?.(encoder.topic);
    } catch (error) {
      throw blame(error, "destination", [target]);
    }
    this.encoders.set(target, encoder);
    return encoder;
  }

  /** Returns whether there is enough to send. */
  private encode({ encoder, batch, row, cursor }: PendingBatch): boolean {
    this.messages ??= new Messages(Math.min(batch.size * 4, SEND_BYTES * 1.1) | 0);
    encoder.encode(this.messages, batch, row, cursor);
    return this.messages.data.length >= SEND_BYTES;
  }

  private async encodeChanges(through: number): Promise<void> {
    for (let pending = this.order.next(through); pending; pending = this.order.next(through)) {
      const isFull = this.encode(pending);
      this.order.advance();
      if (isFull) await this.send();
    }
  }

  private async sendAll(): Promise<void> {
    await this.encodeChanges(Number.POSITIVE_INFINITY);
    await this.send();
  }

  /** Returns once the messages before these are delivered. */
  private async send(): Promise<void> {
    const { messages } = this;
    this.messages = undefined;
    if (!messages?.count) return;
    await this.sending;
    this.sending = this.deliver(messages);
    this.sending.catch(() => {});
  }

  private async deliver(messages: Messages): Promise<void> {
    // An attempt that was taken over would put old values after its successor's new ones.
    await this.held.save(new Map());
    this.closing.signal.throwIfAborted();
    await this.sink.send(messages);
    messages.data.release();
  }
}
