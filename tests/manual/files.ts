import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { CHECKOUT } from "@rowtide/testkit";

const MADE_BY_TOOLS = /^(\.|node_modules$|dist$|out$|generated$)/;

/** The written files under a folder, as paths in the checkout. */
export function filesIn(folder) {
  return readdirSync(join(CHECKOUT, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = relative(CHECKOUT, join(CHECKOUT, folder, entry.name));
    if (MADE_BY_TOOLS.test(entry.name)) return [];
    return entry.isDirectory() ? filesIn(path) : [path];
  });
}

export const read = (path) => readFileSync(join(CHECKOUT, path), "utf8");
