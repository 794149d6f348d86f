import { expect, test } from "vitest";
import { areaPath, linePath, roundedTop } from "./chart-paths.ts";

test.each([
  [[null, 0], 1],
  [[1000], 1000],
  [[3, 1001], 2000],
  [[5.5], 10],
])("the scale for %j ends at %d", (values, top) => {
  expect(roundedTop(values, 1)).toBe(top);
});

test("a time of which nothing is known is a gap", () => {
  expect(linePath([0, 5, null, 10], 10)).toBe("M0,100L1,50h0M3,0h0");
  expect(areaPath([null, null], 10)).toBe("");
});
