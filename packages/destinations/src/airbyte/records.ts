import { descriptorOf } from "@rowtide/airbyte";
import { type Batch, ByteWriter, DELETED_AT, type FieldChange, formatInstant, Op, type Target } from "@rowtide/core";
import { jsonEncoder } from "../values/json.ts";
import { RowEncoder } from "../values/row-encoder.ts";

const ENDING = ByteWriter.of("}}}\n");

/** The protocol has only these words for a value that is not the source's, and no place for the original. */
function metaOf(changes: readonly FieldChange[]): string {
  const told = changes
    .filter(({ change }) => change !== "READ_LATE")
    .map(({ field, change }) => ({
      field,
      change: change === "REPLACED" ? "TRUNCATED" : "NULLED",
      reason: change === "UNAVAILABLE" ? "SOURCE_RETRIEVAL_ERROR" : "SOURCE_SERIALIZATION_ERROR",
    }));
  return JSON.stringify({ changes: told });
}

/** One RECORD for each row. A row that a mirror is to lose has only its key, its cursor and the time of its deletion. */
export function encodeRecords(target: Target, batch: Batch, emittedAt: number): ByteWriter {
  const { name: stream, namespace } = descriptorOf(target);
  const envelope = JSON.stringify({ stream, namespace, emitted_at: emittedAt }).slice(0, -1);
  const head = ByteWriter.of(`{"type":"RECORD","record":${envelope},"data":{`);
  const cells = batch.columns.map(({ name, type }, column) => ({ name, column, encode: jsonEncoder(type) }));
  const encoderOf = (chosen: typeof cells): RowEncoder =>
    new RowEncoder(
      chosen.map((cell, index) => ({ ...cell, label: `${index > 0 ? "," : ""}${JSON.stringify(cell.name)}:` })),
      "null",
    );
  const [whole, removed] = [encoderOf(cells), encoderOf(cells.filter(({ name }) => name !== DELETED_AT))];
  const perRow = cells.reduce((sum, { name }) => sum + name.length + 10, head.length);
  const out = new ByteWriter(batch.valueBytes + batch.rowCount * perRow + 2 * whole.room);
  for (let row = 0; row < batch.rowCount; row++) {
    const removes = target.key.length > 0 && batch.ops[row] === Op.Delete;
    out.range(head);
    (removes ? removed : whole).write(out, batch, row);
    if (removes)
      out.text(`,"${DELETED_AT}":"${formatInstant(batch.commits[row]!.time).replace(" ", "T").replace("+00", "Z")}"`);
    const changes = batch.fieldChanges.size > 0 ? batch.fieldChanges.get(row) : undefined;
    if (changes) out.text(`},"meta":${metaOf(changes)}}}\n`);
    else out.range(ENDING);
  }
  return out;
}
