/** A test of one row, with SQL's meaning: a comparison with null is unknown, and only a true row matches. */
export type Condition =
  /** A value is the text that the user gave, which the column's type gives its meaning. */
  | {
      readonly kind: "compare";
      readonly column: string;
      readonly operator: "=" | "<>" | "<" | "<=" | ">" | ">=" | "LIKE";
      readonly value: string;
    }
  | { readonly kind: "in"; readonly column: string; readonly values: readonly string[] }
  | { readonly kind: "is-null"; readonly column: string }
  | { readonly kind: "not"; readonly condition: Condition }
  | { readonly kind: "and" | "or"; readonly conditions: readonly Condition[] };
