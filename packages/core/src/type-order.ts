import { type Column, type ColumnType, isSameJson } from "./table.ts";

type Typed = Pick<Column, "type" | "postgresType">;

export function sameType(a: Typed, b: Typed): boolean {
  return a.postgresType === b.postgresType && isSameJson(a.type, b.type);
}

/** For a column whose type no value has shown yet. It is stored as text until it gets another, which may be any. */
export const ONLY_NULL = { kind: "text", onlyNull: true } as ColumnType;

/** Kinds that every destination casts to their canonical text. */
const PRINTED_AS_IS = ["integer", "decimal", "uuid"];

/** Whether every value of one type is exactly a value of the other. */
export function holds(wide: ColumnType, narrow: ColumnType): boolean {
  if (isSameJson(narrow, ONLY_NULL)) return true;
  if (wide.kind === "integer" && narrow.kind === "integer") return wide.bits >= narrow.bits;
  if (wide.kind === "float" && narrow.kind === "float") return wide.bits >= narrow.bits;
  if (wide.kind === "text" && PRINTED_AS_IS.includes(narrow.kind)) return true;
  if (wide.kind === "decimal" && narrow.kind === "integer") {
    return holds(wide, { kind: "decimal", precision: Math.ceil((narrow.bits - 1) * Math.log10(2)), scale: 0 });
  }
  if (wide.kind === "decimal" && narrow.kind === "decimal") {
    if (wide.precision === undefined || narrow.precision === undefined) return wide.precision === undefined;
    const addedScale = (wide.scale ?? 0) - (narrow.scale ?? 0);
    return addedScale >= 0 && wide.precision - narrow.precision >= addedScale;
  }
  return isSameJson(wide, narrow);
}
