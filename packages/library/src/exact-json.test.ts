import fc from "fast-check";
import { expect, test } from "vitest";
import { parseExactly } from "./exact-json.ts";

test.each([
  ["9007199254740991", 9007199254740991],
  ["-9007199254740993", "-9007199254740993"],
  ["1.50000000000000000000", 1.5],
  ["0.30000000000000004", 0.30000000000000004],
  ["0.30000000000000001", "0.30000000000000001"],
  ["1.7976931348623157e+308", Number.MAX_VALUE],
  ["1e400", "1e400"],
  ["1E-400", "1E-400"],
])("%s", (literal, value) => {
  expect(parseExactly(`{"a\\\\":${literal},"b":["\\"${literal}",${literal}]}`)).toEqual({
    "a\\": value,
    b: [`"${literal}`, value],
  });
});

test("what JavaScript can hold stays as JSON.parse gives it", () => {
  const fitting = fc.json().filter((text) => !/(?<![.\d])\d{16}/.test(text));
  fc.assert(
    fc.property(fitting, (text) => void expect(parseExactly(text)).toEqual(JSON.parse(text))),
    { seed: 1 },
  );
});
