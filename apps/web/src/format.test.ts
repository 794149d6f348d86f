import { expect, test } from "vitest";
import { formatBinaryBytes, formatBytes, formatDuration, formatRelative } from "./format.ts";

test("sizes keep three digits, also where rounding reaches the next unit", () => {
  expect([0, 999, 1234, 999_999, 5e15].map(formatBytes)).toEqual(["0 B", "999 B", "1.23 kB", "1 MB", "5,000 TB"]);
  expect([0, 1023, 1536, 10 * 2 ** 30].map(formatBinaryBytes)).toEqual(["0 B", "1,023 B", "1.5 KiB", "10 GiB"]);
});

test("durations and times are given in their largest unit", () => {
  expect(["PT0S", "PT0.42S", "PT1M30S", "PT36H0S"].map(formatDuration)).toEqual(["0s", "0.4s", "1.5m", "1.5d"]);
  expect([-59, -119, 7200].map((seconds) => formatRelative(seconds))).toEqual([
    "59 seconds ago",
    "1 minute ago",
    "in 2 hours",
  ]);
});
