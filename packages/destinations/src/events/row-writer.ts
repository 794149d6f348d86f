import { type Batch, ByteWriter, type Json, type Target } from "@rowtide/core";
import { RowEncoder } from "../values/row-encoder.ts";
import { type Field, member } from "./fields.ts";

export const NULL = ByteWriter.of("null");

/** Writes some of a target's columns as the members of a JSON object. */
export class RowWriter {
  /** The members' schemas. */
  readonly members: readonly Json[];
  readonly columns: readonly number[];
  private readonly encoder: RowEncoder;

  constructor(target: Target, names: readonly string[], fields: ReadonlyMap<string, Field>) {
    const positions = new Map(target.columns.map(({ name }, index) => [name, index]));
    this.columns = names.map((name) => positions.get(name)!);
    const cells = names.map((name, index) => ({
      column: this.columns[index]!,
      label: `${index > 0 ? "," : ""}${JSON.stringify(name)}:`,
      encode: fields.get(name)!.encode,
    }));
    this.encoder = new RowEncoder(cells, "null");
    const { key, keyMayBeNull } = target.origin!;
    this.members = names.map((name) => member(name, fields.get(name)!.schema, keyMayBeNull ?? !key.includes(name)));
  }

  /** The whole object, or null for a negative row. */
  writeObject(out: ByteWriter, batch: Batch | null, row: number): void {
    if (!batch || row < 0) {
      out.range(NULL);
      return;
    }
    out.byte(0x7b);
    this.encoder.write(out, batch, row);
    out.byte(0x7d);
  }
}
