import { isUtf8 } from "node:buffer";
import { quoteNonFinite } from "@rowtide/airbyte";
import type { Batch, Column } from "@rowtide/core";
import { noteOriginalBytes } from "../texts.ts";
import { isTooFine, readAnyNumber, readingOf } from "./values.ts";

/** Adds the JSON value in a range of `line`, which is not null, as a row's next cell. */
export type CellWriter = (batch: Batch, line: Buffer, start: number, end: number) => void;

const QUOTE = 0x22;
const SAFE_INTEGER_DIGITS = 18;

/** Whether a range holds no escape, and nothing but Unicode. */
function isPlain(line: Buffer, start: number, end: number): boolean {
  let bits = 0;
  for (let at = start; at < end; at++) {
    if (line[at] === 0x5c) return false;
    bits |= line[at]!;
  }
  return bits < 0x80 || isUtf8(line.subarray(start, end));
}

/** Whether a JSON value is a number that is already canonical. */
function isPlainNumber(line: Buffer, start: number, end: number, takesPoint: boolean): boolean {
  const first = line[start] === 0x2d ? start + 1 : start;
  for (let at = first; at < end; at++) {
    const byte = line[at]!;
    if ((byte < 0x30 || byte > 0x39) && !(takesPoint && byte === 0x2e)) return false;
  }
  return first === start || line[first] !== 0x30;
}

/** A string's text, or any other value's JSON. */
export function textAt(line: Buffer, start: number, end: number): string {
  if (line[start] !== QUOTE) return line.toString("utf8", start, end);
  const text = line.toString("utf8", start + 1, end - 1);
  return text.includes("\\") ? JSON.parse(`"${text}"`) : text;
}

function addUnusualText(batch: Batch, field: string, text: string, json: Buffer): void {
  batch.addText(text);
  if (isUtf8(json) && !/\p{Surrogate}/u.test(text)) return;
  noteOriginalBytes(batch, batch.rowCount - 1, field, "INVALID_UNICODE", json);
}

export function cellWriter({ name: field, type }: Column, takesAnyNumber: boolean): CellWriter {
  const read = takesAnyNumber && type.kind === "integer" ? readAnyNumber : readingOf(type);
  const isTime = type.kind.startsWith("time");
  const addRead: CellWriter = (batch, line, start, end) => {
    const text = textAt(line, start, end);
    const value = read(text);
    if (value === null) batch.addNull();
    else batch.addText(value);
    if (value !== null && !(isTime && isTooFine(text))) return;
    // With its escapes, since no note can hold a NUL.
    const original = /[\0\p{Surrogate}]/u.test(text) ? line.toString("utf8", start, end) : text;
    const [change, reason] =
      value === null
        ? (["NULLED", "NOT_OF_DECLARED_TYPE"] as const)
        : (["REPLACED", "FINER_THAN_MICROSECONDS"] as const);
    batch.noteChange(batch.rowCount - 1, { field, change, reason, original });
  };
  switch (type.kind) {
    case "text":
      return (batch, line, start, end) => {
        const quotes = line[start] === QUOTE ? 1 : 0;
        if (isPlain(line, start, end)) batch.addBytes(line, start + quotes, end - quotes);
        else addUnusualText(batch, field, textAt(line, start, end), line.subarray(start, end));
      };
    case "json":
      return (batch, line, start, end) => {
        const json = line.subarray(start, end);
        if (isUtf8(json) && !json.includes("NaN") && !json.includes("Infinity")) batch.addBytes(line, start, end);
        else addUnusualText(batch, field, quoteNonFinite(json.toString()), json);
      };
    case "integer":
    case "decimal": {
      const isDecimal = type.kind === "decimal";
      return (batch, line, start, end) => {
        const fits = isDecimal || end - start <= SAFE_INTEGER_DIGITS;
        if (fits && isPlainNumber(line, start, end, isDecimal)) batch.addBytes(line, start, end);
        else addRead(batch, line, start, end);
      };
    }
    case "boolean":
      return (batch, line, start, end) => {
        if (line[start] === 0x74 || line[start] === 0x66) batch.addBytes(line, start, start + 1);
        else addRead(batch, line, start, end);
      };
    default:
      return addRead;
  }
}
