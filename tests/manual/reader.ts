import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { ensureInstalled, ensurePostgres, findProgram } from "@rowtide/programs";
import { expect } from "vitest";
import { COMMAND, user } from "../../apps/cli/test/user.ts";

/** Someone who pastes the manual's commands into a shell that has `rowtide`, `psql`, `curl` and `jq`. */
export async function reader(variables = {}) {
  for (const name of ["curl", "jq"])
    await ensureInstalled({ title: name, apt: name, brew: name, conda: name, find: () => findProgram(name) });
  const me = user(variables);
  symlinkSync(COMMAND, join(me.folder, "rowtide"));
  me.env.PATH += `:${me.folder}:${(await ensurePostgres()).bin}`;
  const paste = (script, cwd) => me.launch("sh", ["-ec", script], cwd);
  /** Expects success, and gives what was printed. */
  async function shell(script, { cwd, input = "" } = {}) {
    const { child, ended } = paste(script, cwd);
    child.stdin.on("error", () => {}).end(input);
    const { code, stdout, stderr } = await ended;
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  }
  return { ...me, paste, shell };
}

function shapeOf(value) {
  if (value === null) return null;
  if (Array.isArray(value)) return value.slice(0, 1).map(shapeOf);
  if (typeof value !== "object") return typeof value;
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, shapeOf(member)]));
}

/** For output with ids and times in it: the same fields at every depth, with values of the same types. */
export function expectShapeOf(documented, real) {
  expect(shapeOf(real)).toEqual(shapeOf(JSON.parse(documented)));
}
