import { mkdir } from "node:fs/promises";
import { constants } from "node:os";
import { basename, dirname, join } from "node:path";
import type { DuckDBConnection, DuckDBInstance } from "@duckdb/node-api";
import { INTERNAL_PREFIX, quoteText, RowtideError, type RunContext, toRowtideError } from "@rowtide/core";
import { STATE_FOLDER } from "../files/local-path.ts";
import { lockFile, waitUntilFree } from "../files/lock.ts";
import type { Query } from "../sql/bookkeeping.ts";

const ALIAS = `${INTERNAL_PREFIX}file`;
const { EAGAIN, EACCES, ENOSPC } = constants.errno;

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
  private readonly instance: DuckDBInstance;
  private readonly connection: DuckDBConnection;
  private readonly context: RunContext;

  private constructor(path: string, instance: DuckDBInstance, connection: DuckDBConnection, context: RunContext) {
    this.path = path;
    this.sideFolder = sideFolderOf(path);
    this.instance = instance;
    this.connection = connection;
    this.context = context;
  }

  /** `path` must be real, so that all who write one file take one lock. */
  static async prepare(path: string, context: RunContext): Promise<DuckdbFile> {
    await mkdir(sideFolderOf(path), { recursive: true });
    // Loaded on first use: the library is large, and many processes never need it.
    const { DuckDBInstance } = await import("@duckdb/node-api");
    const instance = await DuckDBInstance.create(":memory:", {
      autoinstall_known_extensions: "false",
      // By default a new file could be read only by this version and later ones.
      storage_compatibility_version: "v1.0.0",
      memory_limit: "2GB",
      temp_directory: join(sideFolderOf(path), "spill"),
    });
    const connection = await instance.connect();
    await connection.run("SET errors_as_json = true; SET TimeZone = 'UTC'");
    return new DuckdbFile(path, instance, connection, context);
  }

  /** Opens the file, waiting for whoever has it, and closes it with nothing left in its write-ahead log. */
  async whileOpen<Result>(use: (query: Query) => Promise<Result>): Promise<Result> {
    const { signal } = this.context;
    // DuckDB's own lock is per process, and two writers in one process would overwrite each other.
    const lock = await lockFile(
      join(this.sideFolder, "lock"),
      `another sync to finish with ${this.path}`,
      this.context,
    );
    const interrupt = (): void => this.connection.interrupt();
    try {
      await waitUntilFree(() => this.attach(), this.context);
      signal.addEventListener("abort", interrupt);
      try {
        return await use(this.query);
      } catch (error) {
        // There may be no transaction to roll back.
        await this.connection.run("ROLLBACK").catch(() => {});
        throw error;
      } finally {
        signal.removeEventListener("abort", interrupt);
        await this.detach();
      }
    } finally {
      await lock.release();
    }
  }

  close(): void {
    this.connection.closeSync();
    this.instance.closeSync();
  }

  private readonly query: Query = async <Row extends object>(sql: string) => {
    this.context.signal.throwIfAborted();
    try {
      return (await this.connection.runAndReadAll(sql)).getRowObjectsJS() as Row[];
    } catch (error) {
      throw this.explain(reportOf(error));
    }
  };

  /** Returns the reason to wait, if there is one. */
  private async attach(): Promise<string | null> {
    try {
      await this.connection.run(`ATTACH ${quoteText(this.path)} AS ${ALIAS} (TYPE duckdb); USE ${ALIAS}`);
      return null;
    } catch (error) {
      const { errno, exception_message: message } = reportOf(error);
      if (Number(errno) === EAGAIN) {
        const holder = /held in (.*?PID \d+\)?)/.exec(message)?.[1];
        return `Waiting for another program to close ${this.path}${holder ? `: ${holder}` : ""}. DuckDB lets no one write a file that is open.`;
      }
      throw new RowtideError("DUCKDB_CANNOT_OPEN", `${this.path} cannot be opened: ${message}`, {
        hint:
          Number(errno) === EACCES
            ? "Give the user that runs Rowtide write access to it."
            : "Name a DuckDB file, or one that does not exist yet.",
        retryable: Number(errno) === ENOSPC,
        cause: error,
      });
    }
  }

  private async detach(): Promise<void> {
    try {
      await this.connection.run(`USE memory; DETACH ${ALIAS}`);
    } catch (error) {
      // The file must be closed before its lock is released.
      this.close();
      throw this.explain(reportOf(error));
    }
  }

  private explain({ exception_type: type, exception_message: message }: Report): RowtideError {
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

function sideFolderOf(path: string): string {
  return join(dirname(path), STATE_FOLDER, basename(path));
}

function reportOf(error: unknown): Report {
  const { message } = toRowtideError(error);
  try {
    return JSON.parse(message.slice(message.indexOf("{")));
  } catch {
    return { exception_message: message };
  }
}
