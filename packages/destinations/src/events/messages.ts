import { ByteWriter, displayName, type EventOrigin } from "@rowtide/core";

/** Debezium's letters for read, create, update, delete and truncate. */
export type MessageOp = "r" | "c" | "u" | "d" | "t" | "tombstone";
export type Headers = Readonly<Record<string, string>>;

/** The parts of a message that are bytes, in the order in which they are written. */
export const Part = { Id: 0, Key: 1, Value: 2 } as const;
export type Part = (typeof Part)[keyof typeof Part];
const PARTS = 3;
const NULL_PART = -1;
const LONGEST_KEY_SHOWN = 200;

/** Messages in the order of delivery, as bytes and offsets. To add one, call `begin` and then end each of its parts. */
export class Messages {
  readonly data: ByteWriter;
  readonly topics: string[] = [];
  readonly origins: EventOrigin[] = [];
  readonly ops: MessageOp[] = [];
  /** Each one's `_ab_cdc_cursor`. Null for a stream that is not read from the log. */
  readonly cursors: (number | null)[] = [];
  readonly headers: (Headers | undefined)[] = [];
  /** When they were made, in milliseconds since 1970. */
  readonly time = Date.now();
  private bounds = new Int32Array(PARTS * 2);
  private next = 0;
  private partStart = 0;

  constructor(capacity?: number) {
    this.data = new ByteWriter(capacity);
  }

  get count(): number {
    return this.ops.length;
  }

  begin(topic: string, origin: EventOrigin, op: MessageOp, cursor: number | null, headers?: Headers): void {
    if (this.next === this.bounds.length) {
      const length = this.next * 4;
      const bounds = new Int32Array(this.data.lease(length * 4), 0, length);
      bounds.set(this.bounds);
      this.bounds = bounds;
    }
    this.topics.push(topic);
    this.origins.push(origin);
    this.ops.push(op);
    this.cursors.push(cursor);
    this.headers.push(headers);
  }

  /** What was written to `data` since the last part is the next one. */
  endPart(): void {
    this.bounds[this.next++] = this.partStart;
    this.bounds[this.next++] = this.data.length;
    this.partStart = this.data.length;
  }

  nullPart(): void {
    this.bounds[this.next++] = NULL_PART;
    this.bounds[this.next++] = NULL_PART;
  }

  /** Where a part starts in `data`. Negative if it is null. */
  start(index: number, part: Part): number {
    return this.bounds[(index * PARTS + part) * 2]!;
  }

  end(index: number, part: Part): number {
    return this.bounds[(index * PARTS + part) * 2 + 1]!;
  }

  /** No other change has it, and it is the same each time that this one is delivered. */
  id(index: number): string {
    return this.bytes(index, Part.Id)!.toString("latin1");
  }

  key(index: number): Buffer | null {
    return this.bytes(index, Part.Key);
  }

  value(index: number): Buffer | null {
    return this.bytes(index, Part.Value);
  }

  /** Says which one it is, for an error. */
  describe(index: number): string {
    const key = this.key(index)
      ?.toString()
      .replace(/^\{"schema":.*?,"payload":(.*)\}$/s, "$1");
    const row =
      key === undefined
        ? "a row"
        : `the key ${key.length > LONGEST_KEY_SHOWN ? `${key.slice(0, LONGEST_KEY_SHOWN)}…` : key}`;
    return `message for ${row} of ${displayName(this.origins[index]!)}`;
  }

  private bytes(index: number, part: Part): Buffer | null {
    const start = this.start(index, part);
    return start < 0 ? null : this.data.buffer.subarray(start, this.end(index, part));
  }
}
