import { isDeepStrictEqual } from "node:util";
import {
  type CheckpointChanges,
  type CheckpointEntries,
  formatTooNew,
  isIncremental,
  type Json,
  type Position,
  type Shard,
  type SyncMode,
  type Table,
  type Target,
  tableId,
} from "@rowtide/core";
import type { Fills } from "./copy/fills.ts";
import type { SeenRows } from "./cursor/seen-rows.ts";
import type { Bearers } from "./mappers/bearers.ts";
import type { ShapeRecord } from "./mappers/shape.ts";
import type { Aliases } from "./schema/aliases.ts";

const FORMAT_VERSION = 1;
const HEAD = "head";

/** A copy that has begun. Staging is up to date with the checkpoint for the rows whose leading key is this or less. */
export interface StagedCopy {
  readonly target: Target;
  /** Null for a copy that is made while changes flow. Staging then takes the changes of all rows. */
  readonly through: string | null;
  readonly rows: number;
  /** Its first `_ab_cdc_cursor`. */
  readonly cursor: number;
  /** The mode and cursor that it is made for, and the job that began it. */
  readonly purpose: string;
  readonly begunBy: string;
}

/** How far a stream with a cursor has come. */
export interface CursorState {
  /** Rows from this value up, and those with none, are read again by the next sync. Null for all rows. */
  readonly floor: string | null;
  /** Those of them that were delivered. Null for a mirror that has too many to remember. */
  readonly seen: SeenRows | null;
  /** A higher floor, which holds once these transactions have ended. */
  readonly pending: { readonly floor: string | null; readonly transactions: Json } | null;
}

export interface Fault {
  readonly code: string;
  readonly message: string;
  readonly hint: string;
}

/** What is stored about one stream under one destination name. */
export interface StreamState {
  /** The names given to it. Once it is published, also the columns that it has. */
  readonly target: Target;
  readonly published: boolean;
  /** The mode that its rows were written in. Null while it has none. */
  readonly mode: SyncMode | null;
  /** The cursor and key that the settings gave when it was last copied. */
  readonly readBy?: string;
  /** Whether it holds rows that the source no longer has, which no copy may erase. */
  readonly keepsHistory: boolean;
  /** The source's layout as it was last seen: at the checkpoint's position, if the stream is live or staged. */
  readonly table: Table | null;
  /** Whether the target is up to date with the checkpoint. */
  readonly live: boolean;
  readonly staged?: StagedCopy;
  readonly cursor?: CursorState;
  /** How far a source that `pulls` has come with it, in that source's own words. */
  readonly place?: string;
  /** What the columns that its settings name are called now. */
  readonly aliases?: Aliases;
  /** The columns of `table` that came while new ones were ignored. */
  readonly ignored?: readonly string[];
  /** The same as `aliases`, for the columns that its mappers name. */
  readonly bearers?: Bearers;
  /** What its mappers have done to its rows so far. */
  readonly shaped?: ShapeRecord;
  /** For a shard: stands for the routed name that it shares with the others. */
  readonly mergedAs?: string;
  /** The shard that the rows of its table, which was its own so far, are yet to become. */
  readonly joining?: Shard;
  /** Its history goes on, but only a copy can tell which of its current versions are still right. */
  readonly stale?: true;
  /** Another table has its name, which is yet to be copied. */
  readonly replaced?: true;
  /** Its rows are to come by mending a table that it did not make, in place of a first copy. */
  readonly adopting?: true;
  /** Its table no longer exists, and that has been reported. */
  readonly gone?: true;
  readonly parked?: Fault;
  /** The job that last copied it. */
  readonly copiedBy: string | null;
  /** When a full refresh last did, in milliseconds since 1970. */
  readonly copiedAt?: number;
  /** It began without a copy, so it may lack the earlier version of a row that changes. */
  readonly partial?: true;
  readonly fills?: Fills;
}

/** The state of a stream that only a new copy can bring back. */
export const BEHIND = {
  live: false,
  staged: undefined,
  replaced: undefined,
  stale: undefined,
  cursor: undefined,
  place: undefined,
} as const;

/** The state of a stream that has no rows at the destination. */
export const EMPTIED = { ...BEHIND, mode: null, keepsHistory: false, copiedBy: null, adopting: undefined } as const;

/** The state of a stream whose target is yet to be made, under the same names. */
export function unpublished({ namespace, name, shard }: Target): Pick<StreamState, "published" | "target"> {
  return { published: false, target: { namespace, name, shard, columns: [], kept: [], key: [] } };
}

interface Head {
  readonly version: number;
  readonly position: Position | null;
  readonly cursor: number;
}

/** How far a connection has come. It lives in the destination and changes only together with the rows. */
export class Checkpoint {
  position: Position | null;
  /** The highest `_ab_cdc_cursor` given out. */
  cursor: number;
  private storedHead: Head;
  private readonly states = new Map<string, StreamState>();
  private readonly changed = new Set<string>();

  constructor(entries: CheckpointEntries) {
    const head = (entries.get(HEAD) ?? { version: FORMAT_VERSION, position: null, cursor: 0 }) as unknown as Head;
    if (head.version !== FORMAT_VERSION) throw formatTooNew("this connection's checkpoint");
    this.storedHead = head;
    this.position = head.position;
    this.cursor = head.cursor;
    for (const [name, value] of entries) if (name !== HEAD) this.states.set(name, value as unknown as StreamState);
  }

  get streams(): ReadonlyMap<string, StreamState> {
    return this.states;
  }

  set(name: string, state: StreamState): void {
    this.states.set(name, state);
    this.changed.add(name);
  }

  update(name: string, change: Partial<StreamState>): void {
    this.set(name, { ...this.states.get(name)!, ...change });
  }

  get hasChanges(): boolean {
    return this.changed.size > 0 || !isDeepStrictEqual(this.head, this.storedHead);
  }

  private get head(): Head {
    return { version: FORMAT_VERSION, position: this.position, cursor: this.cursor };
  }

  /** What the next commit has to store. */
  takeChanges(): CheckpointChanges {
    this.storedHead = this.head;
    const entries = new Map<string, Json>([[HEAD, this.storedHead as unknown as Json]]);
    for (const name of this.changed) entries.set(name, this.states.get(name) as unknown as Json);
    const standings = this.standings();
    this.changed.clear();
    return { entries, standings };
  }

  /** A table of shards is behind while any of them is. */
  private standings(): CheckpointChanges["standings"] {
    const isBehind = ({ mode, live }: StreamState): boolean => mode === null || (isIncremental(mode) && !live);
    const changed = [...this.changed].map((name) => this.states.get(name)!).filter(({ published }) => published);
    const concerned = changed.some(({ target }) => target.shard) ? [...this.states.values()] : changed;
    const behind = new Set(concerned.filter(isBehind).map(({ target }) => tableId(target)));
    const tables = new Map(changed.map(({ target }) => [tableId(target), target]));
    return [...tables].map(([id, table]) => ({ table, isBehind: behind.has(id) }));
  }
}
