import { type Batch, ByteWriter, Escapes, LARGE_BYTES } from "@rowtide/core";
import { metaOf } from "../values/limits.ts";

const TAB = 0x09;
const NULL = ByteWriter.of("\\N");
const ESCAPES = new Escapes({ "\t": "\\t", "\n": "\\n", "\r": "\\r", "\\": "\\\\" });

/** The rows in COPY's text format, each followed by `_airbyte_extracted_at` and `_airbyte_meta`. */
export function encodeCopyText(batch: Batch, extractedAt: string): Buffer[] {
  const plainEnd = ByteWriter.of(`${extractedAt}\t\\N\n`);
  const out = new ByteWriter(batch.data.length + batch.rowCount * (batch.width * 3 + 2 * plainEnd.length + 32));
  const { cells, width, data } = batch;
  for (let row = 0, cell = 0; row < batch.rowCount; row++) {
    for (let column = 0; column < width; column++, cell += 2) {
      const start = cells[cell]!;
      if (start < 0) out.range(NULL);
      else if (cells[cell + 1]! - start >= LARGE_BYTES && batch.columns[column]!.type.kind === "bytes") {
        // Only the backslash at its start needs an escape.
        out.text("\\");
        out.borrow(data.buffer.subarray(start, cells[cell + 1]));
      } else out.escaped(data, start, cells[cell + 1]!, ESCAPES);
      out.byte(TAB);
    }
    const meta = metaOf(batch, row);
    // JSON has no raw tabs or line ends, which leaves its backslashes.
    if (meta) out.text(`${extractedAt}\t${meta.replaceAll("\\", "\\\\")}\n`);
    else out.range(plainEnd);
  }
  return out.pieces();
}
