import { displayName, type Route, RowtideError, type TableName } from "@rowtide/core";
import { RE2JS, RE2JSSyntaxException } from "re2js";

const LONGEST_PATTERN = 1024;
/** A match takes at most this many steps for each character. A counted repetition takes one for each count. */
const LARGEST_PROGRAM = 4000;
/** Processor time, for all patterns and tables together. */
const PATIENCE_MICROSECONDS = 2_000_000;
const REFERENCE = /\$(?:[$&]|(\d\d?)|<([^>]*)>)/g;

export interface Routed {
  /** The place of the route in its list. */
  readonly route: number;
  /** Undefined where the replacement is a name alone. */
  readonly namespace?: string;
  readonly name: string;
}

/** Gives what a name becomes, or undefined if it does not match. */
type Rewrite = (name: string) => string | undefined;

/** Where the first route that matches each table sends it. It throws if a route cannot be followed. */
export function routeTables(routes: readonly Route[], tables: readonly TableName[]): (Routed | undefined)[] {
  if (routes.length === 0) return tables.map(() => undefined);
  const began = process.cpuUsage();
  const requireTime = (): void => {
    if (process.cpuUsage(began).user <= PATIENCE_MICROSECONDS) return;
    throw new RowtideError("ROUTE_INVALID", "The routes take too long to match against all the tables.", {
      hint: "Use fewer or simpler patterns.",
    });
  };
  const rewrites = routes.map((route, place) => {
    requireTime();
    return rewriteOf(route, place);
  });
  return tables.map((table) => {
    requireTime();
    const name = displayName(table);
    for (const [route, rewrite] of rewrites.entries()) {
      const routed = rewrite(name);
      if (routed !== undefined) return split(routed, route, table);
    }
    return undefined;
  });
}

/** With RE2, which never backtracks, so that no pattern can hold the process up. */
function compile(pattern: string, route: number): RE2JS {
  try {
    const compiled = pattern.length <= LONGEST_PATTERN && RE2JS.compile(pattern, RE2JS.DOTALL);
    if (compiled && compiled.programSize() <= LARGEST_PROGRAM) return compiled;
  } catch (error) {
    if (!(error instanceof RE2JSSyntaxException)) throw error;
    const hint = "Write it in RE2's syntax, which has no lookahead, lookbehind or backreference.";
    throw invalidRoute(route, `has a pattern that cannot be used (${error.message})`, hint);
  }
  throw invalidRoute(route, "has a pattern that is too large", "Shorten it, or use + or * in place of large counts.");
}

function rewriteOf({ pattern, replacement }: Route, route: number): Rewrite {
  const compiled = compile(pattern, route);
  const named = compiled.namedGroups();
  const exists = (group: number): boolean => group >= 1 && group <= compiled.groupCount();
  const expand = (textOf: (group: number) => string | null): string =>
    replacement.replace(REFERENCE, (reference, digits: string | undefined, name: string | undefined) => {
      if (reference === "$$") return "$";
      if (reference === "$&") return textOf(0) ?? "";
      // As in JavaScript, $12 is $1 and a 2 unless there are twelve groups.
      const number = digits?.slice(0, exists(Number(digits)) ? 2 : 1);
      const group = number ? Number(number) : named[name!]!;
      if (exists(group)) return (textOf(group) ?? "") + (digits?.slice(number!.length) ?? "");
      const hint = "Put the part of the pattern that it stands for in parentheses. The first such group is $1.";
      throw invalidRoute(route, `has no group for the ${reference} in its replacement`, hint);
    });
  // A wrong reference is refused even while no table matches.
  expand(() => null);
  return (name) => {
    const matcher = compiled.matcher(name);
    return matcher.matches() ? expand((group) => matcher.group(group)) : undefined;
  };
}

function split(routed: string, route: number, table: TableName): Routed {
  const dot = routed.indexOf(".");
  const name = routed.slice(dot + 1);
  if (name !== "" && dot !== 0) return { route, name, ...(dot > 0 && { namespace: routed.slice(0, dot) }) };
  const hint = "Give its replacement as namespace.name, or as a name alone.";
  throw invalidRoute(route, `turns ${displayName(table)} into "${routed}", which is no name`, hint);
}

function invalidRoute(route: number, problem: string, hint: string): RowtideError {
  return new RowtideError("ROUTE_INVALID", `Route ${route + 1} ${problem}.`, { hint });
}
