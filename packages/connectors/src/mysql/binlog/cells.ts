import { inflateRawSync, inflateSync } from "node:zlib";
import { addHex, type CellWriter, writeHex } from "@rowtide/mysql";
import { doubleText, floatText } from "../../numbers.ts";
import { textWriter } from "../../texts.ts";
import type { Transcoder } from "../charsets.ts";
import { damagedBinlog } from "../errors.ts";
import type { Definition } from "../layout.ts";
import { checkedJsonWriter, converted, transcodedWriter } from "../values.ts";
import { writeDecimal } from "./decimal.ts";
import { writeJson } from "./json.ts";
import { Stored, type StoredColumn } from "./table-map.ts";
import { timestampWriter, type ValueWriter, writeDate, writeDateTime, writeTime } from "./temporal.ts";

/** How each type of the catalog is stored. Those left out are kinds of geometry. */
const STORED_AS: Readonly<Record<string, readonly number[]>> = {
  tinyint: [Stored.Tiny],
  smallint: [Stored.Short],
  mediumint: [Stored.Int24],
  int: [Stored.Long],
  bigint: [Stored.LongLong],
  decimal: [Stored.Decimal],
  float: [Stored.Float],
  double: [Stored.Double],
  bit: [Stored.Bit],
  year: [Stored.Year],
  date: [Stored.Date],
  time: [Stored.Time2],
  datetime: [Stored.DateTime2],
  timestamp: [Stored.Timestamp2],
  enum: [Stored.Enum],
  set: [Stored.Set],
  json: [Stored.Json, Stored.Blob, Stored.VarChar, Stored.String],
  vector: [Stored.Vector, Stored.VarChar],
  ...Object.fromEntries(["char", "binary", "uuid", "inet4", "inet6"].map((type) => [type, [Stored.String]])),
  ...Object.fromEntries(["varchar", "varbinary"].map((type) => [type, [Stored.VarChar]])),
  ...Object.fromEntries(
    ["tiny", "", "medium", "long"].flatMap((size) => ["text", "blob"].map((type) => [size + type, [Stored.Blob]])),
  ),
};

const UNCOMPRESSED: Readonly<Record<number, number>> = {
  [Stored.CompressedBlob]: Stored.Blob,
  [Stored.CompressedVarChar]: Stored.VarChar,
};

export interface CellContext {
  readonly transcoder: Transcoder | null;
  readonly isKey?: boolean;
  /** MariaDB prints a negative zero as 0, so a copy cannot see its sign. */
  readonly keepsNegativeZero: boolean;
}

/** Null when the binlog does not hold the column the way its definition says. */
export function cellDecoder(definition: Definition, stored: StoredColumn, context: CellContext): CellWriter | null {
  const { column, field } = definition;
  const plainType = UNCOMPRESSED[stored.type];
  if (plainType) {
    const add = cellDecoder(definition, { ...stored, type: plainType }, context);
    return add && decompressed(column.name, add);
  }
  if (!(STORED_AS[field.type] ?? [Stored.Geometry]).includes(stored.type)) return null;
  const signed = (value: number): number => (context.keepsNegativeZero ? value : value + 0);
  switch (stored.type) {
    case Stored.Tiny:
    case Stored.Short:
    case Stored.Int24:
    case Stored.Long:
    case Stored.LongLong:
      return integerDecoder(stored.size, field.unsigned === true);
    case Stored.Decimal:
      return written((data, source, start) => writeDecimal(data, source, start, stored.precision!, stored.scale!));
    case Stored.Float:
      return (batch, source, start) => batch.addText(floatText(signed(source.readFloatLE(start))));
    case Stored.Double:
      return (batch, source, start) => batch.addText(doubleText(signed(source.readDoubleLE(start))));
    case Stored.Year:
      if (column.sourceType === "year(2)") return written((data, source, start) => data.integer(source[start]! % 100));
      return written((data, source, start) => data.integer(source[start]! && source[start]! + 1900));
    case Stored.Date:
      return written(writeDate);
    case Stored.Time2:
      return written(writeTime);
    case Stored.DateTime2:
      return written(writeDateTime);
    case Stored.Timestamp2:
      return written(timestampWriter());
    case Stored.Enum:
    case Stored.Set: {
      const binary = column.type.kind === "bytes";
      const labels = field.labels!.map((label) => Buffer.from(label, binary ? "hex" : "utf8"));
      const write = (stored.type === Stored.Enum ? enumWriter : setWriter)(column.name, labels);
      return binary ? converted(write, addHex) : written(write);
    }
    case Stored.Json:
      return converted(writeJson, textWriter(column.name));
    default:
      return stringDecoder(definition, stored, context);
  }
}

function written(write: ValueWriter): CellWriter {
  return (batch, source, start, end) => {
    const at = batch.data.length;
    write(batch.data, source, start, end);
    batch.endCell(at);
  };
}

