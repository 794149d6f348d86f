import { expect, test } from "vitest";
import { secondsLeft, withReading } from "./time-left.ts";

const readEachSecond = (...counts) =>
  counts.reduce((readings, rows, second) => withReading(readings, { time: second * 1000, rows }), []);

test("the time left follows the copy's recent pace, not rows that it resumed with", () => {
  expect(secondsLeft(readEachSecond(5000, 5100, 5200), 6200)).toBe(10);
  const slowedDown = Array.from({ length: 40 }, (_, second) => 9000 + 10 * second);
  expect(secondsLeft(readEachSecond(0, ...slowedDown), 9990)).toBe(60);
});

test("no time is given at the start, in a stall, or past the estimate", () => {
  expect(secondsLeft(readEachSecond(100), 1000)).toBeUndefined();
  expect(secondsLeft(readEachSecond(0, ...Array(40).fill(100)), 1000)).toBeUndefined();
  expect(secondsLeft(readEachSecond(900, 1100), 1000)).toBeUndefined();
});

test("a copy that starts again is timed afresh", () => {
  expect(secondsLeft(readEachSecond(800, 900, 0, 50), 1000)).toBe(19);
});
