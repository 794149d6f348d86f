import { type Join, select } from "../plan/plan.ts";
import { printAll } from "../sql/expressions.ts";
import { asChanges, isChanged, type Relation } from "./program.ts";
import { net } from "./rows.ts";

/**
 * The changes of a join, from its sides as they are now and their changes, which both hold in variables. The left
 * side's changes meet the right side as it is. The right side's meet the left as it was: as it is, less its changes.
 */
export function changesOfJoin({ on, isLeft }: Join, left: Relation, right: Relation): string {
  const [condition, columns] = [printAll(on), [...left.columns, ...right.columns]];
  const fromLeft = `SELECT ${["l.w", ...columns].join(", ")} FROM (${left.changes}) l
    ${isLeft ? "LEFT " : ""}JOIN (${right.rows}) r ON ${condition} WHERE ${isChanged(left)}`;
  const meet = (rows: string, weight: string, guards: readonly Relation[]): string =>
    `SELECT ${[`${weight} AS w`, "r.w AS right_w", "r.ordinality", ...columns].join(", ")} FROM (${rows}) l
      JOIN unnest(${right.variable}) WITH ORDINALITY r ON ${condition} WHERE ${guards.map(isChanged).join(" AND ")}`;
  const pairs = `WITH pairs AS (${meet(asChanges(left.rows), "l.w", [right])}
    UNION ALL ${meet(left.changes, "-l.w", [left, right])})`;
  const matched = `${pairs} ${fromLeft} UNION ALL SELECT ${["w * right_w", ...columns].join(", ")} FROM pairs`;
  return isLeft ? `${matched} UNION ALL ${changesOfUnmatched(left, right, condition)}` : matched;
}

/** For the left side's rows as they were: those that have lost their last match, or have got their first. */
function changesOfUnmatched(left: Relation, right: Relation, condition: string): string {
  // How often each row was there, once for each change that it matches. Then how many matches it has gained.
  const copies = net("TABLE pairs", ["ordinality", "right_w", ...left.columns]);
  const gains = net(select(["right_w AS w", "w AS copies", ...left.columns], copies), ["copies", ...left.columns]);
  const gained = "greatest(s.w, 0)";
  const matches = `SELECT count(*) FROM (SELECT FROM (${right.rows}) r WHERE ${condition} LIMIT ${gained} + 1) m`;
  const values = ["CASE WHEN w < 0 THEN copies ELSE -copies END", ...left.columns, ...right.columns.map(() => "NULL")];
  // OFFSET keeps the planner from counting the matches of rows that `net` is about to drop.
  return `${select(values, `${gains} OFFSET 0`)} WHERE (${matches}) = ${gained}`;
}
