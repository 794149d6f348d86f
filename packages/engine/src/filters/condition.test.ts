import { Batch, Op } from "@rowtide/core";
import { expect, test } from "vitest";
import { parseCondition } from "./condition.ts";
import { matcherOf } from "./matcher.ts";

const column = (name, kind, sourceType = kind) => ({ name, type: { kind }, sourceType });
const columns = [column("Total", "decimal"), column("a b", "text"), column("at", "timestamptz"), column("doc", "json")];
const table = { namespace: "public", name: "t", columns: [...columns, column("mood", "text", "mood")] };

test("names come back exact and values canonical", () => {
  expect(parseCondition("\r\n total != +01.50e1 and `A B` in ('it''s') AND at>'2024-03-10T00:30+01'", table)).toEqual({
    kind: "and",
    conditions: [
      { kind: "compare", column: "Total", operator: "<>", value: "15" },
      { kind: "in", column: "a b", values: ["it's"] },
      { kind: "compare", column: "at", operator: ">", value: "2024-03-09 23:30:00+00" },
    ],
  });
});

test.each([
  ["total = 1; DROP TABLE t", "unexpected ; at position 10"],
  ["total = 1 -- more", "unexpected - at position 11"],
  ["pg_sleep(9) = 1", "needs a comparison at position 9"],
  ["total = NULL", "needs IS NULL"],
  ["(total = 1", "where it ends"],
  ["mood = 'sad", "quote that is not closed"],
  ["mood > 'sad'", "has no order"],
  ["total LIKE '1%'", "is not text"],
  ["at = '2024-02-30'", "takes a value such as"],
  ["doc = '1'", "only be tested with IS NULL"],
  ["(".repeat(9000), "nested at most"],
])("a filter is refused with its reason (%#)", (text, reason) => {
  expect(() => parseCondition(text, table)).toThrow(reason);
});

test("no LIKE pattern makes a match take for ever", () => {
  const batch = new Batch([columns[1]]);
  batch.startRow(Op.Read, { time: 0, log: [] });
  batch.addText("a".repeat(100_000));
  expect(matcherOf(parseCondition(`"a b" LIKE '${"%a".repeat(500)}%b'`, table), batch.columns)(batch, 0)).toBe(false);
});
