import { existsSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { constants } from "node:os";
import { basename, dirname, join } from "node:path";
import type { DuckDBConnection } from "@duckdb/node-api";
import { INTERNAL_PREFIX, makeRoom, quoteText, RowtideError, type RunContext, toRowtideError } from "@rowtide/core";
import { STATE_FOLDER } from "../files/local-path.ts";
import { lockFile, waitUntilFree } from "../files/lock.ts";
import type { Query } from "../sql/bookkeeping.ts";
import { ANY_ORDER, type Engine, startEngine } from "./engine.ts";
import { dropCachedBlocks, MemoryLimit, outOfMemory, USUAL_LIMIT } from "./memory-limit.ts";
import { Questions } from "./questions.ts";
import { NO_VACUUM } from "./vacuum.ts";

/** An idle connection gives up its engine, so nothing in one may have to outlast a commit. */
const REST_AFTER_MS = 2500;
export const ALIAS = `${INTERNAL_PREFIX}file`;
const { EAGAIN, EACCES, ENOSPC, EDQUOT, EFBIG } = constants.errno;
/** By file, the limit for the next attempt, where one has run out of memory too late to try again. */
const carriedLimits = new Map<string, MemoryLimit>();

/** What DuckDB's errors say under `errors_as_json`. */
interface Report {
  readonly exception_type?: string;
  readonly exception_message: string;
  readonly errno?: string;
}

/** A DuckDB file that is opened only for moments, since no other program can open it meanwhile. */
export class DuckdbFile {
  readonly path: string;
  /** Where Rowtide keeps its lock and the rows that wait to be loaded. */
  readonly sideFolder: string;
  /** For reads outside a commit. Let them rest before `close`. */
  readonly questions = new Questions((use) => this.open(use, USUAL_LIMIT));
  private engine: Engine | undefined;
  private resting: NodeJS.Timeout | undefined;
  readonly context: RunContext;
  private readonly workingLimit: MemoryLimit;
  /** Apart from the other, since closing fills whatever it is given with the blocks that it reads. */
  private readonly closingLimit = new MemoryLimit();
  private limitBytes = USUAL_LIMIT;
  /** Whether the present use of the file has got as far as a commit or a failed close, after which it must not be repeated. */
  private isFinal = false;

  private constructor(path: string, context: RunContext) {
    this.path = path;
    this.sideFolder = sideFolderOf(path);
    this.context = context;
    this.workingLimit = carriedLimits.get(path) ?? new MemoryLimit();
  }

  /** `path` must be real, so that all who write one file take one lock. */
  static async prepare(path: string, context: RunContext): Promise<DuckdbFile> {
    await mkdir(sideFolderOf(path), { recursive: true });
    return new DuckdbFile(path, context);
  }

  /**
   * Opens the file, waiting for whoever has it, and closes it with nothing left in its write-ahead log. `use` runs one
   * transaction, and is run again if that needs more memory.
   */
  async whileOpen<Result>(use: (query: Query) => Promise<Result>, leastLimit = USUAL_LIMIT): Promise<Result> {
    await this.questions.rest();
    return this.open(use, leastLimit);
  }

  private async open<Result>(use: (query: Query) => Promise<Result>, leastLimit: number): Promise<Result> {
    // DuckDB's own lock is per process, and two writers in one process would overwrite each other.
    const lock = await lockFile(lockPathOf(this.path), `another sync to finish with ${this.path}`, this.context);
    clearTimeout(this.resting);
    try {
      this.engine ??= await startEngine(join(this.sideFolder, "spill"));
      if (!existsSync(this.path)) await this.create();
      for (;;) {
        const limit = this.workingLimit.bytes(leastLimit);
        this.isFinal = false;
        try {
          const result = await this.openFor(use, leastLimit);
          carriedLimits.delete(this.path);
          return result;
        } catch (error) {
          const raised = this.workingLimit.bytes(leastLimit);
          if (raised === limit) throw error;
          carriedLimits.set(this.path, this.workingLimit);
          if (this.isFinal) throw error;
          this.context.log.info(`DuckDB's memory limit rises to ${raised / 2 ** 20} MB for this sync.`);
        }
      }
    } finally {
      this.resting = setTimeout(() => this.close(), REST_AFTER_MS).unref();
      await lock.release();
    }
  }

  close(): void {
    clearTimeout(this.resting);
    this.engine?.connection.closeSync();
    this.engine?.instance.closeSync();
    this.engine = undefined;
  }

  private get connection(): DuckDBConnection {
    return this.engine!.connection;
  }

  /** In a draft, since a full disk or a crash would leave half a header, which DuckDB can never open. */
  private async create(): Promise<void> {
    const draft = join(this.sideFolder, "draft");
    // The write-ahead log of a removed file would be taken for the new one's.
    for (const leftover of [draft, `${this.path}.wal`]) await rm(leftover, { force: true });
    await this.query(`ATTACH ${quoteText(draft)} AS ${ALIAS} (TYPE duckdb); DETACH ${ALIAS}`);
    await rename(draft, this.path);
  }

  /** A rollback does not undo all of a statement that ran out of memory, so each try opens the file anew. */
  private async openFor<Result>(use: (query: Query) => Promise<Result>, leastLimit: number): Promise<Result> {
    const { signal } = this.context;
    const interrupt = (): void => this.connection.interrupt();
    await this.limitMemory(this.workingLimit.bytes(leastLimit));
    await waitUntilFree(() => this.attach(), this.context);
    // Even one changed row may make DuckDB read large values, and engines that were closed hold memory until this.
    makeRoom(0);
    signal.addEventListener("abort", interrupt);
    try {
      return await use(this.query);
    } catch (error) {
      // There may be no transaction to roll back.
      await this.connection.run("ROLLBACK").catch(() => {});
      throw error;
    } finally {
      signal.removeEventListener("abort", interrupt);
      await this.detach(leastLimit);
    }
  }

  private readonly query: Query = async <Row extends object>(sql: string) => {
    this.context.signal.throwIfAborted();
    this.isFinal ||= sql === "COMMIT";
    try {
      return (await this.connection.runAndReadAll(sql)).getRowObjectsJS() as Row[];
    } catch (error) {
      throw this.explain(reportOf(error));
    }
  };

  /**
   * For statements that may carry large values from table to table, within `whileOpen`. Where they have made the limit
   * rise, the blocks that each has read are dropped before the next, which would otherwise hold one more copy.
   */
  async runSparingly(sql: string): Promise<void> {
    if (this.limitBytes <= USUAL_LIMIT) return void (await this.query(sql));
    // A limit that cannot be met is an error, which would end the transaction of the connection that set it.
    const aside = await this.engine!.instance.connect();
    try {
      const statements = await this.connection.extractStatements(sql);
      for (let index = 0; index < statements.count; index++) {
        const statement = await statements.prepare(index);
        await statement.run().finally(() => statement.destroySync());
        await dropCachedBlocks(aside, this.limitBytes);
      }
    } catch (error) {
      throw this.explain(reportOf(error));
    } finally {
      aside.closeSync();
    }
  }

  /** Returns the reason to wait, if there is one. */
  private async attach(): Promise<string | null> {
    try {
      await this.connection.run(`${this.attaching}; USE ${ALIAS}; ${ANY_ORDER}; ${NO_VACUUM}`);
      return null;
    } catch (error) {
      const report = reportOf(error);
      const { errno, exception_message: message } = report;
      if (isOutOfMemory(report)) throw this.outOfMemory();
      if (Number(errno) === EAGAIN) {
        const holder = /held in (.*?PID \d+\)?)/.exec(message)?.[1];
        return `Waiting for another program to close ${this.path}${holder ? `: ${holder}` : ""}. DuckDB lets no one write a file that is open.`;
      }
      throw new RowtideError("DUCKDB_CANNOT_OPEN", `${this.path} cannot be opened: ${message}`, {
        hint:
          Number(errno) === EACCES
            ? "Give the user that runs Rowtide write access to it."
            : "Name a DuckDB file, or one that does not exist yet.",
        retryable: [ENOSPC, EDQUOT, EFBIG].includes(Number(errno)),
        cause: error,
      });
    }
  }

  private get attaching(): string {
    return `ATTACH IF NOT EXISTS ${quoteText(this.path)} AS ${ALIAS} (TYPE duckdb)`;
  }

  /** A close that fails leaves what was committed in the write-ahead log, from which the next try takes it. */
  private async detach(leastLimit: number): Promise<void> {
    for (let isRepeat = false; ; isRepeat = true) {
      try {
        await this.limitMemory(this.closingLimit.bytes(leastLimit));
        if (isRepeat) await this.connection.run(this.attaching);
        await this.connection.run(`USE memory; DETACH ${ALIAS}`);
        return;
      } catch (error) {
        const report = reportOf(error);
        if (isOutOfMemory(report) && this.closingLimit.raiseAbove(this.limitBytes)) continue;
        this.isFinal = true;
        // The file must be closed before its lock is released.
        this.close();
        throw this.explain(report);
      }
    }
  }

  private async limitMemory(bytes: number): Promise<void> {
    this.limitBytes = bytes;
    await this.connection.run(`SET memory_limit = '${bytes}B'`);
  }

  private outOfMemory(): RowtideError {
    return outOfMemory(this.path, this.limitBytes, this.workingLimit.raiseAbove(this.limitBytes));
  }

  private explain(report: Report): RowtideError {
    if (isOutOfMemory(report)) return this.outOfMemory();
    const { exception_type: type, exception_message: message } = report;
    const passing = type === "IO" || type === "FATAL" || type === "TransactionContext";
    // Further lines quote rows, which do not belong in logs.
    return new RowtideError("DUCKDB_ERROR", `DuckDB, writing ${this.path}: ${message.split("\n")[0]}`, {
      hint: passing
        ? "Check that the disk has room."
        : "If the table was altered or indexed by hand, undo that, or drop the table to have it copied again.",
      retryable: passing,
    });
  }
}

export function lockPathOf(path: string): string {
  return join(sideFolderOf(path), "lock");
}

function sideFolderOf(path: string): string {
  return join(dirname(path), STATE_FOLDER, basename(path));
}

/** A failed commit or checkpoint has a type of its own, and only quotes its cause. */
function isOutOfMemory({ exception_type: type, exception_message: message }: Report): boolean {
  // A full disk for spilling has the same type.
  if (message.includes("max_temp_directory_size")) return false;
  return type === "Out of Memory" || /(could not allocate|failed to pin) block|failed to allocate data/.test(message);
}

export function reportOf(error: unknown): Report {
  const { message } = toRowtideError(error);
  try {
    return JSON.parse(message.slice(message.indexOf("{")));
  } catch {
    return { exception_message: message };
  }
}