function integerDecoder(size: number, unsigned: boolean): CellWriter {
  return (batch, source, start) => {
    const { data } = batch;
    const at = data.length;
    if (size < 8) data.integer(unsigned ? source.readUIntLE(start, size) : source.readIntLE(start, size));
    else {
      const high = unsigned ? source.readUInt32LE(start + 4) : source.readInt32LE(start + 4);
      if (Math.abs(high) < 2 ** 20) data.integer(high * 2 ** 32 + source.readUInt32LE(start));
      else data.text(String(unsigned ? source.readBigUInt64LE(start) : source.readBigInt64LE(start)));
    }
    batch.endCell(at);
  };
}

function unknownLabel(name: string): never {
  throw damagedBinlog(`a value of the column ${name} has no label`);
}

function enumWriter(name: string, labels: readonly Buffer[]): ValueWriter {
  // Zero is what a wrong value becomes outside strict mode.
  const texts = [Buffer.alloc(0), ...labels];
  return (data, source, start, end) => data.bytes(texts[source.readUIntLE(start, end - start)] ?? unknownLabel(name));
}

function setWriter(name: string, labels: readonly Buffer[]): ValueWriter {
  return (data, source, start, end) => {
    const first = data.length;
    for (let member = 0; member < (end - start) * 8; member++) {
      if (!(source[start + (member >> 3)]! & (1 << (member & 7)))) continue;
      if (data.length > first) data.byte(0x2c);
      data.bytes(labels[member] ?? unknownLabel(name));
    }
  };
}

/**
 * A value of a COMPRESSED column that is not empty starts with a byte. Zero means that the rest is plain. Else its
 * low three bits give the size of a length that follows, and the fourth says that zlib's own header is left out.
 */
function decompressed(name: string, add: CellWriter): CellWriter {
  return (batch, source, start, end) => {
    if (start === end || source[start] === 0) return add(batch, source, Math.min(start + 1, end), end);
    const inflate = source[start]! & 0x08 ? inflateRawSync : inflateSync;
    const lengthSize = source[start]! & 0x07;
    let value: Buffer;
    try {
      const maxOutputLength = source.readUIntBE(start + 1, lengthSize);
      value = inflate(source.subarray(start + 1 + lengthSize, end), { maxOutputLength });
    } catch (error) {
      throw damagedBinlog(`a value of the column ${name} does not inflate`, error);
    }
    add(batch, value, 0, value.length);
  };
}

function stringDecoder(
  { column, field }: Definition,
  stored: StoredColumn,
  { transcoder, isKey }: CellContext,
): CellWriter {
  const { kind } = column.type;
  if (kind === "boolean") return (batch, source, start) => batch.addText(source[start] ? "t" : "f");
  if (kind === "uuid") return padded(stored.size, written(writeUuid));
  if (field.type === "inet4") return padded(stored.size, (batch, source) => batch.addText(source.join(".")));
  if (field.type === "inet6") return padded(stored.size, (batch, source) => batch.addText(printInet6(source)));
  if (kind === "bytes") return stored.type === Stored.String ? padded(stored.size, addHex) : addHex;
  const add = kind === "json" ? checkedJsonWriter(column.name) : textWriter(column.name);
  return transcoder ? transcodedWriter(column, transcoder, add, isKey) : add;
}

/** The binlog leaves out the zeros at the end of a binary value of fixed size. */
function padded(size: number, add: CellWriter): CellWriter {
  const whole = Buffer.alloc(size);
  return (batch, source, start, end) => {
    whole.fill(0, source.copy(whole, 0, start, end));
    add(batch, whole, 0, size);
  };
}

const UUID_GROUP_ENDS = [4, 6, 8, 10, 16];

const writeUuid: ValueWriter = (data, source) => {
  let start = 0;
  for (const end of UUID_GROUP_ENDS) {
    if (start > 0) data.byte(0x2d);
    writeHex(data, source, start, end);
    start = end;
  }
};

/** Unlike RFC 5952, MariaDB shortens a single zero group too. */
function printInet6(address: Buffer): string {
  const groups = Array.from({ length: 8 }, (_, index) => address.readUInt16BE(index * 2).toString(16));
  let gap = { start: 0, length: 0 };
  for (let start = 0; start < groups.length; start++) {
    let length = 0;
    while (groups[start + length] === "0") length++;
    if (length > gap.length) gap = { start, length };
  }
  if (gap.length === 0) return groups.join(":");
  const mapped = gap.length === 5 && groups[5] === "ffff";
  if (gap.start === 0 && (gap.length === 6 || mapped))
    return `::${mapped ? "ffff:" : ""}${address.subarray(12).join(".")}`;
  return `${groups.slice(0, gap.start).join(":")}::${groups.slice(gap.start + gap.length).join(":")}`;
}
