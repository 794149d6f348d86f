import { ByteWriter } from "@rowtide/core";
import { At, sealBatch, writeVarint } from "@rowtide/kafka/client";
import { type Messages, Part } from "../events/messages.ts";
import type { KafkaSettings } from "./settings.ts";

/** The most that a record's length, offset and other small fields can take, with the names of its two usual headers. */
const RECORD_OVERHEAD = 72;
const ID_HEADER = lengthAndText("rowtide.id");
const CURSOR_HEADER = lengthAndText("rowtide.cursor");

function lengthAndText(text: string, out = new ByteWriter(32)): ByteWriter {
  writeVarint(out, Buffer.byteLength(text));
  out.text(text);
  return out;
}

function writePart(out: ByteWriter, messages: Messages, index: number, part: Part): void {
  const start = messages.start(index, part);
  const end = messages.end(index, part);
  writeVarint(out, start < 0 ? -1 : end - start);
  if (start >= 0) out.range(messages.data, start, end);
}

function varintBytes(value: number): number {
  return ((38 - Math.clz32(value * 2)) / 7) | 0 || 1;
}

/** What `writePart` writes. A null part has no length, and its -1 takes a byte as 0 does. */
function partBytes(messages: Messages, index: number, part: Part): number {
  const length = messages.end(index, part) - messages.start(index, part);
  return varintBytes(length) + length;
}

function writeHeaders(out: ByteWriter, messages: Messages, index: number): void {
  const own = messages.headers[index];
  const cursor = messages.cursors[index]!;
  // An outbox's message is the application's own, and has its own id.
  const isChange = !messages.origins[index]!.outbox;
  const texts = own ? Object.entries(own) : undefined;
  writeVarint(out, (texts?.length ?? 0) + (isChange ? (cursor === null ? 1 : 2) : 0));
  if (texts) for (const text of texts.flat()) lengthAndText(text, out);
  if (!isChange) return;
  out.range(ID_HEADER);
  writePart(out, messages, index, Part.Id);
  if (cursor === null) return;
  out.range(CURSOR_HEADER);
  const lengthAt = out.length;
  out.byte(0);
  out.integer(cursor);
  out.buffer[lengthAt] = (out.length - lengthAt - 1) * 2;
}

/** About how large a message's record is, and never less, but for headers of its own. */
export function recordBytes(messages: Messages, index: number): number {
  const sizeOf = (part: Part): number => messages.end(index, part) - messages.start(index, part);
  return RECORD_OVERHEAD + sizeOf(Part.Id) + sizeOf(Part.Key) + sizeOf(Part.Value);
}

/** Kafka's record batch of these messages. The client's own encoder takes a dozen objects for each. */
export function recordBatch(
  messages: Messages,
  indexes: readonly number[],
  bytes: number,
  compression: KafkaSettings["compression_type"],
): ByteWriter {
  const out = new ByteWriter(At.Records + bytes);
  const headers = new ByteWriter();
  out.length = At.Records;
  for (let offset = 0; offset < indexes.length; offset++) {
    const index = indexes[offset]!;
    headers.length = 0;
    writeHeaders(headers, messages, index);
    const parts = partBytes(messages, index, Part.Key) + partBytes(messages, index, Part.Value);
    writeVarint(out, 2 + varintBytes(offset) + parts + headers.length);
    // No attributes, and the batch's own time.
    out.byte(0);
    out.byte(0);
    writeVarint(out, offset);
    writePart(out, messages, index, Part.Key);
    writePart(out, messages, index, Part.Value);
    out.range(headers);
  }
  sealBatch(out, indexes.length, messages.time, compression);
  return out;
}
