import { isDeepStrictEqual } from "node:util";
import type { FuncCall, Node } from "@pgsql/types";
import { quoteName } from "@rowtide/core";
import { deparseSync } from "pgsql-deparser";
import { unsupportedSql } from "../errors.ts";
import { childrenOf, descendantsOf, kindOf, parseStatements, rewrite, wordsOf } from "./tree.ts";

export function reference(column: string): Node {
  return { ColumnRef: { fields: [{ String: { sval: column } }] } };
}

/** The column, if the expression is nothing but one. */
export function columnOf(expression: Node): string | undefined {
  return "ColumnRef" in expression ? wordsOf(expression.ColumnRef.fields).at(-1) : undefined;
}

export function columnsIn(expression: Node): string[] {
  return [...descendantsOf([expression])].flatMap((node) => columnOf(node) ?? []);
}

export function conjunctsOf(condition: Node | undefined): Node[] {
  if (!condition) return [];
  const isConjunction = "BoolExpr" in condition && condition.BoolExpr.boolop === "AND_EXPR";
  return isConjunction ? childrenOf(condition).flatMap(conjunctsOf) : [condition];
}

export function equality(lexpr: Node, rexpr: Node): Node {
  return { A_Expr: { kind: "AEXPR_OP", name: [{ String: { sval: "=" } }], lexpr, rexpr } };
}

export function sidesOfEquality(condition: Node): [Node, Node] | undefined {
  if (!("A_Expr" in condition)) return undefined;
  const { kind, name, lexpr, rexpr } = condition.A_Expr;
  return kind === "AEXPR_OP" && wordsOf(name).join() === "=" ? [lexpr!, rexpr!] : undefined;
}

export function parseExpression(sql: string): Node {
  const [target] = childrenOf(parseStatements(`SELECT ${sql}`)[0]!.node);
  return rewrite(childrenOf(target!)[0]!);
}

export const NULL: Node = { A_Const: { isnull: true } };

/** Parts of an expression that are not expressions themselves, or that the grammar wants bare. */
const BARE = new Set(["String", "Integer", "List", "CaseWhen", "A_Indices", "A_Const", "ColumnRef"]);

/**
 * SQL for an expression, fit to be any operator's operand. Each node is printed alone, with its operands in
 * parentheses, and read back: a printer that mistakes a precedence must not change what a view means.
 */
export function print(expression: Node): string {
  const column = columnOf(expression);
  if (column) return column;
  if ("FuncCall" in expression) return printCall(expression.FuncCall);
  const operands: string[] = [];
  const shell = rewrite(expression, (node) => {
    const isOperand = node !== expression && (!BARE.has(kindOf(node)) || ("A_Const" in node && "sval" in node.A_Const));
    return isOperand ? { ParamRef: { number: operands.push(print(node)) } } : undefined;
  });
  const sql = deparseSync(shell, { pretty: false });
  if (!isDeepStrictEqual(parseExpression(sql), shell)) {
    throw unsupportedSql(`A view cannot hold the expression ${sql}.`, "Write it another way.");
  }
  return `(${operands.length > 0 ? sql.replace(/\$(\d+)/g, (_, number) => operands[number - 1]!) : sql})`;
}

/** Called by its quoted name, a function needs none of the special syntax of EXTRACT, TRIM or AT TIME ZONE. */
function printCall({ funcname, args = [], func_variadic }: FuncCall): string {
  const printed = args.map((node, place) => {
    if ("NamedArgExpr" in node) return `${quoteName(node.NamedArgExpr.name!)} => ${print(node.NamedArgExpr.arg!)}`;
    return `${func_variadic && place === args.length - 1 ? "VARIADIC " : ""}${print(node)}`;
  });
  return `${wordsOf(funcname).map(quoteName).join(".")}(${printed.join(", ")})`;
}

export function printAll(conditions: readonly Node[]): string {
  return conditions.map(print).join(" AND ") || "true";
}
