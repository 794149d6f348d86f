import type { Batch, SourceEvent } from "@rowtide/core";
import { placesOf } from "@rowtide/core";
import { keepRows } from "../rows/subsets.ts";
import type { Stream } from "../stream/stream.ts";

/** Past this, a new snapshot costs less than the memory. */
const MOST_BYTES = 24 * 1024 * 1024;
const BYTES_PER_ENTRY = 64;
/** No cell's bytes hold a character above 255. */
const [SEPARATOR, NULL] = ["\u0100", "\u0101"];

function keyReader(batch: Batch, key: readonly string[]): (row: number) => string {
  const columns = placesOf(key, batch.columns);
  const cell = (row: number, column: number): string =>
    batch.start(row, column) < 0
      ? NULL
      : batch.data.buffer.toString("latin1", batch.start(row, column), batch.end(row, column));
  return (row) => columns.map((column) => cell(row, column)).join(SEPARATOR);
}

/**
 * The keys that the log has changed since a snapshot, for the streams that are filled from it. Any other row of the
 * snapshot is still as the source has it at the checkpoint, so it can be written among the changes.
 */
export class ChangedKeys {
  private readonly keys: Map<Stream, Set<string>>;
  private bytes = 0;
  /** False once it is no longer known which rows have changed. */
  isComplete = true;

  constructor(streams: readonly Stream[]) {
    this.keys = new Map(streams.map((stream) => [stream, new Set()]));
  }

  /** Returns `isComplete`. */
  note(stream: Stream, event: SourceEvent): boolean {
    const keys = this.keys.get(stream);
    if (!keys || !this.isComplete) return this.isComplete;
    if (event.kind === "batch") {
      const keyOf = keyReader(event.batch, event.table.key);
      for (let row = 0; row < event.batch.rowCount; row++) {
        const [key, before] = [keyOf(row), keys.size];
        if (keys.add(key).size > before) this.bytes += key.length + BYTES_PER_ENTRY;
      }
    }
    this.isComplete = event.kind === "batch" && this.bytes <= MOST_BYTES;
    return this.isComplete;
  }

  unchanged(stream: Stream, rows: Batch): Batch {
    const keys = this.keys.get(stream);
    if (!keys?.size) return rows;
    const keyOf = keyReader(rows, stream.state.table!.key);
    return keepRows(rows, (row) => !keys.has(keyOf(row)));
  }
}
