import type { Batch } from "@rowtide/core";

/** Keeps the original of a replaced value that JSON has no string for. */
export function noteOriginalBytes(batch: Batch, row: number, field: string, reason: string, bytes: Buffer): void {
  const original = bytes.toString("base64");
  batch.noteChange(row, { field, change: "REPLACED", reason, original, originalEncoding: "base64" });
}
