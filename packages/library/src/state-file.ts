import { randomBytes, randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readFile, realpath } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import {
  type CheckpointEntries,
  type CheckpointStore,
  formatTooNew,
  type HeldCheckpoint,
  type Json,
  type Reader,
  RowtideError,
  type StreamSettings,
  toRowtideError,
} from "@rowtide/core";
import { type FileLock, lockFile, replaceFile } from "@rowtide/destinations/files";

const FORMAT_VERSION = 1;
/** Long enough for a process that is being replaced to end. */
const LOCK_PATIENCE_MS = 2000;
const NO_LOG = { info() {}, warn() {} };

interface State {
  readonly rowtideState: number;
  /** Names the slot, the publication, and this connection at its destination. */
  readonly id: string;
  /** `changes`, or the type of the destination. */
  readonly usedFor: string;
  readonly hashKey: string;
  /** What each of the program's tables was found to mean, by a hash of how it was given. */
  readonly streams: Readonly<Record<string, StreamSettings>>;
  readonly checkpoint: Readonly<Record<string, Json>>;
  /** See `Marks`. */
  readonly acknowledged?: unknown;
}

/** All that a program keeps between its runs, in one file that is replaced whole. One run holds it at a time. */
export class StateFile implements CheckpointStore {
  /** Null for a run that keeps nothing. */
  private readonly path: string | null;
  state: State;
  /** Who the destination takes this for, where that must outlast the file. Default: the file's identity. */
  owner: string | undefined;
  /** Which of its source's readers this is, where the source is not its own. */
  ordinal = 1;
  private lock: FileLock | null;
  private text: string;
  private lastWrite: Promise<void> = Promise.resolve();
  private nextWrite: Promise<void> | undefined;

  private constructor(path: string | null, lock: FileLock | null, text: string, state: State) {
    this.path = path;
    this.lock = lock;
    this.text = text;
    this.state = state;
  }

  /** Without `usedFor`, the file may be for any use. */
  static async hold(given: string, usedFor?: string, mustExist = !usedFor): Promise<StateFile> {
    let lock: FileLock | undefined;
    try {
      const path = existsSync(given) ? await realpath(given) : resolve(given);
      if (mustExist && !existsSync(path)) throw notState(path, "does not exist");
      await mkdir(dirname(path), { recursive: true });
      lock = await takeLock(path);
      const text = await textOf(path);
      const file = new StateFile(path, lock, text, text === "" && usedFor ? newState(usedFor) : parseState(text, path));
      if (usedFor && file.state.usedFor !== usedFor) throw otherUse(path, file.state.usedFor);
      // The identity comes first: a slot that no file names would hold the source's log for ever.
      if (text === "") await file.update({});
      return file;
    } catch (error) {
      await lock?.release();
      throw error instanceof RowtideError ? error : unusable(given, error);
    }
  }

  static inMemory(usedFor: string): StateFile {
    return new StateFile(null, null, "", newState(usedFor));
  }

  /** Reads a file that a run may be holding. Null if there is none. */
  static async peek(path: string): Promise<State | null> {
    const text = await textOf(path);
    return text === "" ? null : parseState(text, path);
  }

  get reader(): Reader {
    return { connectionId: this.owner ?? this.state.id, ordinal: this.ordinal };
  }

  /** Resolves once the change is on disk. Those that come during a write share the next one. */
  update(change: Partial<State>): Promise<void> {
    this.state = { ...this.state, ...change };
    if (this.nextWrite) return this.nextWrite;
    this.nextWrite = this.lastWrite.then(() => {
      this.nextWrite = undefined;
      return this.write();
    });
    this.lastWrite = this.nextWrite.catch(() => {});
    return this.nextWrite;
  }

  store(entries: CheckpointEntries): Promise<void> {
    return this.update({ checkpoint: { ...this.state.checkpoint, ...Object.fromEntries(entries) } });
  }

  /** No attempt can be taken over: the lock shuts out other runs, and this one's attempts follow one another. */
  async open(): Promise<HeldCheckpoint> {
    return {
      entries: new Map(Object.entries(this.state.checkpoint)),
      save: async (entries) => (entries.size > 0 ? this.store(entries) : undefined),
      close: () => this.lastWrite,
    };
  }

  /** It can still be updated afterwards, as long as no other run has used it. */
  letGo(): Promise<void> {
    this.lastWrite = this.lastWrite.then(async () => {
      await this.lock?.release();
      this.lock = null;
    });
    return this.lastWrite;
  }

  private async write(): Promise<void> {
    if (this.path === null) return;
    const briefLock = this.lock ? null : await takeLock(this.path);
    try {
      if (briefLock && (await textOf(this.path)) !== this.text) throw inUse(this.path);
      const text = JSON.stringify(this.state);
      if (text !== this.text) await replaceFile(this.path, text);
      this.text = text;
    } catch (error) {
      throw toRowtideError(error, `Writing ${this.path}`);
    } finally {
      await briefLock?.release();
    }
  }
}

function newState(usedFor: string): State {
  const hashKey = randomBytes(32).toString("hex");
  return { rowtideState: FORMAT_VERSION, id: randomUUID(), usedFor, hashKey, streams: {}, checkpoint: {} };
}

async function textOf(path: string): Promise<string> {
  return existsSync(path) ? readFile(path, "utf8") : "";
}

function parseState(text: string, path: string): State {
  let state: State | null = null;
  try {
    state = JSON.parse(text);
  } catch {
    // Refused below. The parser's message would quote the file, which holds a key.
  }
  if (state && state.rowtideState > FORMAT_VERSION) throw formatTooNew(path);
  if (state?.rowtideState === FORMAT_VERSION && state.id && state.streams && state.checkpoint) return state;
  throw notState(path, "is damaged, or is no state file of Rowtide's");
}

async function takeLock(path: string): Promise<FileLock> {
  const signal = AbortSignal.timeout(LOCK_PATIENCE_MS);
  return lockFile(`${path}.lock`, path, { signal, log: NO_LOG }).catch((error: unknown) => {
    throw signal.aborted ? inUse(path) : error;
  });
}

function inUse(path: string): RowtideError {
  return new RowtideError("STATE_FILE_IN_USE", `Another run has taken ${path}.`, {
    hint: "Stop that one first, or give each its own state file.",
  });
}

function notState(path: string, fault: string): RowtideError {
  return new RowtideError("STATE_FILE_INVALID", `${path} ${fault}.`, {
    hint: "Give the path of the state file that earlier runs have used. A new path starts from the beginning.",
  });
}

function unusable(path: string, cause: unknown): RowtideError {
  return new RowtideError("STATE_FILE_INVALID", toRowtideError(cause, `Opening ${path}`).message, {
    hint: "Give the path of a file in a folder that this user can write to.",
    cause,
  });
}

function otherUse(path: string, usedFor: string): RowtideError {
  const use = usedFor === "changes" ? "changes()" : `a sync to ${usedFor}`;
  return new RowtideError("STATE_FILE_IN_USE", `${path} holds the progress of ${use}.`, {
    hint: "Give each use its own state file. Two that shared one would each miss what the other has read.",
  });
}
