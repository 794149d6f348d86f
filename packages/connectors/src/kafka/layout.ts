import { type Batch, type Column, type ColumnType, ONLY_NULL, type Table, type TableName } from "@rowtide/core";
import type { Envelope, EventKind } from "./envelope.ts";
import { BadMessage } from "./errors.ts";
import type { JsonObject } from "./json.ts";
import type { Placeholder } from "./placeholder.ts";
import { type ConnectSchema, columnOf, declared, type Encoding, inferred, inKey, widest } from "./types.ts";
import { Misfit } from "./values.ts";

type Fingerprint = {
  /** Whether values come with their schema. */
  readonly isWrapped: boolean;
  /** The key's fields, with the types that the values give them. A tombstone may have no schema to tell. */
  readonly key: readonly ConnectSchema[];
};

interface Field {
  readonly name: string;
  readonly slot: number;
  /** Undefined until it is a column. */
  type: ColumnType | undefined;
  isKey: boolean;
  /** By the latest schemas of values and keys. */
  inValue: Encoding | undefined;
  inKey: Encoding | undefined;
  /** The encodings that the type is known to hold. */
  readonly held: WeakSet<Encoding>;
  lastHeld: Encoding | undefined;
}

/** What the placeholder becomes: an absent cell, one with a note, or a null with a note. */
export type Unavailable = "absent" | "noted" | "null";

export function isWrapped({ fingerprint }: Table): boolean {
  return (fingerprint as Fingerprint | null)?.isWrapped ?? true;
}

function fieldsOf(schema: ConnectSchema | null | undefined): ConnectSchema[] {
  return Array.isArray(schema?.fields) ? schema.fields.filter((field) => typeof field?.field === "string") : [];
}

/**
 * A topic's table, which grows with its messages: columns are added and widened, and never dropped. So any message
 * that it has met fits it ever after, in whatever order the partitions are read.
 */
export class Layout {
  /** A new object whenever it changes. */
  table: Table;
  private readonly envelope: Envelope;
  private readonly placeholder: Placeholder;
  /** By slot. */
  private readonly fields: Field[] = [];
  private readonly columns: Field[];
  private key: Field[];
  private fingerprint: Fingerprint | null;
  private valueSchema: ConnectSchema | null = null;
  private keySchema: ConnectSchema | null = null;
  private isMysql = false;
  private hasChanged = false;

  /** Without a layout, the first change settles the key. */
  constructor(envelope: Envelope, placeholder: Placeholder, table: Table | TableName) {
    this.envelope = envelope;
    this.placeholder = placeholder;
    this.table = "columns" in table ? table : { ...table, kind: "table", columns: [], key: [], fingerprint: null };
    this.columns = this.table.columns.map(({ name, type }) => Object.assign(this.named(name), { type }));
    this.key = this.table.key.map((name) => Object.assign(this.named(name), { isKey: true }));
    this.fingerprint = this.table.fingerprint as Fingerprint | null;
    for (const schema of this.fingerprint?.key ?? []) {
      if (schema.type) this.named(schema.field!).inValue = declared(schema, { isMysql: false, isKey: true });
    }
  }

  /** Makes room for the envelope's present change, and for its old image if that is wanted. Returns whether the table changed. */
  fit(kind: EventKind, keepsKey: boolean, withBefore: boolean): boolean {
    const { key, value, before, after } = this.envelope;
    if (kind !== "tombstone" && this.fingerprint && this.fingerprint.isWrapped !== (value.schema !== null))
      throw new BadMessage(
        `it comes ${value.schema ? "with" : "without"} a schema, unlike others`,
        "KAFKA_FORMAT_CHANGED",
      );
    if (!this.fingerprint || !this.hasSameKey()) this.takeKey(keepsKey);
    if (kind !== "tombstone" && value.schema !== this.valueSchema) this.takeValueSchema(value.schema);
    if (key.payload.size > 0 && key.schema !== this.keySchema) this.takeKeySchema(key.schema);
    this.fitMembers(after);
    if (withBefore) this.fitMembers(before);
    this.fitMembers(key.payload);
    if (!this.hasChanged) return false;
    this.hasChanged = false;
    const known = new Map(this.table.columns.map((column) => [column.name, column]));
    const columnFor = ({ name, type }: Field): Column =>
      known.get(name)?.type === type ? known.get(name)! : columnOf(name, type!);
    const { columns, fingerprint } = this;
    this.table = { ...this.table, columns: columns.map(columnFor), key: this.key.map(({ name }) => name), fingerprint };
    return true;
  }

