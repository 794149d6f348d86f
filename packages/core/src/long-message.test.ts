import fc from "fast-check";
import { expect, test } from "vitest";
import { divertLongFrames, isCut, LongMessage, MAX_ROW_BYTES } from "./long-message.ts";

test("frames keep their bytes and their order, wherever the socket cuts them", () => {
  const payloads = fc.array(fc.uint8Array({ maxLength: 12 }));
  const property = fc.property(payloads, fc.infiniteStream(fc.integer({ min: 1, max: 30 })), (payloads, cuts) => {
    const frames = payloads.map((payload) => Buffer.from([0, payload.length, ...payload]));
    const isLong = (size: number): boolean => size % 3 === 0;
    const seen: string[] = [];
    const receive = divertLongFrames({
      headerSize: 2,
      payloadSize: (bytes, header) => bytes[header + 1]!,
      divert: (_bytes, _header, size) => (isLong(size) ? new LongMessage(size) : null),
      diverted: ({ bytes }) => seen.push(`<${bytes.toString("hex")}>`),
      pass: (bytes) => seen.push(bytes.toString("hex")),
    });
    for (let rest = Buffer.concat(frames); rest.length > 0; ) {
      const cut = cuts.next().value;
      receive(rest.subarray(0, cut));
      rest = rest.subarray(cut);
    }
    const expected = frames.map((frame) =>
      isLong(frame[1]!) ? `<${frame.toString("hex", 2)}>` : frame.toString("hex"),
    );
    expect(seen.join("")).toBe(expected.join(""));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("of a message past the limit only the start is kept", () => {
  const piece = Buffer.alloc(2 ** 21, 7);
  const [fitting, overlong] = [new LongMessage(piece.length), new LongMessage(MAX_ROW_BYTES + 1)];
  for (const message of [fitting, overlong]) message.add(piece);
  expect([fitting, overlong].map(({ bytes }) => [isCut(bytes), bytes.length])).toEqual([
    [false, 2 ** 21],
    [true, 2 ** 20],
  ]);
});
