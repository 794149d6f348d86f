import type { Node } from "@pgsql/types";
import { hasSqlDetails, parseSync } from "libpg-query";
import { invalidSql } from "../errors.ts";

/** PostgreSQL counts characters, and a string's indexes count UTF-16 units. */
export function indexOfCharacter(sql: string, character: number): number {
  return [...sql].slice(0, Math.max(character, 0)).join("").length;
}

/** A parse tree's locations count bytes. */
export function indexOfByte(sql: string, byte: number): number {
  return Buffer.from(sql).toString("utf8", 0, Math.max(byte, 0)).length;
}

export function parseStatements(sql: string): { readonly node: Node; readonly byte: number }[] {
  try {
    return (parseSync(sql).stmts ?? []).map(({ stmt, stmt_location }) => ({ node: stmt!, byte: stmt_location ?? 0 }));
  } catch (error) {
    if (!hasSqlDetails(error)) throw error;
    throw invalidSql(`${error.message}.`, indexOfCharacter(sql, error.sqlDetails!.cursorPosition));
  }
}

/** A node is an object whose one field is named for its kind. Other fields are named in lower case. */
function isNode(value: object): value is Node {
  return /^[A-Z]/.test(Object.keys(value)[0] ?? "");
}

export function kindOf(node: Node): string {
  return Object.keys(node)[0]!;
}

/** The nodes directly within a node or any part of one. */
export function childrenOf(part: object): Node[] {
  return Object.values(part).flatMap((value: unknown) => {
    if (typeof value !== "object" || value === null) return [];
    return isNode(value) ? [value] : childrenOf(value);
  });
}

export function* descendantsOf(part: object): Generator<Node> {
  for (const child of childrenOf(part)) {
    yield child;
    yield* descendantsOf(child);
  }
}

/** A copy without locations, in which the outermost nodes that `replacement` answers for are replaced. */
export function rewrite<Part>(part: Part, replacement: (node: Node) => Node | undefined = () => undefined): Part {
  if (typeof part !== "object" || part === null) return part;
  if (Array.isArray(part)) return part.map((item) => rewrite(item, replacement)) as Part;
  const replaced = isNode(part) ? replacement(part) : undefined;
  if (replaced) return replaced as Part;
  const fields = Object.entries(part).filter(([name]) => !/^location$|list_(start|end)$/.test(name));
  return Object.fromEntries(fields.map(([name, value]) => [name, rewrite(value, replacement)])) as Part;
}

/** The parts of a dotted name. A star is an empty one. */
export function wordsOf(names: readonly Node[] | undefined): string[] {
  return (names ?? []).map((name) => ("String" in name ? name.String.sval! : ""));
}

/** The byte at which a node's text begins, as far as it or anything in it has a location. */
export function startOf(part: unknown): number {
  if (typeof part !== "object" || part === null) return Number.POSITIVE_INFINITY;
  return Object.entries(part).reduce(
    (start, [name, value]) => Math.min(start, name === "location" && value >= 0 ? value : startOf(value)),
    Number.POSITIVE_INFINITY,
  );
}
