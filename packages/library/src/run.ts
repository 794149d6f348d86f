import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type ConnectionSettings,
  type Destination,
  findStream,
  type Source,
  type SyncMode,
  tableId,
  toRowtideError,
} from "@rowtide/core";
import { continueSync, type Job, runJob, type StreamProgress, type Verification } from "@rowtide/engine";
import type { SharedOptions } from "./options.ts";
import type { StateFile } from "./state-file.ts";
import { chooseStreams } from "./streams.ts";

/** A continuous run goes on at the last of these for ever. */
const RETRY_DELAYS_MS = [250, 1000, 3000, 10_000, 30_000];
const PARKED = Symbol("parked");

export interface RunParts {
  readonly source: Source;
  readonly destination: Destination;
  readonly file: StateFile;
  readonly options: SharedOptions;
  readonly naming: Pick<ConnectionSettings, "prefix" | "namespaceDefinition" | "namespaceFormat">;
  readonly signal: AbortSignal;
  /** The mode of each table that is given none. */
  readonly syncMode?: SyncMode;
  /** Whether the destination is the source's own database, where "all tables" must not take in those that were written. */
  readonly writesToSource?: boolean;
  /** In place of a sync. */
  readonly comparison?: { readonly type: "verify" | "repair"; readonly only?: readonly string[] };
  /** Whether a fault before both ends have first answered ends the run, as someone at a terminal would want. */
  readonly failsFast?: boolean;
  onProgress?(progress: StreamProgress): void;
  /** Told the settings before the first row is read. */
  onSettings?(connection: ConnectionSettings): void;
  onCaughtUp?(): void;
}

/** Does for a program what the worker does for a connection: runs the engine, and tries again after passing faults. */
export class Run {
  /** The rows and changes that were committed. */
  rows = 0;
  verification: Verification | undefined;
  private readonly parts: RunParts;
  private connection: ConnectionSettings | undefined;
  /** The job that is yet to succeed. It keeps its id, so that a retry repeats no finished copy. */
  private job: Pick<Job, "id" | "type"> | null;
  private failures = 0;
  private hasBegun = false;

  constructor(parts: RunParts) {
    const { refresh, continuous } = parts.options;
    this.parts = parts;
    const type = parts.comparison?.type ?? (refresh ? "refresh" : "sync");
    this.job = refresh || !continuous ? { id: randomUUID(), type } : null;
  }

  /** Throws a RowtideError, or the signal's reason. */
  async toTheEnd(): Promise<void> {
    const { signal, options } = this.parts;
    for (;;) {
      try {
        signal.throwIfAborted();
        return await this.attempt();
      } catch (error) {
        signal.throwIfAborted();
        const fault = toRowtideError(error);
        const delay = RETRY_DELAYS_MS[this.failures++] ?? (options.continuous ? RETRY_DELAYS_MS.at(-1) : undefined);
        if (!fault.retryable || delay === undefined || (this.parts.failsFast && !this.hasBegun)) throw fault;
        options.log.warn(`${fault.code}: ${fault.message} ${fault.hint} Trying again in ${delay / 1000} s.`);
        await sleep(delay, null, { signal }).catch(() => {});
      }
    }
  }

  private async attempt(): Promise<void> {
    const { source, destination, file, options, signal } = this.parts;
    this.connection ??= await this.settings();
    const base = { source, destination, reader: file.reader, connection: this.connection, log: options.log, signal };
    const only = this.parts.comparison?.only?.map((name) => findStream(name, base.connection.streams));
    for (;;) {
      const job = this.job && { ...base, ...this.job, only, resumesParked: true, onProgress: this.counter() };
      if (job) this.verification = (await runJob(job)).verification;
      this.job = null;
      if (!options.continuous) return this.parts.onCaughtUp?.();
      await this.streamUntilParked(base);
      // A program has no page that would show a parked stream. So a job tries it again, and throws if that fails.
      this.job = { id: randomUUID(), type: "sync" };
    }
  }

  private async streamUntilParked(base: Omit<Job, "id" | "type" | "onProgress">): Promise<void> {
    const ending = new AbortController();
    const end = (): void => ending.abort(base.signal.reason);
    const count = this.counter();
    base.signal.throwIfAborted();
    base.signal.addEventListener("abort", end);
    try {
      await continueSync({
        ...base,
        signal: ending.signal,
        onProgress(progress) {
          count(progress);
          if (progress.state === "parked") ending.abort(PARKED);
        },
        onCaughtUp: () => {
          this.failures = 0;
          this.parts.onCaughtUp?.();
          this.parts.options.onCaughtUp?.();
        },
      });
    } catch (error) {
      if (error !== PARKED) throw error;
    } finally {
      base.signal.removeEventListener("abort", end);
    }
  }

  /** For one call of the engine, whose counts start at zero. */
  private counter(): (progress: StreamProgress) => void {
    const counted = new Map<string, number>();
    return (progress) => {
      this.hasBegun = true;
      this.parts.onProgress?.(progress);
      const more = progress.committedRows - (counted.get(tableId(progress)) ?? 0);
      if (more <= 0) return;
      counted.set(tableId(progress), progress.committedRows);
      this.rows += more;
      this.failures = 0;
    };
  }

  private async settings(): Promise<ConnectionSettings> {
    const { file, options, naming, signal } = this.parts;
    const { routes, continuous, refreshSeconds, pollSeconds } = options;
    const connection = {
      ...(await chooseStreams(this.parts)),
      ...naming,
      routes,
      hashKey: file.state.hashKey,
      schemaPolicy: options.nonBreakingSchemaUpdatesBehavior,
      continuous: continuous ? { refreshSeconds, pollSeconds } : undefined,
    };
    signal.throwIfAborted();
    this.parts.onSettings?.(connection);
    return connection;
  }
}
