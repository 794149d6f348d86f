import {
  type Batch,
  ByteWriter,
  CHANGE_PREFIX,
  type Commit,
  CURSOR,
  displayName,
  type EventOrigin,
  type Json,
  Op,
  RowtideError,
  type Target,
  tableId,
} from "@rowtide/core";
import { enforceLimits } from "../values/limits.ts";
import { type Encoding, type StreamEncoder, withMeta } from "./encoding.ts";
import { type Field, fieldOf, member } from "./fields.ts";
import type { Headers, MessageOp, Messages } from "./messages.ts";
import { type Numbering, originTag } from "./numbering.ts";
import { RowWriter } from "./row-writer.ts";
import { isPostgres, SourceBlock } from "./source-block.ts";

const NO_ROW = -1;
const DELETED = "__deleted";
const BEFORE = ByteWriter.of('{"before":');
const AFTER = ByteWriter.of(',"after":');
const SOURCE = ByteWriter.of(',"source":');
const IS_DELETED = ByteWriter.of(`,"${DELETED}":"true"}`);
const IS_PRESENT = ByteWriter.of(`,"${DELETED}":"false"}`);
const TOMBSTONE_ID = ByteWriter.of("-t");

/** Kafka Connect's names follow Avro's rules, so that a schema can be converted. */
function schemaName(topic: string, kind: string): string {
  return `${topic}.${kind}`.replace(/[^\w.]/g, "_").replace(/(^|\.)(?=\d)/g, "$1_");
}

/** A table's changes, in any of the formats. */
export class ChangeEncoder implements StreamEncoder {
  readonly topic: string;
  readonly takesTruncates: boolean;
  private readonly target: Target;
  private readonly origin: EventOrigin;
  private readonly encoding: Encoding;
  private readonly numbering: Numbering;
  private readonly stream: string;
  private readonly tag: ByteWriter;
  private readonly fields: ReadonlyMap<string, Field>;
  private readonly key: RowWriter;
  private readonly row: RowWriter;
  private readonly source: SourceBlock;
  /** What comes before the payload, where there is a schema. */
  private readonly keyWrapper: ByteWriter | null;
  private readonly valueWrapper: ByteWriter | null;
  /** By op, the end of an envelope that is made at `closedAt`. */
  private readonly closings = new Map<MessageOp, ByteWriter>();
  private closedAt = 0;

  constructor(target: Target, encoding: Encoding, numbering: Numbering) {
    const origin = target.origin!;
    const columns = target.columns.filter(({ name }) => !name.startsWith(CHANGE_PREFIX));
    this.target = target;
    this.origin = origin;
    this.encoding = encoding;
    this.numbering = numbering;
    this.topic = [encoding.topicPrefix, target.namespace, target.name].filter(Boolean).join(".");
    this.takesTruncates = encoding.truncates && encoding.format === "debezium";
    this.stream = tableId(origin);
    this.tag = originTag(origin);
    this.fields = new Map(
      columns.map((column) => [column.name, fieldOf(column, isPostgres(origin), encoding.schemas)]),
    );
    this.key = new RowWriter(target, origin.key, this.fields);
    this.row = new RowWriter(target, [...this.fields.keys()], this.fields);
    this.source = new SourceBlock(origin, encoding.topicPrefix);
    this.keyWrapper = this.wrapper("Key", this.key.members);
    this.valueWrapper = this.wrapper(encoding.format === "debezium" ? "Envelope" : "Value", this.valueMembers());
    this.refuseUnfitTable();
  }

  prepare(batch: Batch): void {
    const keyed = { ...this.target, key: this.origin.key };
    enforceLimits(batch, keyed, ({ name }) => [...(this.fields.get(name)?.limits ?? [])]);
  }

  encode(out: Messages, batch: Batch, row: number, cursor: number | null): void {
    const op = batch.ops[row];
    if (op === Op.Delete) this.add(out, "d", batch, row, NO_ROW, cursor);
    else if (op !== Op.Before)
      this.add(out, op === Op.Update ? "u" : op === Op.Read ? "r" : "c", batch, NO_ROW, row, cursor);
    else {
      const nextCursor = cursor === null ? null : cursor + batch.ordinals[row + 1]! - batch.ordinals[row]!;
      if (batch.sameCells(row, row + 1, this.key.columns)) this.add(out, "u", batch, row, row + 1, nextCursor);
      else {
        this.add(out, "d", batch, row, NO_ROW, cursor, { "__debezium.newkey": this.keyText(batch, row + 1) });
        this.add(out, "c", batch, NO_ROW, row + 1, nextCursor, { "__debezium.oldkey": this.keyText(batch, row) });
      }
    }
  }

  truncate(out: Messages, commit: Commit, cursor: number): void {
    this.numbering.next(this.stream, commit, false);
    if (!this.takesTruncates) return;
    out.begin(this.topic, this.origin, "t", cursor);
    this.numbering.writeId(out.data, this.tag);
    out.endPart();
    out.nullPart();
    this.openValue(out.data);
    this.writeEnvelope(out, "t", commit, null, NO_ROW, NO_ROW);
    this.closeValue(out);
  }

