import { isAscii as isAllAscii, isUtf8 } from "node:buffer";
import { type Batch, wordsThrough } from "@rowtide/core";

const LONG_TEXT = 512;

/** Keeps the original of a replaced value that JSON has no string for. */
export function noteOriginalBytes(batch: Batch, row: number, field: string, reason: string, bytes: Buffer): void {
  const original = bytes.toString("base64");
  batch.noteChange(row, { field, change: "REPLACED", reason, original, originalEncoding: "base64" });
}

/** For what a server calls UTF-8, which may hold lone surrogates or any other bytes. */
export function textWriter(field: string): (batch: Batch, source: Buffer, start: number, end: number) => void {
  return (batch, source, start, end) => {
    if (isAscii(source, start, end) || isUtf8(source.subarray(start, end))) {
      batch.addBytes(source, start, end);
      return;
    }
    batch.addText(source.toString("utf8", start, end));
    noteOriginalBytes(batch, batch.rowCount - 1, field, "INVALID_UNICODE", source.subarray(start, end));
  };
}

/** A call into Node's own check costs more than this for a value of ordinary length. */
export function isAscii(source: Buffer, start: number, end: number): boolean {
  if (end - start > LONG_TEXT) return isAllAscii(source.subarray(start, end));
  const words = wordsThrough(source, end);
  let bits = 0;
  let at = start;
  if (words) for (; at + 4 <= end; at += 4) bits |= words.getInt32(at, true);
  for (; at < end; at++) bits |= source[at]!;
  return (bits & 0x80808080) === 0;
}
