import { readdir, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { errorCode, RowtideError, toRowtideError } from "@rowtide/core";
import { type Installed, requireExecutable } from "./program.ts";
import type { Role } from "./protocol.ts";
import { answerOf, ConnectorRun } from "./run.ts";
import { type Spec, toSpec } from "./spec.ts";

const NAME = /^[a-z\d][\w.-]{0,99}$/i;
/** How long after its start a `spec` may hold up a list. Pulling an image takes longer, and goes on meanwhile. */
const LIST_WAIT_MS = 8000;
const RETRY_MS = 15_000;
/** A script stays the same while the image or package behind it is upgraded. */
const KEPT_MS = 600_000;

export interface Unavailable {
  readonly type: string;
  readonly error: RowtideError;
}

interface Entry {
  readonly version: string;
  readonly askedAt: number;
  readonly answer: Promise<Installed | Unavailable>;
  /** The last answer for this version of the file. */
  known?: Installed | Unavailable;
  expiresAt: number;
}

export function spellingOf(type: unknown): string {
  return String(type).trim().toLowerCase().replaceAll("_", "-");
}

function roleInName(type: string): Role | undefined {
  return /^(source|destination)-/.exec(spellingOf(type))?.[1] as Role | undefined;
}

/** A spec does not say what it is for, but only a destination has a use for these modes. */
export function roleOf({ type, spec }: Installed): Role {
  return roleInName(type) ?? (spec.destinationModes.length > 0 ? "destination" : "source");
}

/** The executables in one folder, as they are at each call. A name is only ever matched against the folder's listing. */
export class ConnectorFolder {
  readonly path: string;
  private readonly entries = new Map<string, Entry>();

  constructor(path: string) {
    this.path = path;
  }

  async list(): Promise<(Installed | Unavailable)[]> {
    const listed = (await this.names()).map(async (type) => {
      const entry = await this.entryOf(type);
      if (!entry || entry.known) return entry?.known ?? [];
      const hint = "Look again in a minute.";
      const error = new RowtideError("CONNECTOR_STARTING", `The connector ${type} has yet to give its spec.`, { hint });
      const wait = Math.max(entry.askedAt + LIST_WAIT_MS - Date.now(), 0);
      return Promise.race([entry.answer, sleep(wait, { type, error }, { ref: false })]);
    });
    return (await Promise.all(listed)).flat();
  }

  /** Undefined if there is none of that name. Throws if it is broken. */
  async find(role: Role, typed: unknown): Promise<Installed | undefined> {
    const names = await this.names();
    const type = names.find((name) => name === typed) ?? names.find((name) => spellingOf(name) === spellingOf(typed));
    if (!type || (roleInName(type) ?? role) !== role) return undefined;
    const answer = await (await this.entryOf(type))?.answer;
    if (answer && "error" in answer) throw answer.error;
    return answer;
  }

  /** For a stored source or destination, which needs no look at the folder until it runs. */
  recall(type: string, spec: Spec): Installed {
    if (!NAME.test(type)) throw new Error(`${type} is no connector's name`);
    return { type, path: join(this.path, type), spec };
  }

  async names(): Promise<string[]> {
    const names = await readdir(this.path).catch((error) => {
      if (["ENOENT", "ENOTDIR", "EACCES"].includes(errorCode(error) ?? "")) return [];
      throw error;
    });
    return names.filter((name) => NAME.test(name)).sort();
  }

  private async entryOf(type: string): Promise<Entry | undefined> {
    const file = await stat(join(this.path, type)).catch(() => undefined);
    if (!file?.isFile()) return undefined;
    const version = [file.ino, file.size, file.ctimeMs].join();
    const last = this.entries.get(type)?.version === version ? this.entries.get(type) : undefined;
    if (last && Date.now() < last.expiresAt) return last;
    const answer = this.askForSpec(type).catch((error) => ({ type, error: toRowtideError(error) }));
    const entry: Entry = { version, askedAt: Date.now(), answer, known: last?.known, expiresAt: Infinity };
    this.entries.set(type, entry);
    void answer.then((known) => {
      Object.assign(entry, { known, expiresAt: Date.now() + ("error" in known ? RETRY_MS : KEPT_MS) });
    });
    return entry;
  }

  private async askForSpec(type: string): Promise<Installed> {
    const path = join(this.path, type);
    await requireExecutable(type, path);
    const run = await ConnectorRun.start({ type, path, command: "spec" });
    return { type, path, spec: await answerOf(run, "spec", ({ spec }) => spec && toSpec(spec)) };
  }
}

const folders = new Map<string, ConnectorFolder>();

/** One for each path, so that its specs are asked for once in a process. */
export function connectorFolder(given: string): ConnectorFolder {
  const path = resolve(given);
  if (!folders.has(path)) folders.set(path, new ConnectorFolder(path));
  return folders.get(path)!;
}
