import type { Doubt, Table } from "@rowtide/core";
import { type Definition, definitionsOf, fingerprintOf, sameLayout } from "../layout.ts";

const INTEGERS = ["tinyint", "smallint", "mediumint", "int", "bigint"];
/** From the smallest up. A VARCHAR or VARBINARY holds no more than a TEXT or BLOB. */
const TEXTS = ["tinytext", "varchar", "text", "mediumtext", "longtext"];
const BLOBS = ["tinyblob", "varbinary", "blob", "mediumblob", "longblob"];
/** Types whose one size can grow with no effect on a value. A BINARY would be padded. */
const GROWING = ["char", "varchar", "varbinary", "time", "datetime", "timestamp"];

function sizesOf({ column }: Definition): number[] {
  return /\(([\d,]+)\)/.exec(column.sourceType)?.[1]?.split(",").map(Number) ?? [];
}

/** Whether every value of a column is sure to read the same under its new definition. */
export function keepsValues(old: Definition, now: Definition): boolean {
  const [from, to] = [old.field, now.field];
  if (from.charset !== to.charset || from.generated !== to.generated) return false;
  // It numbers the rows that have zero.
  if (to.autoIncrement && !from.autoIncrement) return false;
  if (from.labels) return from.type === to.type && from.labels.every((label, index) => label === to.labels![index]);
  if (to.unsigned && !from.unsigned) return false;

  const [[size = 0, scale = 0], [newSize = 0, newScale = 0]] = [sizesOf(old), sizesOf(now)];
  const growth = (family: readonly string[]): number =>
    family.includes(from.type) && family.includes(to.type) ? family.indexOf(to.type) - family.indexOf(from.type) : -1;
  if (INTEGERS.includes(from.type)) return growth(INTEGERS) >= (from.unsigned === to.unsigned ? 0 : 1);
  if (from.type !== to.type) return newSize === 0 && (growth(TEXTS) > 0 || growth(BLOBS) > 0);
  if (from.type === "year") return (size === 2) === (newSize === 2);
  const grows = from.type === "decimal" || GROWING.includes(from.type);
  return scale === newScale && (grows ? newSize >= size : newSize === size);
}

/** All that two layouts tell by themselves. A new column may have a default, or be an old one under another name. */
export function doubtWithoutLog(stored: Table, present: Table): Doubt | null {
  const before = new Map(definitionsOf(stored).map((definition) => [definition.column.name, definition]));
  const changed = definitionsOf(present).find((now) => {
    const old = before.get(now.column.name);
    return !old || !keepsValues(old, now) || (now.field.notNull && !old.field.notNull);
  });
  if (changed) return { cause: "unlogged", reason: `DDL may have changed the values of ${changed.column.name}` };
  const isAnother = sameLayout(stored, present) && fingerprintOf(stored).created !== fingerprintOf(present).created;
  return isAnother ? { cause: "unlogged", reason: "it was rebuilt, or another table has taken its name" } : null;
}