  /**
   * Adds an image's cells to the row that was started. The key's come from the message's key. An old image has null
   * for what the database did not log, so there it counts as absent.
   */
  addCells(batch: Batch, image: JsonObject | null, unavailable: Unavailable): void {
    const { key, after } = this.envelope;
    const { data } = batch;
    for (const field of this.columns) {
      const object = field.isKey ? key.payload : image;
      const { slot } = field;
      if (!object?.holds(slot)) {
        if (object === after || object === key.payload || (object && this.key.length === 0)) batch.addNull();
        else batch.addAbsent();
        continue;
      }
      const { bytes } = object;
      const start = object.start(slot);
      const end = object.end(slot);
      if (!field.isKey && this.placeholder.is(bytes, start, end)) {
        if (unavailable === "null") batch.addNull();
        else batch.addAbsent();
        if (unavailable !== "absent")
          batch.noteChange(batch.rowCount - 1, {
            field: field.name,
            change: "UNAVAILABLE",
            reason: "NOT_IN_THE_EVENT",
          });
        continue;
      }
      const first = data.length;
      try {
        const loss = this.encodingOf(field, object).write(data, bytes, start, end);
        if (loss?.change === "NULLED" && field.isKey) throw new Misfit();
        if (loss?.change === "NULLED") batch.addNull();
        else batch.endCell(first);
        if (loss)
          batch.noteChange(batch.rowCount - 1, {
            field: field.name,
            ...loss,
            original: bytes.toString("utf8", start, end),
          });
      } catch (error) {
        throw error instanceof Misfit ? new BadMessage(`its ${field.name} is not a value of that field's type`) : error;
      }
    }
  }

  private encodingOf(field: Field, object: JsonObject): Encoding {
    const { slot } = field;
    const bySchema = (field.isKey ? field.inKey : undefined) ?? field.inValue;
    if (bySchema) return bySchema;
    const encoding = inferred(object.bytes, object.start(slot), object.end(slot), field.type);
    return field.isKey ? inKey(encoding) : encoding;
  }

  private fitMembers(object: JsonObject): void {
    const isKey = object === this.envelope.key.payload;
    for (let index = 0; index < object.size; index++) {
      const slot = object.members[index]!;
      const field = this.fields[slot] ?? this.named(object.names.texts[slot]!);
      if (!field.type) this.retype(field, ONLY_NULL);
      if (field.isKey !== isKey) continue;
      if (object.holds(slot)) {
        const encoding = this.encodingOf(field, object);
        if (encoding === field.lastHeld) continue;
        if (isKey || !this.placeholder.is(object.bytes, object.start(slot), object.end(slot)))
          this.widen(field, encoding);
      } else if (isKey && !this.table.keyMayBeNull) {
        this.table = { ...this.table, keyMayBeNull: true };
        this.hasChanged = true;
      }
    }
  }

  private widen(field: Field, encoding: Encoding): void {
    if (!field.held.has(encoding)) this.retype(field, widest(field.type ?? ONLY_NULL, encoding.type));
    field.held.add(encoding);
    field.lastHeld = encoding;
  }

  private retype(field: Field, type: ColumnType): void {
    if (!field.type) this.columns.push(field);
    this.hasChanged ||= type !== field.type;
    field.type = type;
  }

  private hasSameKey(): boolean {
    const { payload } = this.envelope.key;
    for (const { slot } of this.key) if (!payload.has(slot)) return false;
    return payload.size === this.key.length;
  }

  private takeKey(keepsKey: boolean): void {
    const { key, value } = this.envelope;
    const { members, size, names } = key.payload;
    const given = members.slice(0, size).map((slot) => names.texts[slot]!);
    if (this.fingerprint && keepsKey) {
      const reason = `its key is (${given.join(", ")}), and that of the table is (${this.table.key.join(", ")})`;
      throw new BadMessage(reason, "KAFKA_KEY_CHANGED");
    }
    for (const field of this.key) field.isKey = false;
    this.key = given.map((name) => Object.assign(this.named(name), { isKey: true }));
    const row = this.rowSchemas(value.schema);
    const schemaOf = (field: string): ConnectSchema => {
      const { type, name, parameters } = row.find((schema) => schema.field === field) ?? {};
      return { field, type, name, parameters };
    };
    this.fingerprint = { isWrapped: this.fingerprint?.isWrapped ?? value.schema !== null, key: given.map(schemaOf) };
    this.valueSchema = this.keySchema = null;
    this.hasChanged = true;
  }

  private rowSchemas(envelope: ConnectSchema | null): ConnectSchema[] {
    return fieldsOf(fieldsOf(envelope).find(({ field }) => field === "after" || field === "before"));
  }

  private takeValueSchema(envelope: ConnectSchema | null): void {
    this.valueSchema = envelope;
    this.isMysql = /\.(mysql|mariadb)\./.test(fieldsOf(envelope).find(({ field }) => field === "source")?.name ?? "");
    for (const field of this.columns) field.inValue = undefined;
    for (const schema of this.rowSchemas(envelope)) {
      const field = this.named(schema.field!);
      field.inValue = declared(schema, { isMysql: this.isMysql, isKey: field.isKey });
      this.widen(field, field.inValue);
    }
  }

  private takeKeySchema(key: ConnectSchema | null): void {
    this.keySchema = key;
    for (const field of this.key) field.inKey = undefined;
    for (const schema of fieldsOf(key))
      this.named(schema.field!).inKey = declared(schema, { isMysql: this.isMysql, isKey: true });
  }

  private named(name: string): Field {
    const slot = this.envelope.fields.slotOf(name);
    const blank = { type: undefined, isKey: false, inValue: undefined, inKey: undefined, lastHeld: undefined };
    this.fields[slot] ??= { name, slot, held: new WeakSet(), ...blank };
    return this.fields[slot];
  }
}
