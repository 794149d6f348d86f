import { formatInstant, type ShownValue, type TableName } from "@rowtide/core";

export const OPERATIONS = ["insert", "update", "delete", "truncate", "read"] as const;
export type Operation = (typeof OPERATIONS)[number];

const MOST_CHANGES = 200;
const MOST_CHARACTERS = 256 * 1024;

/** By the destination's names. A value that the log left out is missing. */
export type ShownRow = Readonly<Record<string, ShownValue>>;

/** A change as the destination got it, after the stream's mappers. */
export interface TailedChange extends TableName {
  readonly operation: Operation;
  readonly time: string;
  readonly primaryKey: readonly string[];
  readonly before: ShownRow | null;
  readonly after: ShownRow | null;
  /** The columns that are known to differ between the two. */
  readonly changed: readonly string[];
  /** Set where the old row is kept back, since the stream's filter may have excluded it. */
  readonly withheld?: true;
  /** What would make the source log whole old rows, where it does not. */
  readonly oldRowSql?: string;
}

export function describeChange({ namespace, name }: TableName, operation: Operation, micros: number): TailedChange {
  const time = formatInstant(micros).replace(" ", "T").replace("+00", "Z");
  return { namespace, name, operation, time, primaryKey: [], before: null, after: null, changed: [] };
}

/** The first of some changes, up to a fixed size, and the number of the rest. */
export class ChangeSample {
  readonly changes: TailedChange[] = [];
  skipped = 0;
  private characters = 0;

  get isFull(): boolean {
    return this.changes.length >= MOST_CHANGES || this.characters >= MOST_CHARACTERS;
  }

  add(change: TailedChange): void {
    if (this.isFull) this.skipped++;
    else {
      this.changes.push(change);
      this.characters += JSON.stringify(change).length;
    }
  }

  append({ changes, skipped }: ChangeSample): void {
    for (const change of changes) this.add(change);
    this.skipped += skipped;
  }
}

/** Someone who looks at a connection's changes. No call may wait or throw. */
export interface Watcher {
  /** Set while it would only count a change. */
  readonly isFull: boolean;
  /** The operations that it wants of a stream. */
  wants(stream: TableName): readonly Operation[];
  take(committed: ChangeSample): void;
}

/** Holds each watcher's sample of what one try has written, until the destination has committed that. */
export class Tail {
  private readonly watchers: () => readonly Watcher[];
  private uncommitted = new Map<Watcher, ChangeSample>();

  constructor(watchers: () => readonly Watcher[] = () => []) {
    this.watchers = watchers;
  }

  watchersOf(stream: TableName): Watcher[] {
    return this.watchers().filter((watcher) => watcher.wants(stream).length > 0);
  }

  sampleFor(watcher: Watcher): ChangeSample {
    if (!this.uncommitted.has(watcher)) this.uncommitted.set(watcher, new ChangeSample());
    return this.uncommitted.get(watcher)!;
  }

  noteTruncate(stream: TableName, micros: number): void {
    for (const watcher of this.watchers())
      if (watcher.wants(stream).includes("truncate"))
        this.sampleFor(watcher).add(describeChange(stream, "truncate", micros));
  }

  /** Returns the call that hands on what was noted so far. */
  committing(): () => void {
    const samples = this.uncommitted;
    if (samples.size === 0) return () => {};
    this.uncommitted = new Map();
    return () => {
      for (const [watcher, sample] of samples) watcher.take(sample);
    };
  }
}
