import type { Node } from "@pgsql/types";
import type { InputLayout } from "../definition.ts";
import { unsupportedSql } from "../errors.ts";
import { withoutMark } from "./check.ts";
import { columnOf } from "./expressions.ts";
import { childrenOf, descendantsOf, indexOfByte, parseStatements, startOf, wordsOf } from "./tree.ts";

/**
 * A PostgreSQL source's own types are mirrored as text. The same SQL would then put an enum's labels in the alphabet's
 * order, and tell a citext's cases apart. Columns are known by their names alone here.
 */
export function refuseLostComparisons(written: string, layouts: readonly InputLayout[]): void {
  const fromPostgres = layouts.filter(({ columns }) => columns.some(({ postgresType }) => postgresType));
  const lost = fromPostgres.flatMap(({ columns }) => columns.filter((each) => !each.postgresType));
  const sql = withoutMark(written);
  for (const node of descendantsOf(parseStatements(sql))) {
    for (const operand of comparedIn(node)) {
      const column = lost.find(({ name }) => name === ("String" in operand ? operand.String.sval : columnOf(operand)));
      const ignoresCase = /\bcitext\b/.test(column?.sourceType ?? "");
      if (!column || !(ignoresCase || isOrdering(node))) continue;
      const { name, sourceType } = column;
      const remedy = ignoresCase ? `Use lower(${name})` : "Give each value its rank with CASE";
      throw unsupportedSql(
        `${name} is text in a view, and would not compare as ${sourceType} does at the source.`,
        `${remedy}, or write ${name}::text to compare it as text.`,
        indexOfByte(sql, Math.min(startOf("String" in operand ? node : operand), Buffer.byteLength(sql))),
      );
    }
  }
}

function isOrdering(node: Node): boolean {
  if ("FuncCall" in node) return /^(min|max)$/.test(wordsOf(node.FuncCall.funcname).at(-1)!);
  return "MinMaxExpr" in node || ("A_Expr" in node && /^[<>]=?$|BETWEEN/.test(wordsOf(node.A_Expr.name).at(-1)!));
}

function comparedIn(node: Node): Node[] {
  if ("JoinExpr" in node) return node.JoinExpr.usingClause ?? [];
  if ("FuncCall" in node) return node.FuncCall.agg_distinct || isOrdering(node) ? (node.FuncCall.args ?? []) : [];
  if ("A_Expr" in node) return childrenOf([node.A_Expr.lexpr, node.A_Expr.rexpr]);
  if ("MinMaxExpr" in node) return node.MinMaxExpr.args ?? [];
  if (!("SelectStmt" in node)) return [];
  const { groupClause = [], targetList = [], distinctClause } = node.SelectStmt;
  const values = targetList.flatMap((target) => ("ResTarget" in target ? target.ResTarget.val! : []));
  const numbered = (key: Node): Node => ("A_Const" in key && values[(key.A_Const.ival?.ival ?? 0) - 1]) || key;
  return distinctClause ? values : groupClause.map(numbered);
}
