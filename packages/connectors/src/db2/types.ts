import type { Batch, Column, ColumnType } from "@rowtide/core";
import { doubleText, floatText, plainDecimal } from "../numbers.ts";
import { textWriter } from "../texts.ts";
import type { Value } from "./driver.ts";

/** A column as SYSCAT.COLUMNS has it. */
export type Field = {
  readonly name: string;
  /** For a distinct type, the built-in one behind it. */
  readonly type: string;
  readonly isDistinct: boolean;
  readonly length: number;
  readonly scale: number;
  /** 0 for bytes. */
  readonly codePage: number;
};

const [UTF8, UTF16] = [1208, 1200];
const LONGEST_VARCHAR = 32_672;
const INTEGER_BITS = { SMALLINT: 16, INTEGER: 32, BIGINT: 64 } as const;
const STRING = /CHAR|GRAPHIC|LOB|BINARY/;
const LARGE = /LOB$|^LONG |^XML$/;

export type CellWriter = (batch: Batch, value: NonNullable<Value>) => void;

interface Reading {
  readonly type: ColumnType;
  /** What to select so that the driver, which makes a double of a DECIMAL, loses nothing. */
  select(column: string): string;
  readonly write: CellWriter;
}

const asIs = (column: string): string => column;
const asText = (column: string): string => `VARCHAR(${column})`;
const asBlob = (column: string): string => `BLOB(${column})`;
const printing =
  <Given>(print: (value: Given) => string): CellWriter =>
  (batch, value) =>
    batch.addText(print(value as Given));
const addText = printing(String);

/** Db2 prints `.50`, `007.` or `1.5E+10`, depending on the type and on `dec_to_char_fmt`. */
export function decimalText(printed: string): string {
  const parts = /^(-?)(\d*)[.,]?(\d*)(?:E([+-]?\d+))?$/.exec(printed.trim());
  if (!parts) return /nan/i.test(printed) ? "NaN" : `${printed.includes("-") ? "-" : ""}Infinity`;
  const [, sign, whole = "", fraction = "", exponent = "0"] = parts;
  return plainDecimal({ sign, whole, fraction, exponent: Number(exponent) });
}

/** From `2024-03-10-02.30.00.120000`. */
export function timestampText(printed: string): string {
  const fraction = printed.slice(19).replace(/\.?0*\s*$/, "");
  return `${printed.slice(0, 10)} ${printed.slice(11, 19).replaceAll(".", ":")}${fraction}`;
}

/** Unicode is fetched as its bytes, since the driver ends a string at its first NUL. */
function stringReading({ name, type, length, codePage }: Field): Reading {
  const text = { kind: "text" } as const;
  if (codePage === 0 && type !== "XML") {
    return { type: { kind: "bytes" }, select: asIs, write: printing((bytes: Buffer) => `\\x${bytes.toString("hex")}`) };
  }
  if (codePage === UTF16) {
    return {
      type: text,
      select: asBlob,
      write: printing((bytes: Buffer) => Buffer.from(bytes).swap16().toString("utf16le")),
    };
  }
  const addBytes = textWriter(name);
  const write: CellWriter = (batch, bytes) => addBytes(batch, bytes as Buffer, 0, (bytes as Buffer).length);
  if (type === "XML") return { type: text, select: (column) => `XMLSERIALIZE(${column} AS BLOB(2G))`, write };
  if (codePage !== UTF8) return { type: text, select: asIs, write: addText };
  const asBits = (column: string): string => `CAST(${column} AS VARCHAR(${length}) FOR BIT DATA)`;
  return { type: text, select: LARGE.test(type) ? asBlob : asBits, write };
}

function builtInReading(field: Field): Reading {
  const { type, length, scale } = field;
  switch (type) {
    case "SMALLINT":
    case "INTEGER":
    case "BIGINT":
      return { type: { kind: "integer", bits: INTEGER_BITS[type] }, select: asText, write: addText };
    case "DECIMAL":
      return { type: { kind: "decimal", precision: length, scale }, select: asText, write: printing(decimalText) };
    case "DECFLOAT":
      return { type: { kind: "decimal" }, select: asText, write: printing(decimalText) };
    // The driver hands these on bit for bit, which their text would not.
    case "REAL":
      return {
        type: { kind: "float", bits: 32 },
        select: asIs,
        write: printing((value: number) => floatText(Math.fround(value))),
      };
    case "DOUBLE":
      return { type: { kind: "float", bits: 64 }, select: asIs, write: printing(doubleText) };
    case "BOOLEAN": {
      const select = (column: string): string => `CASE ${column} WHEN TRUE THEN 't' WHEN FALSE THEN 'f' END`;
      return { type: { kind: "boolean" }, select, write: addText };
    }
    case "DATE":
      return { type: { kind: "date" }, select: (column) => `CHAR(${column}, ISO)`, write: addText };
    case "TIME":
      return { type: { kind: "time" }, select: (column) => `CHAR(${column}, JIS)`, write: addText };
    case "TIMESTAMP":
      // No destination's timestamp holds more than microseconds.
      return { type: { kind: scale > 6 ? "text" : "timestamp" }, select: asText, write: printing(timestampText) };
    default:
      if (STRING.test(type) || type === "XML") return stringReading(field);
      return {
        type: { kind: "text" },
        select: (column) => `CAST(${column} AS VARCHAR(${LONGEST_VARCHAR}))`,
        write: addText,
      };
  }
}

export function readingOf(field: Field): Reading {
  const reading = builtInReading(field);
  if (!field.isDistinct) return reading;
  return { ...reading, select: (column) => reading.select(`CAST(${column} AS ${spell(field)})`) };
}

/** The type as DDL has it. */
export function spell({ type, length, scale, codePage }: Field): string {
  if (type === "DECIMAL") return `DECIMAL(${length},${scale})`;
  if (type === "DECFLOAT") return `DECFLOAT(${length === 8 ? 16 : 34})`;
  if (type === "TIMESTAMP") return `TIMESTAMP(${scale})`;
  const bits = type.includes("CHAR") && codePage === 0 ? " FOR BIT DATA" : "";
  return `${type}${STRING.test(type) && !type.startsWith("LONG") ? `(${length})` : ""}${bits}`;
}

export function columnOf(field: Field): Column {
  return { name: field.name, type: readingOf(field).type, sourceType: spell(field) };
}

/** A change table has at most a flag for such a column. */
export function isLarge({ type }: Field): boolean {
  return LARGE.test(type);
}

/** Whether a change table's column has exactly the values of the table's. */
export function holds(copy: Field | undefined, field: Field): boolean {
  if (copy?.type !== field.type || copy.scale !== field.scale || copy.codePage !== field.codePage) return false;
  return field.type.startsWith("VAR") ? copy.length >= field.length : copy.length === field.length;
}
