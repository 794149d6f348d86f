import { isAscii, isUtf8 } from "node:buffer";
import type { Batch } from "@rowtide/core";
import { noteOriginalBytes } from "../texts.ts";
import type { ServerFacts } from "./facts.ts";

/**
 * A database in SQL_ASCII holds any bytes, and would refuse to send those that are not UTF-8, which would stop the
 * stream for good. So its rows are asked for unchecked, and checked here.
 */
export function holdsAnyBytes({ encoding }: ServerFacts): boolean {
  return encoding === "SQL_ASCII";
}

/** For the connections that read rows. */
export function rowSettings(facts: ServerFacts): Record<string, string> {
  return holdsAnyBytes(facts) ? { client_encoding: "SQL_ASCII" } : {};
}

export function replaceInvalidText(batch: Batch): Batch {
  if (isAscii(batch.data.view())) return batch;
  for (let row = 0; row < batch.rowCount; row++) {
    for (const [column, { name }] of batch.columns.entries()) {
      const start = batch.start(row, column);
      const bytes = start >= 0 && batch.data.buffer.subarray(start, batch.end(row, column));
      if (!bytes || isUtf8(bytes)) continue;
      noteOriginalBytes(batch, row, name, "INVALID_UNICODE", bytes);
      batch.setText(row, column, bytes.toString());
    }
  }
  return batch;
}

export async function* withValidText(batches: AsyncIterable<Batch>): AsyncIterable<Batch> {
  for await (const batch of batches) yield replaceInvalidText(batch);
}
