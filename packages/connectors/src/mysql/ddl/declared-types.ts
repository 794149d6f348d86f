import type { Definition, Field } from "../layout.ts";
import { defineColumn, whyUndecodable } from "../types.ts";
import type { ColumnSpec } from "./column-spec.ts";

export type Defined = Definition & { readonly known: boolean };

export interface SpecContext {
  readonly isMariadb: boolean;
  /** The table's default. Null if it is not known. */
  readonly charset: string | null;
}

/** Each type of text, and what it becomes in the binary character set. */
const BINARY_TWINS: Readonly<Record<string, string>> = {
  char: "binary",
  varchar: "varbinary",
  ...Object.fromEntries(["tiny", "", "medium", "long"].map((size) => [`${size}text`, `${size}blob`])),
};
const DEFAULT_PARAMETERS: Readonly<Record<string, readonly string[]>> = {
  char: ["1"],
  binary: ["1"],
  bit: ["1"],
  decimal: ["10", "0"],
};
/** The display widths of each integer, signed and unsigned. */
const WIDTHS: Readonly<Record<string, readonly [string, string]>> = {
  tinyint: ["4", "3"],
  smallint: ["6", "5"],
  mediumint: ["9", "8"],
  int: ["11", "10"],
  bigint: ["20", "20"],
  year: ["4", "4"],
};
/** The characters that a character set is sure to hold. The server turns a label's others into `?`. */
const REPERTOIRES: readonly (readonly [charsets: RegExp, characters: RegExp])[] = [
  [/^(utf8mb4|utf16|utf32)/, /^/],
  [/^(utf8mb3|ucs2)$/, /^[^\u{10000}-\u{10ffff}]*$/u],
  [/^latin1$/, /^[ -~\xa0-\xff]*$/],
  [/^(?!swe7|binary)/, /^[ -~]*$/],
];

/** The definition that the catalog would give. Where the text does not settle it, a stand-in that is not `known`. */
export function defineSpec(spec: ColumnSpec, context: SpecContext): Defined {
  const aliasesJson = context.isMariadb && spec.type === "json";
  const spelled = aliasesJson ? "longtext" : spec.type;
  const labelled = spelled === "enum" || spelled === "set";
  const hasCharset = labelled || spelled in BINARY_TWINS;
  const wanted = hasCharset ? (spec.charset ?? (aliasesJson ? "utf8mb4" : context.charset)) : undefined;
  const type = (wanted === "binary" && BINARY_TWINS[spelled]) || spelled;
  const charset = wanted === undefined || type !== spelled ? null : (wanted ?? "utf8mb4");

  const parameters = printedParameters(spec, type, context);
  const printed = parameters.map((text) => (labelled ? `'${text.replace(/['\\]/g, "$&$&")}'` : text));
  const suffix = `${spec.unsigned ? " unsigned" : ""}${spec.zerofill ? " zerofill" : ""}`;
  const { column, field } = defineColumn(
    {
      COLUMN_NAME: spec.name,
      DATA_TYPE: type,
      COLUMN_TYPE: `${type}${printed.length > 0 ? `(${printed.join(",")})` : ""}${suffix}`,
      CHARACTER_SET_NAME: charset,
      NUMERIC_PRECISION: parameters[0] ?? null,
      NUMERIC_SCALE: parameters[1] ?? null,
    },
    context.isMariadb && (spec.checksJson ?? aliasesJson),
  );
  const traits: Partial<Field> = {
    ...((spec.nullable === false || spec.autoIncrement) && { notNull: true }),
    ...(spec.autoIncrement && { autoIncrement: true }),
    ...(spec.generated && { generated: spec.generated }),
  };
  const settled = spec.parameters !== null && wanted !== null && charset !== "default" && holdsLabels(field);
  return { column, field: { ...field, ...traits }, known: settled && !whyUndecodable({ column, field }) };
}

export function holdsLabels({ labels = [], charset = "" }: Field): boolean {
  return labels.every((label) =>
    REPERTOIRES.some(([charsets, characters]) => charsets.test(charset) && characters.test(label)),
  );
}

/** As the catalog prints them, so that a type which stays is not reported as changed. */
function printedParameters(spec: ColumnSpec, type: string, { isMariadb }: SpecContext): readonly string[] {
  const given = spec.parameters ?? [];
  const widths = WIDTHS[type];
  if (widths) {
    const isFlag = type === "tinyint" && given[0] === "1" && !spec.unsigned;
    return isMariadb || spec.zerofill || isFlag ? [given[0] ?? widths[spec.unsigned ? 1 : 0]] : [];
  }
  if (type.includes("time") && given[0] === "0") return [];
  return [...given, ...(DEFAULT_PARAMETERS[type] ?? []).slice(given.length)];
}
