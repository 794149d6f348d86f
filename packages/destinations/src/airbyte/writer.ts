import type { Program } from "@rowtide/airbyte";
import {
  type Batch,
  type CheckpointChanges,
  type CheckpointEntries,
  displayName,
  type HeldCheckpoint,
  type NetChanges,
  type Owner,
  type PublishMode,
  RowtideError,
  type RunContext,
  reach,
  type Target,
  type TargetName,
  tableId,
  type Writer,
} from "@rowtide/core";
import { encodeRecords } from "./records.ts";
import { type Extent, Spool } from "./spool.ts";
import { write } from "./write.ts";

/** The writer's own entry in the checkpoint. */
const NUMBERING = "airbyte";
/** Starting a connector is costly, so it runs for at most a quarter of the time, unless this much is waiting. */
const [FIRST_PAUSE_MS, LEAST_PAUSE_MS, PAUSES_PER_RUN, MOST_WAITING_BYTES] = [10_000, 1000, 3, 1024 ** 3];

/** It is stored before each `write`, so that a retry is never taken for more of a failed one. */
type Numbering = {
  readonly syncId: number;
  readonly emittedAt: number;
  /** Of each table that rows may have been sent to. */
  readonly generations: Readonly<Record<string, number>>;
  /** The tables that a `write` was to replace, until a commit of theirs is stored. */
  readonly replacing: readonly string[];
};

interface Waiting {
  readonly target: Target;
  readonly extents: Extent[];
  readonly replaces: boolean;
}

/**
 * A connector that knows no generations replaces rows only in `overwrite` mode, which does not deduplicate. So a mirror
 * is replaced by the rows of its copy, and the changes follow in another `write`.
 */
function inSteps(waiting: Waiting): { first?: Waiting; second?: Waiting } {
  const { target, extents, replaces } = waiting;
  if (!replaces || target.key.length === 0) return { second: waiting };
  // A row that was copied after a change of its key must not be undone by that change, so the order is kept.
  const change = extents.findIndex(({ isCopied }) => !isCopied);
  return {
    first: { target: { ...target, key: [] }, extents: change < 0 ? extents : extents.slice(0, change), replaces },
    second: change < 0 ? undefined : { target, extents: extents.slice(change), replaces: false },
  };
}

/**
 * Delivers at least once. Rows gather on disk, and each commit that has any is one `write` from start to end, which
 * works with every connector, whenever it echoes. The checkpoint is stored after that.
 */
export class AirbyteWriter implements Writer {
  readonly checkpoint: CheckpointEntries;
  readonly writesWhileCommitting = false;
  private readonly program: Program;
  private readonly overwrites: boolean;
  private readonly held: HeldCheckpoint;
  private readonly context: RunContext;
  private readonly spool = new Spool();
  /** Staging ends with the attempt, so an interrupted copy starts again. */
  private readonly staged = new Map<string, Extent[]>();
  private readonly waiting = new Map<string, Waiting>();
  private numbering: Numbering;
  private waitingBytes = 0;
  private dueAt = Date.now() + FIRST_PAUSE_MS;

  constructor(program: Program, overwrites: boolean, held: HeldCheckpoint, context: RunContext) {
    this.program = program;
    this.overwrites = overwrites;
    this.held = held;
    this.context = context;
    this.checkpoint = new Map([...held.entries].filter(([name]) => name !== NUMBERING));
    this.numbering = (held.entries.get(NUMBERING) as Numbering) ?? {
      syncId: 0,
      emittedAt: 0,
      generations: {},
      replacing: [],
    };
  }

  /** The protocol cannot tell. */
  owner(): Owner {
    return "this connection";
  }

  mayHaveEmptied(target: TargetName): boolean {
    return this.numbering.replacing.includes(tableId(target));
  }

  async stage(target: Target): Promise<void> {
    if (target.shard) {
      throw new RowtideError(
        "ROUTE_INVALID",
        `This destination cannot merge several tables into ${displayName(target)}.`,
        {
          hint: "Route each table to a name of its own, with no keyField.",
        },
      );
    }
    this.staged.set(tableId(target), []);
  }

  hasStaged(target: TargetName): boolean {
    return this.staged.has(tableId(target));
  }

  async discardStaged(target: TargetName): Promise<void> {
    this.staged.delete(tableId(target));
  }

