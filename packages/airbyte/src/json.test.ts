import fc from "fast-check";
import { expect, test } from "vitest";
import { quoteNonFinite, RawJson } from "./json.ts";

function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

test("takes exactly the texts that JSON.parse takes", () => {
  const damaged = fc
    .tuple(fc.json({ stringUnit: "binary" }), fc.nat(), fc.constantFrom("", ...'"\\,:{}[]0-.eu\t'), fc.nat(1))
    .map(([json, at, added, cut]) => json.slice(0, at % json.length) + added + json.slice((at % json.length) + cut));
  fc.assert(
    fc.property(damaged, (text) => {
      const { line, end } = RawJson.of(text);
      expect(end > 0 && /^[ \t]*\n$/.test(line.toString("utf8", end))).toBe(isJson(text));
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test("finds a value's own text, and quotes NaN only outside strings", () => {
  expect(RawJson.of('{"a": [0, {"\\u0062" : 1.10 }]}').at("a", "1", "b").text).toBe("1.10");
  expect(quoteNonFinite('["\\"NaN\\\\",NaN,-Infinity]')).toBe('["\\"NaN\\\\","NaN","-Infinity"]');
});