  private add(
    out: Messages,
    op: MessageOp,
    batch: Batch,
    before: number,
    after: number,
    cursor: number | null,
    headers?: Headers,
  ): void {
    const { format, tombstones } = this.encoding;
    const row = after === NO_ROW ? before : after;
    const commit = batch.commits[row]!;
    this.numbering.next(this.stream, commit, op === "r", batch.ordinals[row]);
    out.begin(this.topic, this.origin, op, cursor, withMeta(headers, batch, row));
    this.addIdAndKey(out, batch, row);
    if (format === "upsert" && op === "d") {
      out.nullPart();
      return;
    }
    this.openValue(out.data);
    if (format === "debezium") this.writeEnvelope(out, op, commit, batch, before, after);
    else this.row.writeObject(out.data, batch, row);
    if (format === "flat") {
      // In place of the row's closing brace.
      out.data.length--;
      out.data.range(op === "d" ? IS_DELETED : IS_PRESENT, this.fields.size > 0 ? 0 : ",".length);
    }
    this.closeValue(out);

    if (op !== "d" || !tombstones || this.key.columns.length === 0) return;
    out.begin(this.topic, this.origin, "tombstone", cursor);
    this.addIdAndKey(out, batch, row, TOMBSTONE_ID);
    out.nullPart();
  }

  private addIdAndKey(out: Messages, batch: Batch, row: number, idSuffix?: ByteWriter): void {
    this.numbering.writeId(out.data, this.tag);
    if (idSuffix) out.data.range(idSuffix);
    out.endPart();
    if (this.key.columns.length === 0) {
      out.nullPart();
      return;
    }
    this.writeKey(out.data, batch, row);
    out.endPart();
  }

  private writeKey(data: ByteWriter, batch: Batch, row: number): void {
    if (this.keyWrapper) data.range(this.keyWrapper);
    this.key.writeObject(data, batch, row);
    if (this.keyWrapper) data.byte(0x7d);
  }

  private keyText(batch: Batch, row: number): string {
    const text = new ByteWriter(64);
    this.writeKey(text, batch, row);
    return text.view().toString();
  }

  private openValue(data: ByteWriter): void {
    if (this.valueWrapper) data.range(this.valueWrapper);
  }

  private closeValue(out: Messages): void {
    if (this.valueWrapper) out.data.byte(0x7d);
    out.endPart();
  }

  private writeEnvelope(
    { data, time }: Messages,
    op: MessageOp,
    commit: Commit,
    batch: Batch | null,
    before: number,
    after: number,
  ): void {
    data.range(BEFORE);
    this.row.writeObject(data, batch, before);
    data.range(AFTER);
    this.row.writeObject(data, batch, after);
    data.range(SOURCE);
    this.source.write(data, commit, op === "r", this.numbering.index);
    if (time !== this.closedAt) this.closings.clear();
    this.closedAt = time;
    if (!this.closings.has(op))
      this.closings.set(op, ByteWriter.of(`,"op":"${op}","ts_ms":${time},"ts_us":${time}000}`));
    data.range(this.closings.get(op)!);
  }

  private valueMembers(): readonly Json[] {
    const { members } = this.row;
    if (this.encoding.format === "upsert") return members;
    if (this.encoding.format === "flat") return [...members, member(DELETED, "string")];
    const row = { type: "struct", fields: members, name: schemaName(this.topic, "Value") };
    return [
      member("before", row),
      member("after", row),
      member("source", this.source.schema, false),
      member("op", "string", false),
      member("ts_ms", "int64"),
      member("ts_us", "int64"),
    ];
  }

  private wrapper(kind: string, fields: readonly Json[]): ByteWriter | null {
    const schema = { type: "struct", fields, optional: false, name: schemaName(this.topic, kind) };
    return this.encoding.schemas ? ByteWriter.of(`{"schema":${JSON.stringify(schema)},"payload":`) : null;
  }

  private refuseUnfitTable(): void {
    const { format } = this.encoding;
    const table = displayName(this.origin);
    if (
      format === "upsert" &&
      this.origin.key.length === 0 &&
      this.target.columns.some(({ name }) => name === CURSOR)
    ) {
      throw new RowtideError("KEY_REQUIRED", `${table} has no key, which its changes need in the upsert format.`, {
        hint: "Give the table a primary key, leave it out, or use the debezium or flat format.",
      });
    }
    if (format === "flat" && this.fields.has(DELETED)) {
      throw new RowtideError(
        "FIELD_NAME_TAKEN",
        `${table} has a column ${DELETED}, which the flat format adds itself.`,
        {
          hint: "Rename or exclude that column in the stream's settings, or use another format.",
        },
      );
    }
  }
}
