import { type Column, type Condition, displayName, type Table, type TableName } from "@rowtide/core";
import { findColumn, isOrderedText } from "../rows/columns.ts";
import { invalidFilter, readCondition, type Test } from "./syntax.ts";
import { comparableOf } from "./values.ts";

/** Reads a filter. Its columns come back under their exact names, and its values as canonical text. */
export function parseCondition(text: string, table: Table): Condition {
  return readCondition(text, (test, { start }) => {
    const name = findColumn(table, test.column);
    return typedTest(test, table.columns.find((column) => column.name === name)!, table, start);
  });
}

/** The same test of this column, if its type allows it. */
export function typedTest(test: Test, column: Column, table: TableName, position?: number): Test {
  if (test.kind === "is-null") return { ...test, column: column.name };
  const refuse = (problem: string): never => {
    const place = position === undefined ? "" : `, at position ${position + 1} of the filter,`;
    throw invalidFilter(`${column.name} (${column.sourceType}) of ${displayName(table)}${place} ${problem}.`);
  };
  const comparable = comparableOf(column) ?? refuse("can only be tested with IS NULL and IS NOT NULL");
  const read = (typed: string): string =>
    comparable.read(typed) ?? refuse(`takes ${comparable.takes}, and '${typed.slice(0, 40)}' is none`);
  if (test.kind === "in") return { ...test, column: column.name, values: test.values.map(read) };
  const isText = column.type.kind === "text";
  if (test.operator === "LIKE" && !isText) refuse("is not text, which LIKE needs");
  const orders = !["=", "<>", "LIKE"].includes(test.operator);
  if (orders && isText && !isOrderedText(column)) refuse("has no order that a filter knows. Use = or IN");
  return { ...test, column: column.name, value: read(test.value) };
}

/** The same condition with each test of a column replaced. */
export function mapTests(condition: Condition, replace: (test: Test) => Condition): Condition {
  if ("column" in condition) return replace(condition);
  if (condition.kind === "not") return { kind: "not", condition: mapTests(condition.condition, replace) };
  return { kind: condition.kind, conditions: condition.conditions.map((part) => mapTests(part, replace)) };
}

export function testedColumns(condition: Condition | undefined): string[] {
  if (!condition) return [];
  if ("column" in condition) return [condition.column];
  const parts = condition.kind === "not" ? [condition.condition] : condition.conditions;
  return [...new Set(parts.flatMap(testedColumns))];
}
