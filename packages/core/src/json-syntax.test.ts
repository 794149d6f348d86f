import fc from "fast-check";
import { expect, test } from "vitest";
import { isJson } from "./json-syntax.ts";

const piece = fc.constantFrom(...'{}[],:" \n\\-+.01eEu\x01é', '"a"', '"a":', "true", "nul", "null", "\\u00e9", "\\n");
const mangled = fc
  .tuple(fc.json({ maxDepth: 3 }), fc.nat(40), fc.nat(1), fc.option(piece, { nil: "" }))
  .map(([text, at, removed, added]) => text.slice(0, at) + added + text.slice(at + removed));

test("bytes pass for JSON exactly when JSON.parse takes them, whatever follows them", () => {
  const parses = (text: string): boolean => {
    try {
      return JSON.parse(text) !== undefined;
    } catch {
      return false;
    }
  };
  const texts = fc.oneof(mangled, fc.string({ unit: piece, maxLength: 6 }));
  const property = fc.property(texts, piece, (text, next) => {
    expect(isJson(Buffer.from(`[${text}${next}`), 1, 1 + Buffer.byteLength(text))).toBe(parses(text));
  });
  fc.assert(property, { seed: 1, numRuns: 20_000 });
});
