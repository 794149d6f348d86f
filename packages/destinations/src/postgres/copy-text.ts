import { type Batch, ByteWriter, type ColumnType, Escapes, LARGE_BYTES } from "@rowtide/core";
import { type CellEncoder, copying, LineEncoder, writeAsIs } from "../values/row-encoder.ts";

const writeEscaped = copying(new Escapes({ "\t": "\\t", "\n": "\\n", "\r": "\\r", "\\": "\\\\" }));

/** Only the backslash at its start needs an escape. */
const writeBytes: CellEncoder = (out, data, start, end) => {
  out.byte(0x5c);
  if (end - start >= LARGE_BYTES) out.borrow(data.buffer.subarray(start, end));
  else out.range(data, start, end);
};

function encoderOf({ kind }: ColumnType): CellEncoder {
  if (kind === "bytes") return writeBytes;
  return kind === "text" || kind === "json" || kind === "array" ? writeEscaped : writeAsIs;
}

/** The first `width` cells of each row in COPY's text format, then `_airbyte_extracted_at` if given, and `_airbyte_meta`. */
export function encodeCopyText(batch: Batch, width: number, extractedAt: string | null): ByteWriter {
  const encoder = new LineEncoder(batch, {
    cells: batch.columns
      .slice(0, width)
      .map(({ type }, column) => ({ column, label: column > 0 ? "\t" : "", encode: encoderOf(type) })),
    nullText: "\\N",
    // JSON has no raw tabs or line ends, which leaves its backslashes.
    ending: (meta) =>
      `${width > 0 ? "\t" : ""}${extractedAt ? `${extractedAt}\t` : ""}${meta?.replaceAll("\\", "\\\\") ?? "\\N"}\n`,
  });
  const out = new ByteWriter(encoder.bytes(width * 3 + 64));
  for (let row = 0; row < batch.rowCount; row++) encoder.write(out, row);
  return out;
}
