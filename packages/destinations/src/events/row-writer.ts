import { type Batch, ByteWriter, type Json, type Target } from "@rowtide/core";
import { type Field, member } from "./fields.ts";

export const NULL = ByteWriter.of("null");

/** Writes some of a target's columns as the members of a JSON object. */
export class RowWriter {
  /** The members' schemas. */
  readonly members: readonly Json[];
  readonly columns: readonly number[];
  private readonly labels: readonly ByteWriter[];
  private readonly fields: readonly Field[];

  constructor(target: Target, names: readonly string[], fields: ReadonlyMap<string, Field>) {
    const positions = new Map(target.columns.map(({ name }, index) => [name, index]));
    this.columns = names.map((name) => positions.get(name)!);
    this.fields = names.map((name) => fields.get(name)!);
    this.labels = names.map((name, index) => ByteWriter.of(`${index > 0 ? "," : ""}${JSON.stringify(name)}:`));
    this.members = names.map((name) => member(name, fields.get(name)!.schema, !target.origin!.key.includes(name)));
  }

  write(out: ByteWriter, batch: Batch, row: number): void {
    const { columns, labels, fields } = this;
    for (let index = 0; index < columns.length; index++) {
      out.range(labels[index]!);
      const start = batch.start(row, columns[index]!);
      if (start < 0) out.range(NULL);
      else fields[index]!.encode(out, batch.data, start, batch.end(row, columns[index]!));
    }
  }

  /** The whole object, or null for a negative row. */
  writeObject(out: ByteWriter, batch: Batch | null, row: number): void {
    if (!batch || row < 0) {
      out.range(NULL);
      return;
    }
    out.byte(0x7b);
    this.write(out, batch, row);
    out.byte(0x7d);
  }
}
