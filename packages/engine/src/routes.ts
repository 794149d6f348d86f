import { runInNewContext } from "node:vm";
import { displayName, errorCode, type Route, RowtideError, type TableName } from "@rowtide/core";

/** For all tables together. A pattern that does not backtrack needs well under a hundredth of it. */
const PATIENCE_MS = 2000;

export interface Routed {
  /** The place of the route in its list. */
  readonly route: number;
  /** Undefined where the replacement is a name alone. */
  readonly namespace?: string;
  readonly name: string;
}

/** Where the first route that matches each table sends it. It throws if a route cannot be followed. */
export function routeTables(routes: readonly Route[], tables: readonly TableName[]): (Routed | undefined)[] {
  if (routes.length === 0) return tables.map(() => undefined);
  const patterns = routes.map(compile);
  let route = 0;
  const follow = (table: TableName): Routed | undefined => {
    const name = displayName(table);
    for (route = 0; route < routes.length; route++) {
      const pattern = patterns[route]!;
      if (pattern.test(name)) return split(name.replace(pattern, routes[route]!.replacement), route, table);
    }
    return undefined;
  };
  try {
    // Only a script's time limit can interrupt a regular expression.
    return runInNewContext("run()", { run: () => tables.map(follow) }, { timeout: PATIENCE_MS });
  } catch (error) {
    if (errorCode(error) !== "ERR_SCRIPT_EXECUTION_TIMEOUT" && error instanceof Error) throw error;
    throw invalidRoute(route, "takes too long to match", "Write its pattern without a repetition inside another.");
  }
}

function compile({ pattern, replacement }: Route, route: number): RegExp {
  const { length: groups, groups: named = {} } = new RegExp(`|${pattern}`).exec("")!;
  for (const [reference, digit, name] of replacement.matchAll(/\$(?:\$|(\d)|<([^>]*)>)/g)) {
    if (digit ? digit !== "0" && Number(digit) < groups : name === undefined || name in named) continue;
    const hint = "Put the part of the pattern that it stands for in parentheses. The first such group is $1.";
    throw invalidRoute(route, `has no group for the ${reference} in its replacement`, hint);
  }
  return new RegExp(`^(?:${pattern})$`, "s");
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
