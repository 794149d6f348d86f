import {
  type Batch,
  type ByteWriter,
  displayName,
  type EventOrigin,
  Op,
  ROUTED_BY,
  RowtideError,
  type Target,
  tableId,
} from "@rowtide/core";
import { jsonEncoder, writeString } from "../values/json.ts";
import type { CellEncoder } from "../values/row-encoder.ts";
import { type Encoding, type StreamEncoder, withMeta } from "./encoding.ts";
import type { Messages } from "./messages.ts";
import { type Numbering, originTag } from "./numbering.ts";

const writePlain: CellEncoder = (out, data, start, end) => out.range(data, start, end);
const writePlainBytes: CellEncoder = (out, data, start, end) =>
  out.bytes(Buffer.from(data.buffer.toString("latin1", start + "\\x".length, end), "hex"));

interface Cell {
  readonly column: number;
  readonly encode: CellEncoder;
}

/**
 * Makes a message of each row that is added to an outbox table, as Debezium's EventRouter does. The log holds the
 * insert whatever becomes of the row, so updates, deletes and truncates are the table's housekeeping and yield nothing.
 */
export class OutboxEncoder implements StreamEncoder {
  readonly topic: string | null;
  readonly takesTruncates = true;
  private readonly origin: EventOrigin;
  private readonly numbering: Numbering;
  private readonly stream: string;
  private readonly tag: ByteWriter;
  /** The text around each place of the row's value in the topic. */
  private readonly topicParts: readonly string[];
  private readonly route: number;
  private readonly key: Cell;
  private readonly payload: Cell;
  private readonly headers: readonly (readonly [name: string, column: number])[];

  constructor(target: Target, { plainOutbox }: Encoding, numbering: Numbering) {
    const origin = target.origin!;
    const { topic, idField, routeField, keyField, payloadField, headerFields } = origin.outbox!;
    const find = (field: string): number => {
      const column = target.columns.findIndex(({ name }) => name === field);
      if (column >= 0) return column;
      throw new RowtideError("FIELD_NOT_FOUND", `The outbox ${displayName(origin)} has no column ${field}.`, {
        hint: "Name its columns in the stream's outbox settings.",
      });
    };
    const cell = (field: string, nestsJson: boolean): Cell => {
      const column = find(field);
      const { type } = target.columns[column]!;
      if (plainOutbox) return { column, encode: type.kind === "bytes" ? writePlainBytes : writePlain };
      return {
        column,
        encode: type.kind === "bytes" || (nestsJson && type.kind === "json") ? jsonEncoder(type) : writeString,
      };
    };
    this.origin = origin;
    this.numbering = numbering;
    this.stream = tableId(origin);
    this.tag = originTag(origin);
    this.topicParts = topic.split(ROUTED_BY);
    this.topic = this.topicParts.length === 1 ? topic : null;
    this.route = this.topic === null ? find(routeField) : -1;
    this.key = cell(keyField, false);
    this.payload = cell(payloadField, true);
    this.headers = [["id", find(idField)], ...headerFields.map((field) => [field, find(field)] as const)];
  }

  prepare(): void {}

  truncate(): void {}

  encode(out: Messages, batch: Batch, row: number, cursor: number | null): void {
    const isRead = batch.ops[row] === Op.Read;
    if (!isRead && batch.ops[row] !== Op.Insert) return;
    const headers = this.headers.map(([name, column]) => [name, batch.text(row, column)] as const);
    const present = Object.fromEntries(headers.filter(([, value]) => typeof value === "string")) as Record<
      string,
      string
    >;
    const topic = this.topic ?? this.routed(batch, row, present.id);
    this.numbering.next(this.stream, batch.commits[row]!, isRead, batch.ordinals[row]);
    out.begin(topic, this.origin, isRead ? "r" : "c", cursor, withMeta(present, batch, row));
    this.numbering.writeId(out.data, this.tag);
    out.endPart();
    for (const { column, encode } of [this.key, this.payload]) {
      const start = batch.start(row, column);
      if (start < 0) out.nullPart();
      else {
        encode(out.data, batch.data, start, batch.end(row, column));
        out.endPart();
      }
    }
  }

  private routed(batch: Batch, row: number, id: string | undefined): string {
    const value = batch.text(row, this.route);
    if (typeof value === "string") return this.topicParts.join(value);
    const { name } = batch.columns[this.route]!;
    throw new RowtideError(
      "OUTBOX_NO_ROUTE",
      `The row ${id} of ${displayName(this.origin)} has no ${name}, and so no topic.`,
      {
        hint: `To pass over such rows, give the stream the row filter "${name} IS NOT NULL". To send them, give the outbox a fixed topic.`,
      },
    );
  }
}
