import type { FuncCall, Node, RangeVar, SelectStmt } from "@pgsql/types";
import { quoteName } from "@rowtide/core";
import { scanSync } from "libpg-query";
import type { ViewInput } from "../definition.ts";
import { invalidSql, unsupportedSql, ViewSqlError } from "../errors.ts";
import { AGGREGATES, CHANGING_FUNCTIONS, SCALAR_FUNCTIONS } from "./functions.ts";
import { childrenOf, indexOfByte, kindOf, parseStatements, startOf, wordsOf } from "./tree.ts";

const MOST_SQL_BYTES = 100_000;
const MOST_DEPTH = 200;

const PLAIN = new Set(
  `ResTarget ColumnRef A_Const A_Star String Integer List BoolExpr NullTest BooleanTest CaseExpr CaseWhen CoalesceExpr
  MinMaxExpr A_ArrayExpr A_Indices RowExpr NamedArgExpr SortBy`.split(/\s+/),
);

type Refusal = readonly [message: string, hint: string];

const READER = "Do this in the query that reads the destination.";
const changing = (what: string): Refusal => [
  `${what} changes while no input does, so a view cannot keep it current.`,
  "Use a column or a fixed value, or do this in the query that reads the destination.",
];
const WINDOW: Refusal = [
  "A window function cannot be kept current: one change can alter every row.",
  `Join to a subquery with GROUP BY. ${READER}`,
];
const REFUSED_NODES: Readonly<Record<string, Refusal>> = {
  SubLink: ["A view cannot have a subquery in an expression.", "Move it into FROM and join to it."],
  RangeFunction: ["A view reads only its inputs, and no function in FROM.", "Name an input."],
  GroupingSet: ["ROLLUP, CUBE and GROUPING SETS are not supported.", "Combine several GROUP BYs with UNION ALL."],
  ParamRef: ["A view has no parameters.", "Write the value."],
  RangeTableSample: changing("TABLESAMPLE"),
  WindowDef: WINDOW,
};

/** With a space for the byte order mark that an editor may have put first. */
export function withoutMark(sql: string): string {
  return sql.replace(/^\uFEFF/, " ");
}

export function sqlNameOf(input: ViewInput): string {
  return input.as ?? input.name;
}

/**
 * Refuses all but one SELECT that can be kept current and reads only the inputs. It gives the SQL back with every
 * table's namespace blanked out, so that the names are those of `sqlNameOf` and all positions stay.
 */
export function checkSql(sql: string, inputs: readonly ViewInput[]): string {
  if (Buffer.byteLength(sql) > MOST_SQL_BYTES) {
    throw invalidSql(`A view's SQL has at most ${MOST_SQL_BYTES} bytes.`, 0, "Split it into views over views.");
  }
  if (sql.includes("\0")) throw invalidSql("The SQL holds a NUL character.", sql.indexOf("\0"));
  const text = withoutMark(sql);
  const [first, second] = text.trim() === "" ? [] : parseStatements(text);
  if (!first) throw invalidSql("The SQL is empty.", 0, "Write one SELECT.");
  const check = new Check(text, inputs);
  if (second || !("SelectStmt" in first.node)) {
    const byte = check.tokenFrom((second ?? first).byte).start;
    check.refuse(["A view is one SELECT, and nothing else.", "Remove the other statement."], byte);
  }
  check.node(first.node, new Set(), 0);
  return check.text;
}

class Check {
  text: string;
  private readonly sql: string;
  private readonly inputs: readonly ViewInput[];
  private readonly tokens: ReturnType<typeof scanSync>["tokens"];

  constructor(sql: string, inputs: readonly ViewInput[]) {
    this.sql = sql;
    this.text = sql;
    this.inputs = inputs;
    this.tokens = scanSync(sql).tokens.filter(({ text }) => !/^(--|\/\*)/.test(text));
  }

  tokenFrom(byte: number): Check["tokens"][number] {
    return this.tokens.find(({ start }) => start >= byte) ?? this.tokens[0]!;
  }

  refuse([message, hint]: Refusal, byte: number): never {
    throw unsupportedSql(message, hint, Number.isFinite(byte) ? indexOfByte(this.sql, byte) : 0);
  }

