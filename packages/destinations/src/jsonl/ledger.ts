import { createReadStream, existsSync, readFileSync, statSync } from "node:fs";
import { mkdir, readdir, readFile, rename, rm, stat, truncate, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import {
  type CheckpointEntries,
  formatTooNew,
  type Json,
  nameTaken,
  type Owner,
  RowtideError,
  type RunContext,
  reach,
  shortHash,
} from "@rowtide/core";
import { flushToDisk, inParallel, replaceFile } from "../files/durable.ts";
import { STATE_FOLDER } from "../files/local-path.ts";
import { type FileLock, lockFile } from "../files/lock.ts";
import { LINE_START } from "./lines.ts";

const FORMAT_VERSION = 1;
const STATE_FILE = "state.json";
const STAGED_SUFFIX = ".staged";

export interface FileState {
  readonly length: number;
  /** The staged file that takes this one's place. The commit renames it; after a crash, recovery does. */
  readonly staged?: string;
  /** The shards that may have lines in it. */
  readonly shards?: readonly string[];
}

interface State {
  readonly version: number;
  readonly epoch: number;
  readonly emittedAt: number;
  readonly files: Readonly<Record<string, FileState>>;
  /** Copies that are not yet published, by the file and shard that each is for. */
  readonly staging: Readonly<Record<string, FileState>>;
  readonly checkpoint: Readonly<Record<string, Json>>;
}

const NO_STATE: State = { version: FORMAT_VERSION, epoch: 0, emittedAt: 0, files: {}, staging: {}, checkpoint: {} };

/** A connection's own folder of state and staged files. */
export function homeOf(folder: string, connectionId: string): string {
  return join(folder, STATE_FOLDER, encodeURIComponent(connectionId));
}

/** What was last committed. */
export async function readState(home: string): Promise<State> {
  const path = join(home, STATE_FILE);
  const state: State = existsSync(path) ? JSON.parse(await readFile(path, "utf8")) : NO_STATE;
  if (state.version !== FORMAT_VERSION) throw formatTooNew(path);
  return state;
}

/**
 * Gives a folder of files transactions. A commit is the atomic replacement of a state file that holds each file's
 * length; whatever lies past that length was never committed, and recovery cuts it off.
 */
export class Ledger {
  private readonly folder: string;
  private readonly home: string;
  private readonly connectionId: string;
  private readonly context: RunContext;
  private readonly lock: FileLock;
  private state = NO_STATE;
  private stagedCount = 0;
  /** False from the moment a commit starts to replace the state file until it is known to have done so. */
  private settled = true;

  private constructor(folder: string, home: string, connectionId: string, context: RunContext, lock: FileLock) {
    this.folder = folder;
    this.home = home;
    this.connectionId = connectionId;
    this.context = context;
    this.lock = lock;
  }

  static async open(folder: string, connectionId: string, context: RunContext): Promise<Ledger> {
    const home = homeOf(folder, connectionId);
    await mkdir(home, { recursive: true });
    const lock = await lockFile(join(home, "lock"), "an earlier attempt of this connection to stop writing", context);
    const ledger = new Ledger(folder, home, connectionId, context, lock);
    try {
      await ledger.load();
      await ledger.recover();
    } catch (error) {
      await lock.release();
      throw error;
    }
    return ledger;
  }

  get checkpoint(): CheckpointEntries {
    return new Map(Object.entries(this.state.checkpoint));
  }

  get staging(): Map<string, FileState> {
    return new Map(Object.entries(this.state.staging));
  }

  get emittedAt(): number {
    return this.state.emittedAt;
  }

  owner(name: string): Owner {
    if (name in this.state.files) return "this connection";
    return existsSync(join(this.folder, name)) ? "someone else" : "nobody";
  }

  committed(name: string): FileState | undefined {
    return this.state.files[name];
  }

  /** Where the file's bytes are now. */
  pathOf(name: string, { staged }: FileState): string {
    return staged ? join(this.home, staged) : join(this.folder, name);
  }

  async createStaged(): Promise<FileState> {
    const staged = `${this.state.epoch}-${++this.stagedCount}${STAGED_SUFFIX}`;
    await writeFile(join(this.home, staged), "");
    return { length: 0, staged };
  }

  /** `files` are those that were written, and `staging` all copies that are under way. */
  async commit(
    files: ReadonlyMap<string, FileState>,
    staging: ReadonlyMap<string, FileState>,
    changed: CheckpointEntries,
    emittedAt: number,
  ): Promise<void> {
    this.context.signal.throwIfAborted();
    await inParallel([...files, ...staging], ([name, file]) => flushToDisk(this.pathOf(name, file)));
    const inUse = new Set([...files.values(), ...staging.values()].map(({ staged }) => staged));
    const spent = Object.values(this.state.staging).filter(({ staged }) => !inUse.has(staged));
    const staged = [...files].filter(([, file]) => file.staged);
    const fresh = staged.map(([name]) => name).filter((name) => !(name in this.state.files));
    const claims = join(this.folder, STATE_FOLDER, "lock");
    const lock = fresh.length > 0 ? await lockFile(claims, "another connection to name its files", this.context) : null;
    try {
      const taken = fresh.find((name) => this.owner(name) !== "nobody");
      if (taken) throw nameTaken(taken);
      await inParallel(fresh, (name) => writeFile(this.claimPath(name), this.connectionId, { flush: true }));
      if (fresh.length > 0) await flushToDisk(join(this.folder, STATE_FOLDER));
      const state: State = {
        ...this.state,
        emittedAt,
        files: { ...this.state.files, ...Object.fromEntries(files) },
        staging: Object.fromEntries(staging),
        checkpoint: { ...this.state.checkpoint, ...Object.fromEntries(changed) },
      };
      const beforeRename = (): void => {
        reach("inside-commit");
        this.settled = false;
      };
      // As readable as the files that it describes, so that a back-up of the folder has both.
      await replaceFile(join(this.home, STATE_FILE), JSON.stringify(state), { mode: 0o666, beforeRename });
      reach("commit-durable");
      for (const [name, file] of staged) await rename(this.pathOf(name, file), join(this.folder, name));
      if (staged.length > 0) await flushToDisk(this.folder);
      const renamed = Object.fromEntries(staged.map(([name, { length, shards }]) => [name, { length, shards }]));
      this.state = { ...state, files: { ...state.files, ...renamed } };
      this.settled = true;
      for (const file of spent) await this.removeStaged(file);
    } finally {
      await lock?.release();
    }
  }

  /** Only a staged file that no committed state refers to may go. */
  async removeStaged({ staged }: FileState): Promise<void> {
    const isCommitted = Object.values(this.state.staging).some((file) => file.staged === staged);
    if (!isCommitted) await rm(join(this.home, staged!), { force: true });
  }

  /** `rollBack` takes uncommitted lines away now, rather than leaving them to the next attempt. */
  async close(rollBack: boolean): Promise<void> {
    // What cannot be tidied here is tidied by the next attempt's recovery.
    if (rollBack && this.settled) await this.recover().catch(() => {});
    await this.lock.release();
  }

  private async load(): Promise<void> {
    const state = await readState(this.home);
    this.state = { ...state, epoch: state.epoch + 1 };
  }

  private async recover(): Promise<void> {
    const files: Record<string, FileState> = {};
    for (const [name, file] of Object.entries(this.state.files)) {
      const path = join(this.folder, name);
      const claim = this.claimPath(name);
      // Once a user has removed a file, another connection may have taken its name.
      if (!existsSync(claim) || readFileSync(claim, "utf8") !== this.connectionId) continue;
      if (file.staged && existsSync(this.pathOf(name, file))) {
        await rename(this.pathOf(name, file), path);
        await flushToDisk(this.folder);
      }
      if (!existsSync(path)) continue;
      const { size } = statSync(path);
      if (size < file.length || (size > file.length && !(await isUncommitted(path, file.length)))) {
        throw new RowtideError("FILE_EDITED", `${path} has ${size} bytes, but ${file.length} were written to it.`, {
          hint: "Put the file back as it was, or move it away to start a new one with a full copy.",
        });
      }
      if (size > file.length) await truncate(path, file.length);
      files[name] = { length: file.length, shards: file.shards };
    }
    const staging: Record<string, FileState> = {};
    for (const [name, file] of Object.entries(this.state.staging)) {
      const path = this.pathOf(name, file);
      if (!existsSync(path) || (await stat(path)).size < file.length) continue;
      await truncate(path, file.length);
      staging[name] = file;
    }
    this.state = { ...this.state, files, staging };
    for (const staged of await readdir(this.home))
      if (staged.endsWith(STAGED_SUFFIX)) await this.removeStaged({ length: 0, staged });
  }

  private claimPath(name: string): string {
    return join(this.folder, STATE_FOLDER, `${shortHash(name, 32)}.owner`);
  }
}

/** Whether what follows `length` starts like a line of Rowtide's, or is the zeros that a power cut can leave. */
async function isUncommitted(path: string, length: number): Promise<boolean> {
  const tail = await text(createReadStream(path, { start: length, end: length + LINE_START.length - 1 }));
  return LINE_START.startsWith(tail.split("\0")[0]!);
}
