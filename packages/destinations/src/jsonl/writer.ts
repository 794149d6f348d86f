import { createReadStream, createWriteStream } from "node:fs";
import { stat } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import type {
  Batch,
  CheckpointChanges,
  CheckpointEntries,
  Owner,
  PublishMode,
  Reshaping,
  RunContext,
  TableName,
  Target,
  TargetName,
  Writer,
} from "@rowtide/core";
import { Appender } from "../files/appender.ts";
import { type FileState, Ledger } from "./ledger.ts";
import { encodeLines } from "./lines.ts";
import { intoShard, type Rewrite, withoutShard } from "./shards.ts";

/** Each commit costs several flushes to disk, so they are spaced. */
const COMMIT_INTERVAL_MS = 250;

export function fileName({ name }: TableName): string {
  return `_airbyte_raw_${name}.jsonl`;
}

function stagingName(target: TargetName): string {
  return target.shard ? `${fileName(target)}/${target.shard.value}` : fileName(target);
}

export class JsonlWriter implements Writer {
  readonly checkpoint: CheckpointEntries;
  readonly writesWhileCommitting = true;
  readonly takesSmallBatches = true;
  private readonly ledger: Ledger;
  /** The files that this transaction has written, as they stand now. */
  private readonly written = new Map<string, FileState>();
  /** The same for the transaction that is being committed. */
  private committing = new Map<string, FileState>();
  private underWay: Promise<void> = Promise.resolve();
  private readonly staging: Map<string, FileState>;
  private readonly appender = new Appender();
  private emittedAt: number;
  private committedAt = Date.now();

  private constructor(ledger: Ledger) {
    this.ledger = ledger;
    this.checkpoint = ledger.checkpoint;
    this.staging = ledger.staging;
    this.emittedAt = ledger.emittedAt;
  }

  static async begin(folder: string, connectionId: string, context: RunContext): Promise<JsonlWriter> {
    return new JsonlWriter(await Ledger.open(folder, connectionId, context));
  }

  owner(target: TableName): Owner {
    return this.ledger.owner(fileName(target));
  }

  async stage(target: Target): Promise<void> {
    await this.underWay;
    this.staging.set(stagingName(target), await this.ledger.createStaged());
  }

  hasStaged(target: TargetName): boolean {
    return this.staging.has(stagingName(target));
  }

  async discardStaged(target: TargetName): Promise<void> {
    this.staging.delete(stagingName(target));
  }

  async writeStaged(target: Target, batch: Batch): Promise<void> {
    const name = stagingName(target);
    await this.extend(this.staging, name, this.staging.get(name)!, target, batch);
  }

  async publish(target: Target, previous: Reshaping | null, mode: PublishMode): Promise<void> {
    await this.underWay;
    const name = fileName(target);
    const staged = this.staging.get(stagingName(target))!;
    if (previous && (mode === "append" || target.shard)) {
      if (mode !== "append") await this.empty(target);
      await this.appender.flush();
      const file = this.current(name);
      const stagedPath = this.ledger.pathOf(name, staged);
      await pipeline(
        createReadStream(stagedPath, { highWaterMark: 1 << 20 }),
        createWriteStream(this.ledger.pathOf(name, file), { flags: "a" }),
      );
      this.written.set(name, { ...file, length: file.length + staged.length });
      await this.ledger.removeStaged(staged);
    } else {
      this.written.set(name, staged);
    }
    this.staging.delete(stagingName(target));
    this.noteShard(target);
  }

  /** Each line names its own fields, so there is nothing to alter until a file comes to have shards. */
  async alter(target: Target, { before }: Reshaping): Promise<void> {
    if (!target.shard || before.shard) return;
    await this.underWay;
    await this.rewrite(fileName(target), intoShard(target.shard));
    this.noteShard(target);
  }

  async append(target: Target, batch: Batch): Promise<void> {
    const name = fileName(target);
    // Lines can be added to a file while it is flushed, but not while it is renamed.
    if (this.committing.get(name)?.staged) await this.underWay;
    await this.extend(this.written, name, this.current(name), target, batch);
  }

  mergeStaged(): Promise<void> {
    return this.merge();
  }

  merge(): Promise<void> {
    throw new Error("A file of JSON lines cannot hold a mirror");
  }

  async empty(target: Target): Promise<void> {
    await this.underWay;
    const [name, { shard }] = [fileName(target), target];
    if (!shard) this.written.set(name, await this.ledger.createStaged());
    else if (this.current(name).shards?.includes(shard.value)) await this.rewrite(name, withoutShard(shard));
  }

  isDue(): boolean {
    return Date.now() - this.committedAt >= COMMIT_INTERVAL_MS;
  }

  commit({ entries }: CheckpointChanges): Promise<void> {
    const { emittedAt } = this;
    const [files, staging] = [new Map(this.written), new Map(this.staging)];
    this.committing = files;
    this.written.clear();
    this.committedAt = Number.POSITIVE_INFINITY;
    this.underWay = this.appender.flush().then(async () => {
      await this.ledger.commit(files, staging, entries, emittedAt);
      this.committing = new Map();
      this.committedAt = Date.now();
    });
    // The next commit is where the failure is reported.
    this.underWay.catch(() => {
      this.committedAt = 0;
    });
    return this.underWay;
  }

  async close(): Promise<void> {
    // No write may land after the ledger has cut the files back and let go of its lock.
    await Promise.allSettled([this.appender.flush(), this.underWay]);
    await this.ledger.close(this.written.size + this.committing.size + this.staging.size > 0);
  }

  private current(name: string): FileState {
    return this.written.get(name) ?? this.committing.get(name) ?? this.ledger.committed(name)!;
  }

  private noteShard(target: Target): void {
    const file = this.current(fileName(target));
    const shards = target.shard && [...new Set(file.shards).add(target.shard.value)];
    if (shards) this.written.set(fileName(target), { ...file, shards });
  }

  private async rewrite(name: string, rewrite: Rewrite): Promise<void> {
    await this.appender.flush();
    const [file, next] = [this.current(name), await this.ledger.createStaged()];
    const path = this.ledger.pathOf(name, next);
    await pipeline(createReadStream(this.ledger.pathOf(name, file)), rewrite, createWriteStream(path));
    this.written.set(name, { ...file, ...next, length: (await stat(path)).size });
    if (file.staged) await this.ledger.removeStaged(file);
  }

  private async extend(
    files: Map<string, FileState>,
    name: string,
    file: FileState,
    target: Target,
    batch: Batch,
  ): Promise<void> {
    this.emittedAt = Math.max(this.emittedAt, Date.now());
    const lines = encodeLines(batch, this.emittedAt, target.shard);
    // Noted first, so that closing after a write that failed half-way cuts it off.
    files.set(name, { ...file, length: file.length + lines.length });
    await this.appender.append(this.ledger.pathOf(name, file), lines);
  }
}