  /** `named` are the WITH queries in scope. */
  node(node: Node, named: ReadonlySet<string>, depth: number): void {
    if (depth > MOST_DEPTH) this.refuse(["The SQL is nested too deeply.", "Split it into views."], startOf(node));
    if ("SelectStmt" in node) {
      this.select(node.SelectStmt, named, depth + 1);
      return;
    }
    if ("RangeVar" in node) this.table(node.RangeVar, named);
    else {
      const refusal = this.refusalOf(node);
      if (refusal) this.refuse(refusal, startOf(node));
    }
    if ("ColumnRef" in node) {
      const [namespace, table, column] = wordsOf(node.ColumnRef.fields);
      if (column !== undefined && this.hasInput(namespace, table)) this.blankNamespace(node.ColumnRef.location!);
    }
    if ("JoinExpr" in node && node.JoinExpr.jointype === "JOIN_FULL") {
      const hint = "Combine a LEFT JOIN with the other side's unmatched rows by UNION ALL.";
      this.refuseAt("full", ["FULL JOIN is not supported.", hint], node.JoinExpr.rarg);
    }
    for (const child of childrenOf(node)) this.node(child, named, depth + 1);
  }

  /** At the last of these keywords that stands no later than the part. */
  private refuseAt(keywords: string, refusal: Refusal, part: unknown): never {
    const byte = startOf(part);
    const isKeyword = ({ text }: { text: string }): boolean => keywords.split(" ").includes(text.toLowerCase());
    this.refuse(refusal, this.tokens.findLast((token) => token.start <= byte && isKeyword(token))?.start ?? byte);
  }

  private select(select: SelectStmt, outer: ReadonlySet<string>, depth: number): void {
    const { withClause, larg, rarg, limitCount, limitOffset, ...rest } = select;
    const named = new Set(outer);
    if (withClause?.recursive) {
      this.refuseAt("recursive", ["WITH RECURSIVE is not supported.", "Join once for each level."], withClause.ctes);
    }
    for (const query of withClause?.ctes ?? []) {
      if (!("CommonTableExpr" in query)) continue;
      this.node(query.CommonTableExpr.ctequery!, named, depth);
      named.add(query.CommonTableExpr.ctename!);
    }
    if (limitCount || limitOffset) {
      const message = "LIMIT, FETCH and OFFSET cannot be kept current: one change can move every row.";
      this.refuseAt("limit fetch offset", [message, READER], [limitCount, limitOffset]);
    }
    if (rest.distinctClause?.some((node) => kindOf(node))) {
      const hint = "Join to a subquery that has each group's min or max.";
      this.refuseAt("distinct", ["DISTINCT ON is not supported.", hint], rest.distinctClause);
    }
    if (rest.intoClause) this.refuseAt("into", ["A view cannot SELECT INTO.", "Remove it."], rest.intoClause);
    if (rest.lockingClause) this.refuseAt("for", ["A view cannot lock rows.", "Remove the FOR clause."], undefined);
    if (rest.op === "SETOP_INTERSECT" || rest.op === "SETOP_EXCEPT") {
      this.refuseAt("intersect except", ["INTERSECT and EXCEPT are not supported.", "Use a join."], rarg);
    }
    if (!larg && !rest.fromClause) {
      for (const child of childrenOf(rest)) this.node(child, named, depth);
      this.refuseAt("select values", ["Each SELECT of a view reads an input.", "Add FROM, or use CASE."], rest);
    }
    for (const side of [larg, rarg]) if (side) this.node({ SelectStmt: side }, named, depth);
    for (const child of childrenOf(rest)) this.node(child, named, depth);
  }

  private table({ catalogname, schemaname, relname, location }: RangeVar, named: ReadonlySet<string>): void {
    if (!schemaname && named.has(relname!)) return;
    const position = indexOfByte(this.sql, location!);
    if (!this.hasInput(schemaname, relname) || catalogname || named.has(relname!)) {
      const names = this.inputs
        .map(sqlNameOf)
        .map((name) => (/^[a-z_]\w*$/.test(name) && name === name.toLowerCase() ? name : quoteName(name)));
      const name = [catalogname, schemaname, relname].filter(Boolean).join(".");
      const hint = `Add it to the view's inputs${names.length > 0 ? `, or use one of: ${names.join(", ")}` : ""}.`;
      throw new ViewSqlError("VIEW_UNKNOWN_TABLE", `${name} is not an input of this view.`, hint, position);
    }
    if (schemaname) this.blankNamespace(location!);
  }

