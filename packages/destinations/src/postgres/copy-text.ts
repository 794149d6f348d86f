import { type Batch, ByteWriter } from "@rowtide/core";
import { metaOf } from "../values/limits.ts";

const TAB = 0x09;
const BACKSLASH = 0x5c;
/** For each byte that COPY's text format escapes, the letter that follows the backslash. */
const ESCAPES = new Uint8Array(256);
for (const [raw, letter] of ["\tt", "\nn", "\rr", "\\\\"]) ESCAPES[raw!.charCodeAt(0)] = letter!.charCodeAt(0);

/** The rows in COPY's text format, each followed by `_airbyte_extracted_at` and `_airbyte_meta`. */
export function encodeCopyText(batch: Batch, extractedAt: string): Buffer {
  const plainEnd = Buffer.from(`${extractedAt}\t\\N\n`);
  const out = new ByteWriter(batch.data.length + batch.rowCount * (batch.width * 3 + 2 * plainEnd.length + 32));
  const { cells, width } = batch;
  const bytes = batch.data.buffer;
  for (let row = 0, cell = 0; row < batch.rowCount; row++) {
    for (let column = 0; column < width; column++, cell += 2) {
      const start = cells[cell]!;
      const end = cells[cell + 1]!;
      const target = out.reserve(2 * (end - start) + 3);
      let at = out.length;
      if (start < 0) {
        target[at++] = BACKSLASH;
        target[at++] = 0x4e;
      }
      for (let index = start; index < end; index++) {
        const byte = bytes[index]!;
        const letter = ESCAPES[byte]!;
        if (letter !== 0) target[at++] = BACKSLASH;
        target[at++] = letter || byte;
      }
      target[at++] = TAB;
      out.length = at;
    }
    const meta = metaOf(batch, row);
    // JSON has no raw tabs or line ends, which leaves its backslashes.
    if (meta) out.text(`${extractedAt}\t${meta.replaceAll("\\", "\\\\")}\n`);
    else out.bytes(plainEnd);
  }
  return out.view();
}
