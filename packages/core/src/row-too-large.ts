import { RowtideError } from "./errors.ts";
import { MAX_ROW_BYTES } from "./long-message.ts";
import { displayName, type Table } from "./table.ts";

const SHOWN_KEY_CHARACTERS = 80;

/** Gives a column's value, or undefined if it is not known. */
export type ValueOf = (column: string) => string | null | undefined;

/** Such as `the row with id = 5`. */
export function describeRow(key: readonly string[], textOf: ValueOf): string {
  const known = key.flatMap((name) => {
    const text = textOf(name);
    if (typeof text !== "string") return [];
    return `${name} = ${text.length > SHOWN_KEY_CHARACTERS ? `${text.slice(0, SHOWN_KEY_CHARACTERS)}…` : text}`;
  });
  return known.length > 0 ? `the row with ${known.join(", ")}` : "a row";
}

/** A table of the source or the destination. */
export type KeyedName = Pick<Table, "namespace" | "name" | "key">;

/** The reason for a doubt, when the row is in the log. */
export function tooLarge({ key }: KeyedName, textOf: ValueOf): string {
  return `${describeRow(key, textOf)} takes more than ${MAX_ROW_BYTES / 2 ** 20} MB, which is the limit`;
}

export function rowTooLarge(table: KeyedName, textOf: ValueOf): RowtideError {
  return new RowtideError("ROW_TOO_LARGE", `In ${displayName(table)}, ${tooLarge(table, textOf)}.`, {
    hint: "Shorten the row's largest values, or leave their columns out of the stream's fields.",
  });
}