  private hasInput(namespace: string | undefined, name: string | undefined): boolean {
    return this.inputs.some((input) => sqlNameOf(input) === name && (!namespace || input.namespace === namespace));
  }

  private blankNamespace(byte: number): void {
    const position = indexOfByte(this.sql, byte);
    const end = indexOfByte(this.sql, this.tokens.find(({ start, text }) => start > byte && text === ".")!.end);
    this.text = this.text.slice(0, position) + " ".repeat(end - position) + this.text.slice(end);
  }

  private refusalOf(node: Node): Refusal | undefined {
    const kind = kindOf(node);
    if (PLAIN.has(kind)) return undefined;
    const unsupported: Refusal = [
      `This use of ${this.tokenFrom(startOf(node)).text} is not supported in a view.`,
      "Write it another way.",
    ];
    const unless = (isFine: boolean): Refusal | undefined => (isFine ? undefined : unsupported);
    if ("FuncCall" in node) return refusalOfCall(node.FuncCall);
    if ("SQLValueFunction" in node) return changing(this.tokenFrom(startOf(node)).text);
    if ("A_Expr" in node) return unless(isBuiltIn(node.A_Expr.name));
    if ("CollateClause" in node) return unless(isBuiltIn(node.CollateClause.collname));
    if ("A_Indirection" in node) return unless(node.A_Indirection.indirection!.every((step) => "A_Indices" in step));
    if ("JoinExpr" in node) return unless(!node.JoinExpr.alias && !node.JoinExpr.join_using_alias);
    if ("RangeSubselect" in node) {
      return node.RangeSubselect.lateral ? ["LATERAL is not supported.", "Join to a plain subquery."] : undefined;
    }
    if ("TypeCast" in node) {
      const { names } = node.TypeCast.typeName!;
      const type = wordsOf(names).at(-1)!;
      // These look names up in the catalog, or can load files.
      if (isBuiltIn(names) && !/^_?(reg|aclitem|xml|pg_(?!lsn))/.test(type)) return undefined;
      return [`A view cannot cast to ${type}.`, "Use a built-in type of data. An enum's values are text here."];
    }
    if (kind.endsWith("Stmt")) return ["A view is one SELECT, and changes nothing.", "Remove this statement."];
    return REFUSED_NODES[kind] ?? unsupported;
  }
}

function isBuiltIn(names: readonly Node[] | undefined): boolean {
  const words = wordsOf(names);
  return words.length === 1 || (words.length === 2 && words[0] === "pg_catalog");
}

function refusalOfCall({ funcname, over, args, agg_order }: FuncCall): Refusal | undefined {
  const name = wordsOf(funcname).at(-1)!;
  if (over) return WINDOW;
  if (CHANGING_FUNCTIONS.has(name)) return changing(`${name}()`);
  if (name === "age" && args?.length === 1) return changing("age() of one value");
  if (AGGREGATES.has(name) && args?.some((argument) => "RowExpr" in argument)) {
    return [
      `${name}() of several columns is not supported.`,
      "Select them with DISTINCT in a subquery, and count its rows.",
    ];
  }
  if (isBuiltIn(funcname) && !agg_order && (SCALAR_FUNCTIONS.has(name) || AGGREGATES.has(name))) return undefined;
  return [
    `A view cannot call ${wordsOf(funcname).join(".")}().`,
    `It can call built-in functions of numbers, text, times, JSON and arrays that give one value, and the aggregates ${[...AGGREGATES].join(", ")}.`,
  ];
}

/** PostgreSQL reads `'now'` as a time once, when it parses the query. Such a text is then gone from its own spelling. */
export function refuseFrozenTimes(sql: string, respelt: string): void {
  const relative = (text: string): Check["tokens"] =>
    scanSync(text).tokens.filter(
      (token) => token.tokenName === "SCONST" && /(?<![a-z])(now|today|tomorrow|yesterday)(?![a-z])/i.test(token.text),
    );
  const word = ({ text }: { text: string }): string => text.replace(/^E(?=')|^\$\w*\$|\$\w*\$$|[^a-z]/gi, "");
  const kept = relative(respelt).map(word);
  for (const token of relative(sql)) {
    const place = kept.indexOf(word(token));
    if (place < 0) throw unsupportedSql(...changing(`The time ${token.text}`), indexOfByte(sql, token.start));
    kept.splice(place, 1);
  }
}
