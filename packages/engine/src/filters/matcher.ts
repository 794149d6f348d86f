import { type Batch, type Column, type Condition, NULL_CELL, placesOf } from "@rowtide/core";
import type { Test } from "./syntax.ts";
import { comparableOf } from "./values.ts";

/** SQL's three truths, in the order in which AND takes the least and OR the greatest. */
const [FALSE, UNKNOWN, TRUE] = [0, 1, 2];

type Judge = (batch: Batch, row: number) => number;
export type Matcher = (batch: Batch, row: number) => boolean;

const HOLDS: Readonly<Record<string, (order: number) => boolean>> = {
  "=": (order) => order === 0,
  "<>": (order) => order !== 0,
  "<": (order) => order < 0,
  "<=": (order) => order <= 0,
  ">": (order) => order > 0,
  ">=": (order) => order >= 0,
};

/** Tests rows that have these columns, by a condition whose values are canonical. */
export function matcherOf(condition: Condition, columns: readonly Column[]): Matcher {
  const judge = judgeOf(condition, columns);
  return (batch, row) => judge(batch, row) === TRUE;
}

function judgeOf(condition: Condition, columns: readonly Column[]): Judge {
  if ("column" in condition) {
    const place = placesOf([condition.column], columns)[0]!;
    // The column was added after these rows were logged.
    if (place < 0) return () => (condition.kind === "is-null" ? TRUE : UNKNOWN);
    if (condition.kind === "is-null") return (batch, row) => (batch.start(row, place) === NULL_CELL ? TRUE : FALSE);
    const holds = textTest(condition, columns[place]!);
    return (batch, row) => (batch.start(row, place) < 0 ? UNKNOWN : holds(batch.text(row, place)!) ? TRUE : FALSE);
  }
  if (condition.kind === "not") {
    const judge = judgeOf(condition.condition, columns);
    return (batch, row) => TRUE - judge(batch, row);
  }
  const judges = condition.conditions.map((part) => judgeOf(part, columns));
  const [neutral, combine] = condition.kind === "and" ? [TRUE, Math.min] : [FALSE, Math.max];
  return (batch, row) => {
    let truth = neutral;
    for (let at = 0; at < judges.length && truth !== TRUE - neutral; at++)
      truth = combine(truth, judges[at]!(batch, row));
    return truth;
  };
}

function textTest(test: Exclude<Test, { kind: "is-null" }>, column: Column): (cell: string) => boolean {
  const { compare, read } = comparableOf(column)!;
  if (test.kind === "in") return (cell) => test.values.some((value) => compare(cell, value) === 0);
  if (test.operator === "LIKE") {
    const isLike = likeTest(test.value);
    return (cell) => isLike(read(cell)!);
  }
  const holds = HOLDS[test.operator]!;
  return (cell) => holds(compare(cell, test.value));
}

/** Finds the parts between the percent signs one after another, so that no pattern can make it backtrack. */
function likeTest(pattern: string): (text: string) => boolean {
  const parts = [""];
  for (const [piece] of pattern.matchAll(/\\.|./gsu)) {
    if (piece === "%") parts.push("");
    else parts[parts.length - 1] += piece === "_" ? "." : `\\u{${[...piece].at(-1)!.codePointAt(0)!.toString(16)}}`;
  }
  const finders = parts.map((part, at) => new RegExp(at === parts.length - 1 ? `${part}$` : part, at ? "gsu" : "ysu"));
  return (text) => {
    let from = 0;
    for (const finder of finders) {
      finder.lastIndex = from;
      if (!finder.test(text)) return false;
      from = finder.lastIndex;
    }
    return true;
  };
}
