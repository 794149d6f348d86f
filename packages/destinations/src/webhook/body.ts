import { createHash } from "node:crypto";
import { ByteWriter } from "@rowtide/core";
import { type Messages, Part } from "../events/messages.ts";
import { NULL } from "../events/row-writer.ts";

const ID = ByteWriter.of('{"id":"');
const CURSOR = ByteWriter.of('","cursor":');
const VALUE = ByteWriter.of(',"value":');
const END = ByteWriter.of("]}");

export interface Body {
  /** The same for the same events, and for no others. */
  readonly id: string;
  readonly bytes: Buffer;
  readonly count: number;
}

/** A request's body: as many messages from `first` on as fit the limit, and at least one. */
export function bodyOf(messages: Messages, first: number, limit: number): Body {
  const out = new ByteWriter(Math.min(limit, messages.data.length * 2) + 1024);
  const ids = new ByteWriter();
  const labels = new Map<string, ByteWriter>();
  const writePart = (to: ByteWriter, index: number, part: Part): void => {
    const start = messages.start(index, part);
    if (start < 0) to.range(NULL);
    else to.range(messages.data, start, messages.end(index, part));
  };
  out.text(`{"type":"rowtide.changes","timestamp":"${new Date(messages.time).toISOString()}","data":[`);
  let index = first;
  for (; index < messages.count; index++) {
    const fitted = out.length;
    const [topic, cursor, headers] = [messages.topics[index]!, messages.cursors[index]!, messages.headers[index]];
    if (!labels.has(topic)) labels.set(topic, ByteWriter.of(`","topic":${JSON.stringify(topic)},"key":`));
    if (index > first) out.byte(0x2c);
    out.range(ID);
    writePart(out, index, Part.Id);
    out.range(CURSOR);
    if (cursor === null) out.range(NULL);
    else out.integer(cursor);
    out.text(`,"op":"${messages.ops[index]}`);
    out.range(labels.get(topic)!);
    writePart(out, index, Part.Key);
    out.range(VALUE);
    writePart(out, index, Part.Value);
    out.text(`,"headers":${headers ? JSON.stringify(headers) : "{}"}}`);
    if (index > first && out.length + END.length > limit) {
      out.length = fitted;
      break;
    }
    writePart(ids, index, Part.Id);
    ids.byte(0x20);
  }
  out.range(END);
  const id = `msg_${createHash("sha256").update(ids.view()).digest("hex").slice(0, 32)}`;
  return { id, bytes: out.view(), count: index - first };
}
