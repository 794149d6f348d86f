import { crc32 } from "node:zlib";
import { expect, test } from "vitest";
import { EventReader } from "./dump.ts";
import { EventType } from "./events.ts";

const FILE = "binlog.000001";
const GIB = 2 ** 30;

function packet(type: number, endsAt: number, body = Buffer.alloc(8)) {
  const event = Buffer.concat([Buffer.alloc(19), body, Buffer.alloc(4)]);
  event[4] = type;
  event.writeUInt32LE(event.length, 9);
  event.writeUInt32LE(endsAt % 2 ** 32, 13);
  event.writeUInt32LE(crc32(event.subarray(0, -4)), event.length - 4);
  return Buffer.concat([Buffer.of(0), event]);
}

/** A real binlog past 4 GiB takes minutes to write, so these are made-up events. */
function offsetsOf(from: number, packets: Buffer[]) {
  const reader = new EventReader({ file: FILE, offset: from });
  const rotate = packet(EventType.Rotate, 0, Buffer.concat([Buffer.of(4, 0, 0, 0, 0, 0, 0, 0), Buffer.from(FILE)]));
  const description = packet(EventType.FormatDescription, 120, Buffer.of(1));
  for (const bytes of [rotate, description, ...packets]) reader.accept(bytes, 0, bytes.length);
  return reader.take().flatMap((event) => (event.type === EventType.Xid ? [event.offset] : []));
}

test("offsets go on rising past 4 GiB, and a read can start there", () => {
  const ends = [1, 2, 3, 4, 5, 6].map((count) => count * GIB + 5);
  const packets = ends.map((end) => packet(EventType.Xid, end));
  expect(offsetsOf(4, packets)).toEqual(ends);
  expect(offsetsOf(ends[4]!, packets)).toEqual([ends[5]]);
});

test("an event that states no offset moves it by its size", () => {
  expect(offsetsOf(4, [packet(EventType.Xid, 0), packet(EventType.Xid, 182)])).toEqual([151, 182]);
});

test("a damaged event is refused", () => {
  const damaged = packet(EventType.Xid, 151);
  damaged[22]! ^= 1;
  expect(() => offsetsOf(4, [damaged])).toThrow(expect.objectContaining({ code: "MYSQL_BINLOG_DAMAGED" }));
});
