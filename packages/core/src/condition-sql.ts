import type { Condition } from "./condition.ts";

/** How a source writes the parts of a condition that come from the user. */
export interface ConditionDialect {
  column(name: string): string;
  value(column: string, text: string): string;
  like(column: string, pattern: string): string;
}

/** The condition for a WHERE clause. */
export function conditionSql(condition: Condition, dialect: ConditionDialect): string {
  switch (condition.kind) {
    case "compare": {
      const { column, operator, value } = condition;
      if (operator === "LIKE") return dialect.like(column, value);
      return `${dialect.column(column)} ${operator} ${dialect.value(column, value)}`;
    }
    case "in": {
      const values = condition.values.map((value) => dialect.value(condition.column, value));
      return `${dialect.column(condition.column)} IN (${values.join(", ")})`;
    }
    case "is-null":
      // MySQL's IS NULL would also match the zero dates of a NOT NULL column.
      return `(${dialect.column(condition.column)} IS NOT NULL) IS FALSE`;
    case "not":
      return `NOT (${conditionSql(condition.condition, dialect)})`;
    default: {
      const parts = condition.conditions.map((part) => `(${conditionSql(part, dialect)})`);
      return `(${parts.join(` ${condition.kind.toUpperCase()} `)})`;
    }
  }
}
