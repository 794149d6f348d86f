import { randomUUID } from "node:crypto";
import { type Batch, ByteWriter, META, type Shard } from "@rowtide/core";
import { jsonEncoder } from "../values/json.ts";
import { LineEncoder } from "../values/row-encoder.ts";
import { noteLookalikes } from "./lookalikes.ts";

export const LINE_START = '{"_airbyte_ab_id":"';
export const DATA_START = '"_airbyte_data":{';
const HEX = Buffer.from("0123456789abcdef");
const COUNTER_DIGITS = 6;

/** It comes first in a line's data, where it can be found without parsing the line. */
export function shardField({ column, value }: Shard): string {
  return `${JSON.stringify(column)}:${JSON.stringify(value)}`;
}

/** One line for each row. */
export function encodeLines(batch: Batch, emittedAt: number, shard?: Shard): ByteWriter {
  noteLookalikes(batch);
  const opening = LINE_START + randomUUID();
  const head = ByteWriter.of(
    `${opening}","_airbyte_emitted_at":${emittedAt},${DATA_START}${shard ? `${shardField(shard)},` : ""}`,
  );
  const cells = batch.columns.flatMap(({ name, type }, column) =>
    name === shard?.column
      ? []
      : { column, label: `${column > 0 ? "," : ""}${JSON.stringify(name)}:`, encode: jsonEncoder(type) },
  );
  const ending = (meta: string | null): string => (meta ? `},"${META}":${meta}}\n` : "}}\n");
  const encoder = new LineEncoder(batch, { cells, nullText: "null", ending });
  const out = new ByteWriter(encoder.bytes(cells.reduce((sum, { label }) => sum + label.length + 8, head.length)));

  for (let row = 0; row < batch.rowCount; row++) {
    const idEnd = out.length + opening.length;
    out.range(head);
    // The batch draws one random id, and each row puts its number in the last digits.
    const { buffer } = out;
    for (let digit = 0; digit < COUNTER_DIGITS; digit++) buffer[idEnd - 1 - digit] = HEX[(row >> (4 * digit)) & 15]!;
    encoder.write(out, row);
  }
  return out;
}
