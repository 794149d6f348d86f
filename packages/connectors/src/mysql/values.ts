import { isAscii as isAllAscii, isUtf8 } from "node:buffer";
import { ByteWriter, type Column, wordsThrough } from "@rowtide/core";
import { addAsIs, type CellWriter } from "@rowtide/mysql";
import { isJson } from "../json-syntax.ts";
import { noteOriginalBytes } from "../notes.ts";
import type { ValueWriter } from "./binlog/temporal.ts";
import type { Transcoder } from "./charsets.ts";

const LONG_TEXT = 512;

/** The server's UTF-8 admits lone surrogates, which are not Unicode. */
export function textWriter(field: string): CellWriter {
  return (batch, source, start, end) => {
    if (isAscii(source, start, end) || isUtf8(source.subarray(start, end))) {
      batch.addBytes(source, start, end);
      return;
    }
    batch.addText(source.toString("utf8", start, end));
    noteOriginalBytes(batch, batch.rowCount - 1, field, "INVALID_UNICODE", source.subarray(start, end));
  };
}

/** MariaDB's check passes some text that is not JSON, and can be switched off. Such text becomes a JSON string. */
export function checkedJsonWriter(field: string): CellWriter {
  const addText = textWriter(field);
  return (batch, source, start, end) => {
    if (!isJson(source, start, end)) {
      const original = source.toString("utf8", start, end);
      batch.addText(JSON.stringify(original));
      const bytes = source.subarray(start, end);
      const reason = "INVALID_JSON";
      if (bytes.includes(0) || !isUtf8(bytes)) noteOriginalBytes(batch, batch.rowCount - 1, field, reason, bytes);
      else batch.noteChange(batch.rowCount - 1, { field, change: "REPLACED", reason, original });
      return;
    }
    addText(batch, source, start, end);
  };
}

const scratch = new ByteWriter();
const SCRATCH_KEPT_BYTES = 1024 * 1024;

/** Makes the text that a copy would be sent, and treats it as a copy does. */
export function converted(convert: ValueWriter, add: CellWriter): CellWriter {
  return (batch, source, start, end) => {
    const text = end - start > SCRATCH_KEPT_BYTES ? new ByteWriter(end - start) : scratch;
    text.length = 0;
    convert(text, source, start, end);
    add(batch, text.buffer, 0, text.length);
  };
}

/** For text in its column's own character set. A key that another could come out the same as is noted as replaced. */
export function transcodedWriter(column: Column, transcoder: Transcoder, add: CellWriter, isKey = false): CellWriter {
  let isExact = true;
  const convert = converted((text, source, start, end) => {
    isExact = transcoder(source, start, end, text);
  }, add);
  const addAscii = column.type.kind === "json" ? add : addAsIs;
  return (batch, source, start, end) => {
    if (transcoder.keepsAscii && isAscii(source, start, end)) return addAscii(batch, source, start, end);
    convert(batch, source, start, end);
    if (isKey && !isExact)
      noteOriginalBytes(batch, batch.rowCount - 1, column.name, "NOT_EXACT_IN_UNICODE", source.subarray(start, end));
  };
}

/** A call into Node's own check costs more than this for a value of ordinary length. */
function isAscii(source: Buffer, start: number, end: number): boolean {
  if (end - start > LONG_TEXT) return isAllAscii(source.subarray(start, end));
  const words = wordsThrough(source, end);
  let bits = 0;
  let at = start;
  if (words) for (; at + 4 <= end; at += 4) bits |= words.getInt32(at, true);
  for (; at < end; at++) bits |= source[at]!;
  return (bits & 0x80808080) === 0;
}

export function doubleText(value: number): string {
  return Object.is(value, -0) ? "-0" : String(value);
}

/** The fewest digits, from six up, that read back as this 32-bit value. */
export function floatText(value: number): string {
  for (let digits = 6; value !== 0 && digits <= 9; digits++) {
    const short = Number(value.toPrecision(digits));
    // Right between two floats, a reader that rounds once and one that rounds twice would differ.
    const margin = short * Number.EPSILON;
    if (Math.fround(short - margin) === value && Math.fround(short + margin) === value) return String(short);
  }
  return doubleText(value);
}
