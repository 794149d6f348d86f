import { join } from "node:path";
import { shortHash } from "@rowtide/core";

/** The name under which the state of a file's entry is kept, for one use of it. */
export function labelOf(given: string, use: unknown): string {
  const key = given.trim();
  return `${key.replace(/[^\w-]+/g, "_").slice(0, 64)}-${shortHash(JSON.stringify([key, use]), 8)}`;
}

export function viewsFolderOf(stateFolder: string): string {
  return join(stateFolder, "views");
}
