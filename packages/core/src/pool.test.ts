import { beforeEach, expect, test } from "vitest";
import { ByteWriter } from "./byte-writer.ts";
import { forgetSpare } from "./pool.ts";

const SIZE = 100_000;
const memoryOf = (writer) => writer.buffer.buffer;

beforeEach(forgetSpare);

test("memory is used again only once all who hold it have let go", () => {
  const first = new ByteWriter(SIZE);
  const memory = memoryOf(first);
  first.retain();
  first.release();
  expect(memoryOf(new ByteWriter(SIZE))).not.toBe(memory);
  first.release();
  expect(memoryOf(new ByteWriter(SIZE))).toBe(memory);
});

test("one release too many does not lend the next holder's memory to a third", () => {
  const first = new ByteWriter(SIZE);
  first.release();
  const second = new ByteWriter(SIZE);
  first.release();
  expect(memoryOf(new ByteWriter(SIZE))).not.toBe(memoryOf(second));
});

test("bytes that were let go of cannot be read", () => {
  const released = new ByteWriter(SIZE);
  released.text("secret");
  released.release();
  expect(() => new ByteWriter().range(released, 0, 6)).toThrow(RangeError);
});

test("a lease is zeroed, whatever the memory held", () => {
  const used = new ByteWriter(SIZE);
  const memory = memoryOf(used);
  used.buffer.fill(1);
  used.release();
  expect(new ByteWriter().lease(SIZE)).toBe(memory);
  expect(new Uint8Array(memory, 0, SIZE).some(Boolean)).toBe(false);
});
