export type ArrayItem = string | null | ArrayItem[];

/** The elements of a PostgreSQL array literal. Null for one with its own bounds, as in `[0:1]={a,b}`. */
export function parseArrayLiteral(literal: string): ArrayItem[] | null {
  if (literal[0] !== "{") return null;
  let at = 0;

  function list(): ArrayItem[] {
    const items: ArrayItem[] = [];
    for (at++; at < literal.length && literal[at] !== "}"; ) {
      items.push(literal[at] === "{" ? list() : literal[at] === '"' ? quoted() : bare());
      if (literal[at] === ",") at++;
    }
    at++;
    return items;
  }

  function quoted(): string {
    const start = ++at;
    while (at < literal.length && literal[at] !== '"') at += literal[at] === "\\" ? 2 : 1;
    return literal.slice(start, at++).replace(/\\(.)/gs, "$1");
  }

  function bare(): string | null {
    const start = at;
    while (at < literal.length && literal[at] !== "," && literal[at] !== "}") at++;
    const text = literal.slice(start, at);
    return text === "NULL" ? null : text;
  }

  return list();
}
