import { isUtf8 } from "node:buffer";
import { ByteWriter, type Column, isJson } from "@rowtide/core";
import { addAsIs, type CellWriter } from "@rowtide/mysql";
import { isAscii, noteOriginalBytes, textWriter } from "../texts.ts";
import type { ValueWriter } from "./binlog/temporal.ts";
import type { Transcoder } from "./charsets.ts";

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
