import { randomUUID } from "node:crypto";
import { type Batch, ByteWriter, META, type Shard } from "@rowtide/core";
import { jsonEncoder } from "../values/json.ts";
import { metaOf } from "../values/limits.ts";
import { noteLookalikes } from "./lookalikes.ts";

export const LINE_START = '{"_airbyte_ab_id":"';
export const DATA_START = '"_airbyte_data":{';
const NULL = ByteWriter.of("null");
const LINE_END = ByteWriter.of("}}\n");
const HEX = Buffer.from("0123456789abcdef");
const COUNTER_DIGITS = 6;

/** It comes first in a line's data, where it can be found without parsing the line. */
export function shardField({ column, value }: Shard): string {
  return `${JSON.stringify(column)}:${JSON.stringify(value)}`;
}

/** One line for each row. */
export function encodeLines(batch: Batch, emittedAt: number, shard?: Shard): Buffer {
  noteLookalikes(batch);
  const opening = LINE_START + randomUUID();
  const head = ByteWriter.of(
    `${opening}","_airbyte_emitted_at":${emittedAt},${DATA_START}${shard ? `${shardField(shard)},` : ""}`,
  );
  const shardPlace = batch.columns.findIndex(({ name }) => name === shard?.column);
  const labels = batch.columns.map(({ name }, index) =>
    ByteWriter.of(`${index > 0 ? "," : ""}${JSON.stringify(name)}:`),
  );
  const encoders = batch.columns.map(({ type }) => jsonEncoder(type));
  const perRow = labels.reduce((sum, label) => sum + label.length + 4, head.length + 64);
  const out = new ByteWriter(batch.data.length + batch.rowCount * perRow);

  for (let row = 0; row < batch.rowCount; row++) {
    const idEnd = out.length + opening.length;
    out.range(head);
    // The batch draws one random id, and each row puts its number in the last digits.
    for (let digit = 0; digit < COUNTER_DIGITS; digit++)
      out.buffer[idEnd - 1 - digit] = HEX[(row >> (4 * digit)) & 15]!;
    for (let column = 0; column < batch.width; column++) {
      if (column === shardPlace) continue;
      out.range(labels[column]!);
      const start = batch.start(row, column);
      if (start < 0) out.range(NULL);
      else encoders[column]!(out, batch.data, start, batch.end(row, column));
    }
    const meta = metaOf(batch, row);
    if (meta) out.text(`},"${META}":${meta}}\n`);
    else out.range(LINE_END);
  }
  return out.view();
}
