import { existsSync, lstatSync } from "node:fs";
import { access, constants, mkdir, realpath } from "node:fs/promises";
import { basename, dirname, join, posix, sep } from "node:path";
import { lineSetting, RowtideError } from "@rowtide/core";
import type { z } from "zod";

/** The folder in which Rowtide keeps its own files, beside those that it writes for the user. */
export const STATE_FOLDER = ".rowtide";

export function pathSetting(description: string, example: string): z.ZodString {
  return lineSetting("Path")
    .refine((path) => !segmentsOf(path).includes(".."), "The path cannot leave the local root: remove `..`")
    .refine((path) => !segmentsOf(path).includes(STATE_FOLDER), `${STATE_FOLDER} is Rowtide's own folder`)
    .refine((path) => segmentsOf(path).every((name) => Buffer.byteLength(name) <= 200), "A name in it is too long")
    .refine((path) => !/^[a-z][a-z0-9]*:/i.test(path), "Give a path under the local root, not a URL or a drive")
    .meta({ title: "Path", description, examples: [example] });
}

/** `/local` is where Airbyte mounts its local root, so paths from there carry over. */
export function segmentsOf(path: string): string[] {
  const segments = path.split(/[/\\]/).filter((segment) => segment !== "" && segment !== ".");
  return posix.isAbsolute(path) && segments[0] === "local" ? segments.slice(1) : segments;
}

/** The real path of a folder that Rowtide can write files to. */
export async function locateFolder(localRoot: string, path: string): Promise<string> {
  const folder = await resolveLocal(localRoot, path);
  await requireWritableFolder(folder);
  return folder;
}

/** The real path of a file that Rowtide can create. */
export async function locateFile(localRoot: string, path: string): Promise<string> {
  const file = await resolveLocal(localRoot, path);
  await requireWritableFolder(dirname(file));
  return file;
}

/** The real path of a place under the local root, which need not exist yet. */
async function resolveLocal(localRoot: string, path: string): Promise<string> {
  await mkdir(localRoot, { recursive: true });
  const root = await realpath(localRoot);
  const { existing, rest } = splitAtExisting(join(root, ...segmentsOf(path)));
  // A link to nowhere has no real path yet, and could lead anywhere.
  const real = existsSync(existing) ? join(await realpath(existing), ...rest) : "";
  if (real !== root && !real.startsWith(join(root, sep))) {
    throw new RowtideError("PATH_OUTSIDE_ROOT", `${path} leads out of the local root ${root} through a link.`, {
      hint: "Choose another path, or set ROWTIDE_LOCAL_ROOT to a folder that contains it.",
    });
  }
  return real;
}

function isLink(path: string): boolean {
  try {
    return lstatSync(path).isSymbolicLink();
  } catch {
    return false;
  }
}

function splitAtExisting(path: string): { existing: string; rest: string[] } {
  const rest: string[] = [];
  let existing = path;
  for (; !existsSync(existing) && !isLink(existing); existing = dirname(existing)) rest.unshift(basename(existing));
  return { existing, rest };
}

/** Throws unless files can be created in this folder, once it exists. */
async function requireWritableFolder(folder: string): Promise<void> {
  const { existing } = splitAtExisting(folder);
  // With the trailing separator, a file in the folder's place is an error too.
  await access(join(existing, sep), constants.W_OK).catch((cause: unknown) => {
    throw new RowtideError("PATH_NOT_WRITABLE", `${existing} is not a folder that Rowtide can write to.`, {
      hint: "Choose another path, or give the user that runs Rowtide write access to it.",
      cause,
    });
  });
}
