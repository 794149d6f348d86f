import { expect, test } from "vitest";
import { linesOf } from "./lines.ts";

const resultOf = (...findings) => ({
  findings: findings.map(([status, code, sql]) => ({ status, code, message: sql, sql })),
});

test("many findings of one kind share a line, whose SQL mends them all", () => {
  const lines = linesOf(resultOf(["passed", "IN"], ...[..."abcd"].map((sql) => ["warning", "NO_KEY", sql])));
  expect(lines).toMatchObject([{ code: "NO_KEY", sql: "a\nb\nc\nd", alike: ["b", "c", "d"] }, { code: "IN" }]);
});

test("a line is newly met only after a check that got as far as the requirements", () => {
  const now = resultOf(["passed", "IN"], ["passed", "ROLE"]);
  const newlyMet = (previous) => linesOf(now, previous).flatMap(({ code, isNewlyMet }) => (isNewlyMet ? code : []));
  expect(newlyMet(resultOf(["passed", "IN"], ["failed", "ROLE"]))).toEqual(["ROLE"]);
  expect(newlyMet(resultOf(["failed", "PASSWORD"]))).toEqual([]);
  expect(newlyMet(undefined)).toEqual([]);
});
