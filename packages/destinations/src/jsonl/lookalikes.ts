import type { Batch } from "@rowtide/core";
import { parseArrayLiteral } from "../values/array-literal.ts";

const SPACE = 0x20;
const LETTER_N = 0x6e;

/**
 * JSON columns are nested as they are, so JSON's `null` reads like SQL's NULL, and an array of JSON values like an
 * array within them. A note with the original tells them apart.
 */
export function noteLookalikes(batch: Batch): void {
  for (const [column, { name: field, type }] of batch.columns.entries()) {
    if (type.kind === "json") {
      for (let row = 0; row < batch.rowCount; row++) {
        if (!isJsonNull(batch.data.buffer, batch.start(row, column))) continue;
        batch.noteChange(row, { field, change: "NULLED", reason: "JSON_NULL", original: batch.text(row, column)! });
      }
    } else if (type.kind === "array" && type.element.kind === "json") {
      for (let row = 0; row < batch.rowCount; row++) {
        const original = batch.text(row, column);
        if (!original || !isAmbiguous(original)) continue;
        batch.noteChange(row, { field, change: "REPLACED", reason: "AMBIGUOUS_ARRAY_OF_JSON", original });
      }
    }
  }
}

/** No other valid JSON starts with an `n`. */
function isJsonNull(bytes: Buffer, start: number): boolean {
  if (start < 0) return false;
  let at = start;
  while (bytes[at]! <= SPACE) at++;
  return bytes[at] === LETTER_N;
}

function isAmbiguous(literal: string): boolean {
  return parseArrayLiteral(literal)?.some((item) => Array.isArray(item) || item?.trim() === "null") ?? false;
}
