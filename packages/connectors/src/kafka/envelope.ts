import { isUtf8 } from "node:buffer";
import { hasAt, isDigit } from "@rowtide/core";
import type { Records } from "@rowtide/kafka/client";
import { BadMessage } from "./errors.ts";
import { Char, isNull, JsonObject, Names, notJson, parsed, skipSpace } from "./json.ts";
import type { ConnectSchema } from "./types.ts";

/** How a schema registry's serializers start a message. */
const REGISTRY_MAGIC = 0;
const [SCHEMA, PAYLOAD] = [Buffer.from('"schema"'), Buffer.from('"payload"')];
const OPS = ["c", "r", "u", "d", "t"] as const;
const OP_BY_LETTER = new Map(OPS.map((op) => [op.charCodeAt(0), op]));
/** The members of a heartbeat, a transaction's mark, a schema change and a logical decoding message. */
const OTHER_TOPICS = /^ts_ms(,ts_[un]s)*$|(^|,)(event_count|ddl|tableChanges|message,op)(,|$)/;

export type EventKind = (typeof OPS)[number] | "tombstone";

/** A key or value as Kafka Connect's JsonConverter writes it, with or without `{schema, payload}` around it. */
class Converted {
  readonly payload: JsonObject;
  /** The same object for as long as it stays the same. Null without the wrapper. */
  schema: ConnectSchema | null = null;
  private readonly wrapper = new JsonObject();
  private readonly payloadSlot = this.wrapper.names.slotOf("payload");
  private schemaText = "";
  /** All that came before the last payload. It is most of a message, and need not be read again. */
  private opening: Buffer | null = null;

  constructor(payload: JsonObject) {
    this.payload = payload;
  }

  /** Returns false for null. */
  read(bytes: Buffer, from: number, end: number): boolean {
    const { opening, payload } = this;
    payload.clear();
    if (from < 0) return false;
    if (opening && end - from > opening.length && opening.compare(bytes, from, from + opening.length) === 0) {
      const start = from + opening.length;
      if (bytes[start] === Char.OpenObject && bytes[end - 1] === Char.CloseObject) {
        if (payload.read(bytes, start, end) === end - 1) return true;
      }
    }
    const start = skipSpace(bytes, from, end);
    if (isNull(bytes, start, end)) return false;
    const first = skipSpace(bytes, start + 1, end);
    const mayBeWrapped = hasAt(bytes, first, SCHEMA) || hasAt(bytes, first, PAYLOAD);
    if (mayBeWrapped && this.unwrap(bytes, start, end)) return this.wrapper.holds(this.payloadSlot);
    this.schema = this.opening = null;
    if (skipSpace(bytes, payload.read(bytes, start, end), end) !== end) throw notJson();
    return true;
  }

  private unwrap(bytes: Buffer, start: number, end: number): boolean {
    const { wrapper, payloadSlot, payload } = this;
    if (skipSpace(bytes, wrapper.read(bytes, start, end), end) !== end) throw notJson();
    const text = wrapper.text("schema") ?? "";
    if (wrapper.size !== 2 || !wrapper.has(payloadSlot) || !/^(\{|null$)/.test(text)) return false;
    payload.clear();
    if (!wrapper.holds(payloadSlot)) return true;
    if (text !== this.schemaText || !this.schema) this.schema = parsed(text);
    this.schemaText = text;
    this.opening =
      wrapper.members[1] === payloadSlot ? Buffer.from(bytes.subarray(start, wrapper.start(payloadSlot))) : null;
    payload.read(bytes, wrapper.start(payloadSlot), end);
    return true;
  }
}

function notAnEvent(): BadMessage {
  return new BadMessage("it is no Debezium change event");
}

/** One message of a table's topic after another. */
export class Envelope {
  /** Shared by the key and both images of the row. */
  readonly fields = new Names();
  private readonly event = new JsonObject();
  readonly before = this.event.child("before", this.fields);
  readonly after = this.event.child("after", this.fields);
  readonly key = new Converted(new JsonObject(this.fields));
  readonly value = new Converted(this.event);
  private readonly source = this.event.child("source");
  private readonly opSlot = this.event.names.slotOf("op");
  private readonly sentSlot = this.event.names.slotOf("ts_ms");
  private readonly millisecondsSlot = this.source.names.slotOf("ts_ms");
  private readonly microsecondsSlot = this.source.names.slotOf("ts_us");
  private recordTime = 0;

  read({ bytes, keyStart, keyEnd, valueStart, valueEnd, time }: Records): EventKind {
    const { event } = this;
    this.recordTime = Math.max(time, 0);
    this.event.clear();
    if (valueEnd - valueStart > 4 && valueStart >= 0 && bytes[valueStart] === REGISTRY_MAGIC)
      throw new BadMessage("it is in Avro, or in another format of a schema registry", "KAFKA_AVRO_UNSUPPORTED");
    if (valueStart >= 0 && !isUtf8(bytes.subarray(valueStart, valueEnd))) throw notJson();
    const hasValue = this.value.read(bytes, valueStart, valueEnd);
    this.readKey(bytes, keyStart, keyEnd);
    if (!hasValue) return "tombstone";
    const at = event.start(this.opSlot);
    const op = at >= 0 && event.end(this.opSlot) - at === 3 ? OP_BY_LETTER.get(bytes[at + 1]!) : undefined;
    if (!op || (op !== "d" && op !== "t" && this.after.size === 0)) throw notAnEvent();
    return op;
  }

  /** After `read` has refused a message: whether it is one of those that Debezium writes to topics of their own. */
  get isBookkeeping(): boolean {
    const { members, size, names } = this.event;
    const present = members.slice(0, size).map((slot) => names.texts[slot]!);
    return OTHER_TOPICS.test(present.sort().join());
  }

  /** When the database made the change, in microseconds since 1970. */
  get changedAt(): number {
    const { source } = this;
    return instantIn(source, this.microsecondsSlot, 1) ?? instantIn(source, this.millisecondsSlot, 1000) ?? this.sentAt;
  }

  /** When Debezium made the event, likewise. */
  get sentAt(): number {
    return instantIn(this.event, this.sentSlot, 1000) ?? this.recordTime * 1000;
  }

  /** The change's place in the log of PostgreSQL, MySQL or Oracle, whose connectors alone send truncates. */
  get logPlace(): string[] {
    const lastNumber = (name: string): string => /(\d+)\D*$/.exec(this.source.text(name)?.slice(-64) ?? "")?.[1] ?? "0";
    return ["lsn", "sequence", "file", "pos", "row", "scn"].map(lastNumber);
  }

  /** A key that is no JSON object names no columns, and so counts as none. */
  private readKey(bytes: Buffer, start: number, end: number): void {
    const { key } = this;
    key.payload.clear();
    if (start < 0 || bytes[skipSpace(bytes, start, end)] !== Char.OpenObject) return;
    if (!isUtf8(bytes.subarray(start, end))) throw notJson();
    key.read(bytes, start, end);
  }
}

function instantIn(object: JsonObject, slot: number, microsecondsEach: number): number | undefined {
  let count = 0;
  for (let at = object.start(slot); at >= 0 && isDigit(object.bytes[at]); at++)
    count = count * 10 + object.bytes[at]! - Char.Zero;
  return count > 0 && Number.isSafeInteger(count * microsecondsEach) ? count * microsecondsEach : undefined;
}