  async writeStaged(target: Target, batch: Batch): Promise<void> {
    this.staged.get(tableId(target))!.push({ ...(await this.record(target, batch)), isCopied: true });
  }

  async mergeStaged(target: Target, { batch }: NetChanges): Promise<void> {
    this.staged.get(tableId(target))!.push(await this.record(target, batch));
  }

  async publish(target: Target, _previous: unknown, mode: PublishMode): Promise<void> {
    if (mode === "replace") await this.empty(target);
    this.queue(target, this.staged.get(tableId(target))!);
    await this.discardStaged(target);
  }

  /** The connector follows the catalog. */
  async alter(target: Target): Promise<void> {
    this.queue(target, []);
  }

  async append(target: Target, batch: Batch): Promise<void> {
    this.queue(target, [await this.record(target, batch)]);
  }

  merge(target: Target, { batch }: NetChanges): Promise<void> {
    return this.append(target, batch);
  }

  async empty(target: Target): Promise<void> {
    const isWritten = tableId(target) in this.numbering.generations;
    if (isWritten && !this.overwrites) {
      throw new RowtideError(
        "MODE_NOT_SUPPORTED",
        `This destination cannot remove the rows of ${displayName(target)}.`,
        {
          hint: "Give the stream another destination name, and remove the old table yourself.",
        },
      );
    }
    // A mirror's first rows replace nothing, so a table that is another's keeps its own.
    const replaces = this.overwrites && (isWritten || target.key.length === 0);
    this.waiting.set(tableId(target), { target, extents: [], replaces });
  }

  isDue(): boolean {
    return Date.now() >= this.dueAt || this.waitingBytes >= MOST_WAITING_BYTES;
  }

  async commit({ entries }: CheckpointChanges): Promise<void> {
    const [began, waiting] = [Date.now(), [...this.waiting.values()]];
    const steps = waiting.map(inSteps);
    await this.deliver(steps.flatMap(({ first }) => first ?? []));
    await this.deliver(steps.flatMap(({ second }) => second ?? []));
    reach("inside-commit");
    this.numbering = { ...this.numbering, replacing: this.numbering.replacing.filter((id) => !this.waiting.has(id)) };
    await this.held.save(new Map([...entries, [NUMBERING, this.numbering]]));
    reach("commit-durable");
    this.waiting.clear();
    this.waitingBytes = 0;
    if (this.staged.size === 0) await this.spool.clear();
    this.dueAt = Date.now() + Math.max((Date.now() - began) * PAUSES_PER_RUN, LEAST_PAUSE_MS);
  }

  async close(): Promise<void> {
    await this.spool.clear().finally(() => this.held.close());
  }

  /** A key comes once in a batch, and a later batch has a later time, by which the connector picks a key's last row. */
  private async record(target: Target, batch: Batch): Promise<Extent> {
    const emittedAt = Math.max(Date.now(), this.numbering.emittedAt + 1);
    this.numbering = { ...this.numbering, emittedAt };
    const lines = encodeRecords(target, batch, emittedAt);
    const extent = await this.spool.add(lines.view(), batch.rowCount);
    lines.release();
    return extent;
  }

  private queue(target: Target, added: readonly Extent[]): void {
    const { extents = [], replaces = false } = this.waiting.get(tableId(target)) ?? {};
    for (const extent of added) {
      extents.push(extent);
      this.waitingBytes += extent.bytes;
    }
    this.waiting.set(tableId(target), { target, extents, replaces });
  }

  private async deliver(waiting: readonly Waiting[]): Promise<void> {
    if (waiting.length === 0) return;
    // From the clock, so that they also exceed those that an earlier connection has left in a table.
    const after = (last: number): number => Math.max(last + 1, Math.floor(Date.now() / 1000));
    const generations = { ...this.numbering.generations };
    const loads = waiting.map((one) => {
      const last = generations[tableId(one.target)] ?? 0;
      generations[tableId(one.target)] = one.replaces ? after(last) : last;
      return { ...one, generation: generations[tableId(one.target)]! };
    });
    const replaced = waiting.filter(({ replaces }) => replaces).map(({ target }) => tableId(target));
    const replacing = [...new Set([...this.numbering.replacing, ...replaced])];
    this.numbering = { ...this.numbering, generations, replacing, syncId: after(this.numbering.syncId) };
    await this.held.save(new Map([[NUMBERING, this.numbering]]));
    await write(this.program, loads, this.spool, this.numbering.syncId, this.context);
  }
}
