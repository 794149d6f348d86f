import { readFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "./rowtide.ts";

/** The modules that the build has put in a file of dist/, by their paths in the checkout. Undefined for any other file. */
export function modulesBundledIn(url: string): string[] | undefined {
  const modules: Record<string, string[]> = JSON.parse(readFileSync(join(CHECKOUT, "dist/.modules.json"), "utf8"));
  return Object.entries(modules).find(([file]) => url.endsWith(`/${file}`))?.[1];
}
