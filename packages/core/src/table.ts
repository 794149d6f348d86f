import { isDeepStrictEqual } from "node:util";

export type Json = string | number | boolean | null | readonly Json[] | { readonly [key: string]: Json };

/**
 * The canonical types. Each source maps into them and each destination out of them. A cell holds the UTF-8 text
 * described here, which is what PostgreSQL prints under ISO dates and UTC.
 */
export type ScalarType =
  /** `t` or `f`. */
  | { readonly kind: "boolean" }
  /** Signed decimal digits, with no padding. */
  | { readonly kind: "integer"; readonly bits: 16 | 32 | 64 }
  /** `-12.50`, with no padding or exponent; also `NaN`, `Infinity`, `-Infinity`. No precision means unbounded. */
  | { readonly kind: "decimal"; readonly precision?: number; readonly scale?: number }
  /** A JSON number that reads back as the same bits; also `NaN`, `Infinity`, `-Infinity`. */
  | { readonly kind: "float"; readonly bits: 32 | 64 }
  /** Any valid UTF-8, NUL included. Also the exact text of every type that is not in this list. */
  | { readonly kind: "text" }
  /** `\x` and lower-case hex. */
  | { readonly kind: "bytes" }
  /** Valid JSON text. */
  | { readonly kind: "json" }
  /** Lower-case, with hyphens. */
  | { readonly kind: "uuid" }
  /** `2024-03-10`; also a ` BC` suffix, `infinity`, `-infinity`, and MySQL's dates that are on no calendar. */
  | { readonly kind: "date" }
  /** `02:30:00.12`. Here and below a fraction has no trailing zeros. */
  | { readonly kind: "time" }
  /** `2024-03-10 02:30:00.12`, with the same special cases as a date. */
  | { readonly kind: "timestamp" }
  /** `2024-03-10 02:30:00.12+00`, always in UTC, with the same special cases as a date. */
  | { readonly kind: "timestamptz" }
  /** `-838:59:59.12`: signed hours, minutes and seconds. */
  | { readonly kind: "duration" }
  /** ISO 8601, as in `P1Y2M-3DT4H5M6.5S`; also `infinity`, `-infinity`. */
  | { readonly kind: "interval" };

export type ColumnType =
  | ScalarType
  /** A PostgreSQL array literal. `dimensions` is what the column declares; values may differ. */
  | { readonly kind: "array"; readonly element: ScalarType; readonly dimensions: number };

export interface Column {
  readonly name: string;
  readonly type: ColumnType;
  /** The type as the source spells it, for people to read. */
  readonly sourceType: string;
  /** Set by PostgreSQL sources for built-in types, which a PostgreSQL destination then keeps as they are. */
  readonly postgresType?: string;
  /** PostgreSQL cannot read every value of this type back from its binary form. */
  readonly textOnly?: true;
}

export interface TableName {
  readonly namespace: string;
  readonly name: string;
}

/** Why a table's changes cannot be read from the log. */
export interface CaptureObstacle {
  readonly code: string;
  readonly message: string;
  readonly hint: string;
  /** Statements that mend it, ready to paste. */
  readonly sql?: string;
}

/** How a source that `pulls` offers a table. */
export interface Pulled {
  readonly isIncremental: boolean;
  /** Whether it can be read as a full refresh, and whether that can go on after an interruption. */
  readonly isRefreshable: boolean;
  readonly isResumable: boolean;
  /** The cursor that it has unless another is chosen. Empty for one that is no column. */
  readonly cursor?: string;
  readonly choosesCursor: boolean;
  /** Whether its incremental rows are changes, deletes among them, which get the change columns. */
  readonly hasChanges: boolean;
}

/** A source table's layout. It is stored in the checkpoint, so it is plain JSON. */
export interface Table extends TableName {
  readonly kind: "table" | "view";
  readonly columns: readonly Column[];
  /** The columns by which the log identifies a row. Empty when it gives the whole old row instead. */
  readonly key: readonly string[];
  /** Set where a key's column may hold null, which then counts as a value like any other. */
  readonly keyMayBeNull?: true;
  readonly captureObstacle?: CaptureObstacle;
  readonly pulled?: Pulled;
  readonly estimatedRows?: number;
  /** What the source needs to decode the table's changes and to notice that it was altered. Opaque to others. */
  readonly fingerprint: Json;
}

/** Where each of these names stands among the columns, or -1. */
export function placesOf(names: readonly string[], columns: readonly Column[]): number[] {
  return names.map((name) => columns.findIndex((column) => column.name === name));
}

/** A key for maps and checkpoints that no two different names share. */
export function tableId({ namespace, name }: TableName): string {
  return JSON.stringify([namespace, name]);
}

/** Whether two layouts are alike in all that DDL can change. */
export function sameDefinition(a: Table, b: Table): boolean {
  const [first, second] = [a, b].map(({ namespace, name, columns, key, keyMayBeNull, fingerprint }) => [
    namespace,
    name,
    columns,
    key,
    keyMayBeNull,
    fingerprint,
  ]);
  return a === b || isSameJson(first, second);
}

/** What was stored has lost the properties that were undefined, and perhaps their order. */
export function isSameJson(a: unknown, b: unknown): boolean {
  const [first, second] = [JSON.stringify(a), JSON.stringify(b)];
  return first === second || isDeepStrictEqual(JSON.parse(first), JSON.parse(second));
}

/** The name for messages. */
export function displayName({ namespace, name }: TableName): string {
  return namespace ? `${namespace}.${name}` : name;
}
