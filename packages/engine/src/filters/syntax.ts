import { type Condition, LONGEST_CONDITION, RowtideError } from "@rowtide/core";

export type Test = Extract<Condition, { column: string }>;

export interface Span {
  readonly start: number;
  readonly end: number;
}

/** Gives a test of one column its meaning. `name` is where the text names that column. */
export type Interpret = (test: Test, name: Span) => Condition;

interface Token extends Span {
  readonly kind: "word" | "name" | "value" | "symbol" | "end";
  readonly text: string;
}

const DEEPEST = 50;
const TOKEN =
  /\s*(?:(?<word>[\p{L}_][\p{L}\p{M}\p{N}_$]*)|(?<name>"(?:[^"]|"")+"|`(?:[^`]|``)+`)|(?<value>'(?:[^'\0]|'')*'|[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(?<symbol><=|>=|<>|!=|==|[=<>(),])|(?<end>$)|)/uy;
const OPERATORS = new Map<string, "=" | "<>" | "<" | "<=" | ">" | ">=">([
  ["==", "="],
  ["!=", "<>"],
  ...(["=", "<>", "<", "<=", ">", ">="] as const).map((operator) => [operator, operator] as const),
]);

export function invalidFilter(problem: string): RowtideError {
  return new RowtideError("FILTER_INVALID", problem, {
    hint:
      "Compare columns with values, as in status = 'paid' AND total > 5. A filter knows =, <>, <, <=, >, >=, IN, " +
      "BETWEEN, LIKE, IS NULL, AND, OR, NOT and parentheses. Text and dates go in single quotes.",
  });
}

/** Reads a safe subset of SQL's WHERE. No part of the text is ever run. */
export function readCondition(text: string, interpret: Interpret): Condition {
  if (text.length > LONGEST_CONDITION) throw invalidFilter(`A filter has at most ${LONGEST_CONDITION} characters.`);
  return new Parser(text, interpret).whole();
}

class Parser {
  private readonly text: string;
  private readonly interpret: Interpret;
  private token: Token;

  constructor(text: string, interpret: Interpret) {
    this.text = text;
    this.interpret = interpret;
    this.token = this.tokenAt(0);
  }

  whole(): Condition {
    const condition = this.any(0);
    if (this.token.kind !== "end") throw this.expected("AND, OR or its end");
    return condition;
  }

  private any(depth: number): Condition {
    return this.joined("or", () => this.joined("and", () => this.single(depth)));
  }

  private joined(kind: "and" | "or", part: () => Condition): Condition {
    const conditions = [part()];
    while (this.takes(kind)) conditions.push(part());
    return conditions.length === 1 ? conditions[0]! : { kind, conditions };
  }

  private single(depth: number): Condition {
    if (depth > DEEPEST) throw invalidFilter(`A filter can be nested at most ${DEEPEST} deep.`);
    if (this.takes("not")) return { kind: "not", condition: this.single(depth + 1) };
    if (!this.takes("(")) return this.predicate();
    const condition = this.any(depth + 1);
    this.require(")");
    return condition;
  }

  private predicate(): Condition {
    if (!["word", "name"].includes(this.token.kind)) throw this.expected("a column's name");
    const name = this.advance();
    const column = name.text;
    const compare = (operator: Extract<Test, { kind: "compare" }>["operator"], value = this.value()): Condition =>
      this.interpret({ kind: "compare", column, operator, value }, name);
    const operator = this.token.kind === "symbol" && OPERATORS.get(this.token.text);
    if (operator) {
      this.advance();
      return compare(operator);
    }
    const is = this.takes("is");
    const negated = this.takes("not");
    const signed = (condition: Condition): Condition => (negated ? { kind: "not", condition } : condition);
    if (is) {
      const isNull = this.interpret({ kind: "is-null", column }, name);
      if (this.takes("null")) return signed(isNull);
      const truth = this.takes("true") ? "<>" : this.takes("false") ? "=" : null;
      if (!truth) throw this.expected("NULL, TRUE or FALSE");
      return signed({ kind: "and", conditions: [{ kind: "not", condition: isNull }, compare(truth, "false")] });
    }
    if (this.takes("like")) return signed(compare("LIKE"));
    if (this.takes("in")) return signed(this.interpret({ kind: "in", column, values: this.values() }, name));
    if (this.takes("between")) {
      const lower = compare(">=");
      this.require("and");
      return signed({ kind: "and", conditions: [lower, compare("<=")] });
    }
    const standsAlone = this.token.kind === "end" || ["and", "or", ")"].some((word) => this.isAt(word));
    if (negated || !standsAlone) throw this.expected("a comparison");
    return compare("<>", "false");
  }

  private values(): string[] {
    this.require("(");
    const values = [this.value()];
    while (this.takes(",")) values.push(this.value());
    this.require(")");
    return values;
  }

  private value(): string {
    if (this.isAt("true") || this.isAt("false")) return this.advance().text.toLowerCase();
    if (this.token.kind === "value") return this.advance().text;
    throw this.expected(this.isAt("null") ? "IS NULL or IS NOT NULL" : "a number, or text in single quotes");
  }

  private isAt(word: string): boolean {
    const { kind, text } = this.token;
    return (kind === "word" || kind === "symbol") && text.toLowerCase() === word;
  }

  private takes(word: string): boolean {
    return this.isAt(word) && Boolean(this.advance());
  }

  private require(word: string): void {
    if (!this.takes(word)) throw this.expected(word.toUpperCase());
  }

  private advance(): Token {
    const { token } = this;
    this.token = this.tokenAt(token.end);
    return token;
  }

  private tokenAt(from: number): Token {
    TOKEN.lastIndex = from;
    const { groups } = TOKEN.exec(this.text)!;
    const end = TOKEN.lastIndex;
    const [kind, raw] = Object.entries(groups!).find(([, raw]) => raw !== undefined) ?? [];
    if (raw === undefined) {
      const problem = /['"`]/.test(this.text[end]!) ? "a quote that is not closed" : `an unexpected ${this.text[end]}`;
      throw invalidFilter(`The filter has ${problem} at position ${end + 1}.`);
    }
    const quote = /^['"`]/.exec(raw)?.[0];
    const text = quote ? raw.slice(1, -1).replaceAll(quote + quote, quote) : raw;
    return { kind: kind as Token["kind"], text, start: end - raw.length, end };
  }

  private expected(what: string): RowtideError {
    const { kind, start, end } = this.token;
    const found = kind === "end" ? "it ends" : `it has ${this.text.slice(start, Math.min(end, start + 40))}`;
    return invalidFilter(`The filter needs ${what} at position ${start + 1}, where ${found}.`);
  }
}
