import { readFile, rename, writeFile } from "node:fs/promises";
import { isDeepStrictEqual } from "node:util";
import { errorCode } from "@rowtide/core";
import { isObject } from "./json.ts";
import type { Settings } from "./protocol.ts";

/** Stores the settings that a connector changes itself, such as a refresh token that works only once. */
export interface SettingsKeeper {
  /** What has become of these settings since they were read. */
  latest(given: Settings): Promise<Settings>;
  keep(before: Settings, after: Settings): Promise<void>;
}

/** Makes in `present` the changes from `before` to `after`, but for values that someone has edited meanwhile. */
export function withChanges(present: unknown, before: unknown, after: unknown): unknown {
  if (isDeepStrictEqual(present, before)) return after;
  if (!isObject(present) || !isObject(before) || !isObject(after)) return present;
  const names = Object.keys({ ...present, ...after });
  const values = names.map((name) => [name, withChanges(present[name], before[name], after[name])]);
  return Object.fromEntries(values.filter(([, value]) => value !== undefined));
}

/** For settings that come from a file of the user's, which is never written to. */
export function keptInFile(path: string): SettingsKeeper {
  let original: Settings | undefined;
  return {
    async latest(given) {
      original ??= given;
      const text = await readFile(path, "utf8").catch((error) => {
        if (errorCode(error) !== "ENOENT") throw error;
      });
      const { before, after } = JSON.parse(text ?? "{}");
      return text ? (withChanges(original, before, after) as Settings) : given;
    },
    async keep(_, after) {
      await writeFile(`${path}.new`, JSON.stringify({ before: original, after }), { mode: 0o600, flush: true });
      await rename(`${path}.new`, path);
    },
  };
}
