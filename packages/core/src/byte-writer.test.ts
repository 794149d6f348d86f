import fc from "fast-check";
import { expect, test } from "vitest";
import { ByteWriter, Escapes } from "./byte-writer.ts";

const RUNS = { seed: 1, numRuns: 2000 };
const text = fc.string({ unit: fc.constantFrom(...'ab \0\x01\x1f\n!"#[\\]\x7f\u0080\u00a2\u00dc😀'), size: "medium" });

test("escaping four bytes at a time equals replacing one at a time, wherever the range lies", () => {
  const replacements = { "\n": "\\n", "\0": "", '"': '""', "\\": "\\u005c" };
  fc.assert(
    fc.property(text, text, text, (before, value, after) => {
      const start = Buffer.byteLength(before);
      const out = new ByteWriter(1);
      out.text(">");
      out.escaped(
        ByteWriter.of(before + value + after),
        start,
        start + Buffer.byteLength(value),
        new Escapes(replacements),
      );
      expect(out.view().toString()).toBe(
        `>${[...value].map((character) => replacements[character] ?? character).join("")}`,
      );
    }),
    RUNS,
  );
});

test("ranges and integers are appended exactly", () => {
  fc.assert(
    fc.property(text, fc.nat(9), fc.maxSafeInteger(), (piece, times, number) => {
      const out = new ByteWriter(1);
      out.range(ByteWriter.of(`.${piece.repeat(times)}`), 1);
      out.integer(number);
      expect(out.view().toString()).toBe(piece.repeat(times) + number);
    }),
    RUNS,
  );
});
