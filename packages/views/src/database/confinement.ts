import { quoteText } from "@rowtide/core";
import { VIEW_SETTINGS } from "./catalog.ts";

/** Creates a role that nobody can sign in as, and that this user can act as. */
export function createRole(role: string): string {
  const create = `BEGIN IF to_regrole('${role}') IS NULL THEN CREATE ROLE ${role}; END IF; GRANT ${role} TO CURRENT_USER; END`;
  return `DO ${quoteText(create)}`;
}

/**
 * Creates a function that runs with the rights of the role that creates it. SET ROLE would not confine a query, which
 * can undo that with `set_config`. Within such a function it cannot.
 */
export function createConfined(head: string, body: string, settings: Readonly<Record<string, string>> = {}): string {
  const pinned = [
    ...Object.keys(VIEW_SETTINGS).map((name) => `SET ${name} FROM CURRENT`),
    ...Object.entries(settings).map(([name, value]) => `SET ${name} = ${quoteText(value)}`),
  ];
  return `CREATE FUNCTION ${head} SECURITY DEFINER ${pinned.join(" ")} AS ${quoteText(body)}`;
}
