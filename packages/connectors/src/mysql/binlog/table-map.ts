import type { TableName } from "@rowtide/core";
import { decimalSize } from "./decimal.ts";
import { type BinlogEvent, type Cursor, cutShort } from "./events.ts";

export const Stored = {
  Tiny: 1,
  Short: 2,
  Long: 3,
  Float: 4,
  Double: 5,
  Timestamp: 7,
  LongLong: 8,
  Int24: 9,
  Date: 10,
  DateTime: 12,
  Time: 11,
  Year: 13,
  VarChar: 15,
  Bit: 16,
  Timestamp2: 17,
  DateTime2: 18,
  Time2: 19,
  CompressedBlob: 140,
  CompressedVarChar: 141,
  Vector: 242,
  Json: 245,
  Decimal: 246,
  Enum: 247,
  Set: 248,
  Blob: 252,
  String: 254,
  Geometry: 255,
} as const;

/** How a column's values lie in a row. */
export interface StoredColumn {
  readonly type: number;
  /** The bytes that give a value's length. Zero when every value has `size` bytes. */
  readonly prefix: number;
  /** With a prefix, the most bytes that a string can have. */
  readonly size: number;
  readonly precision?: number;
  readonly scale?: number;
}

export interface TableMap extends TableName {
  /** Null when a column has a type that Rowtide cannot even step over. */
  readonly columns: readonly StoredColumn[] | null;
}

const FIXED_SIZES: Readonly<Record<number, number>> = {
  [Stored.Tiny]: 1,
  [Stored.Short]: 2,
  [Stored.Int24]: 3,
  [Stored.Long]: 4,
  [Stored.LongLong]: 8,
  [Stored.Date]: 3,
  [Stored.Year]: 1,
  [Stored.Time2]: 3,
  [Stored.Timestamp2]: 4,
  [Stored.DateTime2]: 5,
};

function readColumn(type: number, metadata: Cursor): StoredColumn | null {
  const string = (size: number): StoredColumn => ({ type, prefix: size > 255 ? 2 : 1, size });
  switch (type) {
    case Stored.Float:
    case Stored.Double:
      return { type, prefix: 0, size: metadata.integer(1) };
    case Stored.Time2:
    case Stored.Timestamp2:
    case Stored.DateTime2:
      return { type, prefix: 0, size: FIXED_SIZES[type]! + Math.ceil(metadata.integer(1) / 2) };
    case Stored.Bit:
      return { type, prefix: 0, size: Math.sign(metadata.integer(1)) + metadata.integer(1) };
    case Stored.Decimal: {
      const [precision, scale] = [metadata.integer(1), metadata.integer(1)];
      return scale > precision ? null : { type, prefix: 0, size: decimalSize(precision, scale), precision, scale };
    }
    case Stored.VarChar:
    case Stored.CompressedVarChar:
      return string(metadata.integer(2));
    case Stored.String: {
      const [realType, size] = [metadata.integer(1), metadata.integer(1)];
      if (realType === Stored.Enum || realType === Stored.Set) return { type: realType, prefix: 0, size };
      // The two high bits of a long CHAR's size are folded, inverted, into the type.
      return string(size + (((realType & 0x30) ^ 0x30) << 4));
    }
    case Stored.Blob:
    case Stored.CompressedBlob:
    case Stored.Geometry:
    case Stored.Json:
    case Stored.Vector:
      return { type, prefix: metadata.integer(1), size: 0 };
    default:
      return FIXED_SIZES[type] ? { type, prefix: 0, size: FIXED_SIZES[type] } : null;
  }
}

/** The number by which row events refer to a table map. */
export function tableNumber(event: BinlogEvent): number {
  if (event.body + 8 > event.end) throw cutShort();
  return event.buffer.readUIntLE(event.body, 6);
}

export function parseTableMap(event: BinlogEvent): TableMap {
  const cursor = event.cursor(8);
  const readName = (): string => cursor.text(cursor.integer(1) + 1).slice(0, -1);
  const [namespace, name] = [readName(), readName()];
  const types = cursor.bytes(cursor.packedInteger());
  cursor.packedInteger();
  const columns: StoredColumn[] = [];
  for (const type of types) {
    const column = readColumn(type, cursor);
    if (!column) return { namespace, name, columns: null };
    columns.push(column);
  }
  return { namespace, name, columns };
}
