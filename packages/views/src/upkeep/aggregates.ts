import { CATALOG } from "../names.ts";
import type { Aggregate } from "../plan/plan.ts";

/** What a group's row can keep current at a cost that does not depend on the group's size. Each gives its column. */
export interface Measures {
  /** The sum of an expression that has the weight `w` as a factor. It may be null where that is of no values. */
  total(weighted: string): string;
  /** The lowest or highest of an expression's values. */
  extreme(value: string, order: "ASC" | "DESC"): string;
}

/** The expression for an aggregate over a group's row. `type` is that of its argument. */
export function aggregateOver(measures: Measures, { call, argument }: Aggregate, type: string): string {
  if (argument === null) return "n";
  if (call !== "count" && call !== "sum" && call !== "avg") {
    return measures.extreme(argument, call === "max" || call === "bool_or" ? "DESC" : "ASC");
  }
  const count = `coalesce(${measures.total(`w * num_nonnulls(${argument})`)}, 0)`;
  if (call === "count") return count;
  const sum = sumOf(measures, argument, type);
  const narrow = { smallint: "bigint", integer: "bigint", real: "real" }[type];
  const value = call === "avg" ? `${sum} / ${count}` : narrow ? `${sum}::${narrow}` : sum;
  return `CASE WHEN ${count} > 0 THEN ${value} END`;
}

function sumOf(measures: Measures, value: string, type: string): string {
  if (/^(smallint|integer|bigint)$/.test(type)) return measures.total(`w * ${value}::numeric`);
  const isFloat = type === "real" || type === "double precision";
  if (!isFloat && !type.startsWith("numeric")) return measures.total(`${value} * w`);

  // What NaN or an infinity adds to a sum cannot be taken out again, so they are counted.
  const [nan, high, low] = ["NaN", "Infinity", "-Infinity"].map(
    (special) => `${measures.total(`CASE WHEN ${value} = '${special}' THEN w ELSE 0 END`)} > 0`,
  );
  // Floats are added exactly, or rounding errors would pile up for as long as the view lives.
  const exact = isFloat ? `${CATALOG}.exact(${value})` : value;
  const total = measures.total(`CASE WHEN ${value} > '-Infinity' AND ${value} < 'Infinity' THEN w * ${exact} END`);
  // A sum has as many decimals as the longest value that is still in it.
  const finite = type === "numeric" ? `round(${total}, ${measures.extreme(`scale(${value})`, "DESC")})` : total;
  return `(CASE WHEN ${nan} OR ${high} AND ${low} THEN 'NaN' WHEN ${high} THEN 'Infinity' WHEN ${low} THEN '-Infinity'
    ELSE ${finite} END)${isFloat ? "::float8" : ""}`;
}
