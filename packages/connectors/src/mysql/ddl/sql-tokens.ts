import type { TableName } from "@rowtide/core";

export interface Token {
  /** A `name` was quoted, so it is never a keyword. */
  readonly kind: "word" | "name" | "string" | "symbol";
  readonly text: string;
}

/** The parts of sql_mode that change how a statement is split. */
export interface Dialect {
  readonly ansiQuotes?: boolean;
  readonly noBackslashEscapes?: boolean;
}

const ESCAPES: Readonly<Record<string, string>> = {
  0: "\0",
  b: "\b",
  n: "\n",
  r: "\r",
  t: "\t",
  Z: "\x1a",
  "%": "\\%",
  _: "\\_",
};

/** The server runs what stands in a comment that starts with `!`, so only the marks around it are dropped. */
const NEXT =
  /([ \t-\r]+|\/\*M?!\d*|\*\/(?!\*)|\/\*.*?\*\/|(?:#|--(?=[ \t-\r]|$))[^\n]*)|([\w$\u0080-\uffff]+)|(["'`])|./sy;

export function tokenize(sql: string, dialect: Dialect = {}): Token[] {
  const tokens: Token[] = [];
  for (let at = 0; at < sql.length; ) {
    NEXT.lastIndex = at;
    const [text, skipped, word, quote] = NEXT.exec(sql)!;
    at += text.length;
    if (quote) {
      const kind = quote === "`" || (quote === '"' && dialect.ansiQuotes) ? "name" : "string";
      const escapes = kind === "string" && !dialect.noBackslashEscapes;
      let value = "";
      let plainFrom = at;
      for (; at < sql.length && (sql[at] !== quote || sql[at + 1] === quote); at++) {
        if (sql[at] !== quote && !(escapes && sql[at] === "\\")) continue;
        const escaped = sql[at + 1] ?? "";
        value += sql.slice(plainFrom, at) + (ESCAPES[escaped] ?? escaped);
        plainFrom = ++at + 1;
      }
      tokens.push({ kind, text: value + sql.slice(plainFrom, at++) });
    } else if (!skipped) tokens.push({ kind: word ? "word" : "symbol", text });
  }
  return tokens;
}

/** Walks through a statement's tokens. */
export class TokenReader {
  private readonly tokens: readonly Token[];
  private at = 0;

  constructor(tokens: readonly Token[]) {
    this.tokens = tokens;
  }

  get done(): boolean {
    return this.at >= this.tokens.length;
  }

  /** The keyword, in upper case, or symbol that comes next. Empty for anything quoted. */
  peek(ahead: number = 0): string {
    const token = this.tokens[this.at + ahead];
    return token?.kind === "word" || token?.kind === "symbol" ? token.text.toUpperCase() : "";
  }

  /** Steps over these keywords if they all come next. */
  accept(...keywords: readonly string[]): boolean {
    const found = keywords.every((keyword, ahead) => this.peek(ahead) === keyword);
    if (found) this.at += keywords.length;
    return found;
  }

  /** Steps over whichever of these keywords comes next. */
  acceptAny(...keywords: readonly string[]): boolean {
    return keywords.some((keyword) => this.accept(keyword));
  }

  /** Steps to just after the next place where these keywords stand, or to the end. */
  seek(...keywords: readonly string[]): boolean {
    for (; !this.done; this.at++) if (this.accept(...keywords)) return true;
    return false;
  }

  /** Whether any of these keywords is still to come. */
  has(...keywords: readonly string[]): boolean {
    return keywords.some((keyword) => new TokenReader(this.rest()).seek(keyword));
  }

  next(): string {
    return this.tokens[this.at++]?.text ?? "";
  }

  /** The tokens inside the parentheses that come next, if any do. */
  group(): readonly Token[] | null {
    if (!this.accept("(")) return null;
    const start = this.at;
    this.list();
    return this.tokens.slice(start, this.at - 1);
  }

  /** Steps over one token, or all that stands in parentheses. */
  skip(): void {
    if (!this.group()) this.at++;
  }

  tableName(database: string): TableName {
    const first = this.next();
    return this.accept(".") ? { namespace: first, name: this.next() } : { namespace: database, name: first };
  }

  rest(): readonly Token[] {
    return this.tokens.slice(this.at);
  }

  /** The parts between commas, up to the end or the parenthesis that closes the list. */
  list(): TokenReader[] {
    const parts: Token[][] = [[]];
    for (let depth = 0; !this.done; this.at++) {
      const symbol = this.peek();
      if (symbol === "(") depth++;
      if (symbol === ")" && depth-- === 0) break;
      if (symbol === "," && depth === 0) parts.push([]);
      else parts.at(-1)!.push(this.tokens[this.at]!);
    }
    this.at++;
    return parts.map((part) => new TokenReader(part));
  }

  /** Reads `(a, b)`. */
  nameList(): string[] {
    this.seek("(");
    return this.list().map((part) => part.next());
  }
}
