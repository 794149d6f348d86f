/** A table as the SQL names it. */
export interface Mention {
  readonly namespace?: string;
  readonly name: string;
}

const TOKEN =
  /--[^\n]*|\/\*.*?(?:\*\/|$)|\$(\w*)\$.*?\$\1\$|e'(?:\\.|''|[^'])*'|'[^']*'?|"(?:""|[^"])*"|[\p{L}_][\p{L}\d_$]*|\S/gisu;
const ENDS_FROM = new Set("where group having window order limit offset fetch for union intersect except ;".split(" "));
/** PostgreSQL's reserved words that are likely as the name of a table or a column. */
const RESERVED = new Set(
  `all and any array as asc both case cast check column constraint create cross current_date current_time current_user
  default desc distinct do else end except false fetch for foreign from full grant group having in inner intersect into
  is join leading left like limit natural not null offset on only or order outer primary references returning right
  select some table then to true union unique user using when where window with`.split(/\s+/),
);

/** A name as it must be written in SQL. */
export function quoted(name: string): string {
  return /^[a-z_][a-z\d_]*$/.test(name) && !RESERVED.has(name) ? name : `"${name.replaceAll('"', '""')}"`;
}

export function spellingOf({ namespace, name }: Mention): string {
  return namespace ? `${quoted(namespace)}.${quoted(name)}` : quoted(name);
}

function nameIn(token = ""): string | undefined {
  if (/^".+"$/s.test(token)) return token.slice(1, -1).replaceAll('""', '"');
  return /^[\p{L}_][^']*$/u.test(token) && !RESERVED.has(token) ? token : undefined;
}

/** Without comments, and with bare words in lower case, as PostgreSQL folds them. */
function tokensOf(sql: string): string[] {
  return (sql.match(TOKEN) ?? [])
    .filter((token) => !/^(--|\/\*)/.test(token))
    .map((token) => (token.startsWith('"') ? token : token.replace(/[A-Z]/g, (letter) => letter.toLowerCase())));
}

/** The tables that a query reads, also while it is half written. The server has the last word on what it means. */
export function tablesNamedIn(sql: string): Mention[] {
  const tokens = tokensOf(sql);
  const found = new Map<string, Mention>();
  const defined = new Set<string | undefined>();
  /** Where the query stands, within each open bracket. FROM also occurs in `extract(… from …)`. */
  const clauses: ("none" | "select" | "from")[] = ["select"];
  let isTableNext = false;
  for (const [index, token] of tokens.entries()) {
    if (isTableNext && (token === "only" || token === "lateral")) continue;
    const [next, afterNext] = tokens.slice(index + 1, index + 3);
    const [name, clause] = [nameIn(token), clauses.at(-1)];
    const wasTableNext: boolean = isTableNext;
    const opensFrom = token === "from" && clause === "select" && tokens[index - 1] !== "distinct";
    isTableNext = opensFrom || (clause === "from" && (token === "join" || token === ","));
    if (opensFrom) clauses.splice(-1, 1, "from");
    else if (token === "select") clauses.splice(-1, 1, "select");
    else if (ENDS_FROM.has(token)) clauses.splice(-1, 1, "none");
    else if (token === "(" || token === "[") {
      clauses.push(wasTableNext ? "from" : "none");
      isTableNext = wasTableNext;
    } else if (token === ")" || token === "]") clauses.pop();
    else if (next === "as" && afterNext === "(") defined.add(name);
    else if (wasTableNext && name && next !== "(") {
      const mention = next === "." ? { namespace: name, name: nameIn(afterNext) ?? afterNext ?? "" } : { name };
      if (mention.name && (next === "." || !defined.has(name))) found.set(spellingOf(mention), mention);
    }
  }
  return [...found.values()];
}
