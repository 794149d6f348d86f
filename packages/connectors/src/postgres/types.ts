import type { Column, ColumnType, ScalarType } from "@rowtide/core";
import type { PostgresConnection } from "@rowtide/postgres";

/** A column's type as the catalog and the log both give it. */
export type TypeReference = readonly [oid: number, modifier: number];

/** A type with its domains resolved. For an array, `base` is that of its elements. */
export interface ResolvedType {
  readonly spelling: string;
  readonly base: string;
  readonly baseSpelling: string;
  readonly baseModifier: number;
  readonly builtIn: boolean;
  readonly depth: number;
  /** What separates the elements of its arrays. */
  readonly delimiter: string;
  /** By oid, the enum labels and composites' fields within it. A change to those changes rows with no event. */
  readonly labels: Readonly<Record<string, string>> | null;
  /** Whether the server prints money as the C locale does. */
  readonly plainMoney: boolean;
}

export type TypeCatalog = (type: TypeReference) => ResolvedType;

export const SCALARS: Readonly<Record<string, ScalarType>> = {
  bool: { kind: "boolean" },
  int2: { kind: "integer", bits: 16 },
  int4: { kind: "integer", bits: 32 },
  int8: { kind: "integer", bits: 64 },
  oid: { kind: "integer", bits: 64 },
  float4: { kind: "float", bits: 32 },
  float8: { kind: "float", bits: 64 },
  bytea: { kind: "bytes" },
  json: { kind: "json" },
  jsonb: { kind: "json" },
  uuid: { kind: "uuid" },
  date: { kind: "date" },
  time: { kind: "time" },
  timestamp: { kind: "timestamp" },
  timestamptz: { kind: "timestamptz" },
  interval: { kind: "interval" },
};
const TEXT: ScalarType = { kind: "text" };

/** Built-in types whose text names objects of the source, or cannot be read back. */
const NOT_PORTABLE = /^(reg|pg_(?!lsn$|snapshot$)|(aclitem|gtsvector)$)/;
/** The server refuses the binary form of an empty one. */
const TEXT_ONLY = ["tsquery", "int2vector", "oidvector"];

/** A type that was dropped since the log was written. */
const UNKNOWN: ResolvedType = {
  spelling: "unknown",
  base: "",
  baseSpelling: "",
  baseModifier: -1,
  builtIn: false,
  depth: 0,
  delimiter: ",",
  labels: null,
  plainMoney: false,
};

export async function resolveTypes(server: PostgresConnection, types: readonly TypeReference[]): Promise<TypeCatalog> {
  const distinct = [...new Map(types.map((type) => [String(type), type])).values()];
  const rows = await server.query<ResolvedType & { reference: string }>(
    `WITH RECURSIVE steps (wanted, modifier, type, base_modifier, depth, step) AS (
       SELECT oid, modifier, oid, modifier, 0, 0 FROM unnest($1::oid[], $2::int[]) AS wanted (oid, modifier)
       UNION ALL
       SELECT wanted, modifier, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
         CASE typtype WHEN 'd' THEN typtypmod ELSE base_modifier END, depth + (typtype <> 'd')::int, step + 1
       FROM steps JOIN pg_type t ON t.oid = type
       WHERE typtype = 'd' OR typoutput = 'pg_catalog.array_out'::regproc)
     SELECT DISTINCT ON (wanted, modifier) wanted || ',' || modifier AS reference,
       format_type(wanted, modifier) AS spelling, typname AS base, format_type(type, base_modifier) AS "baseSpelling",
       base_modifier AS "baseModifier", typnamespace = 'pg_catalog'::regnamespace AND typtype <> 'c' AS "builtIn", depth,
       typdelim::text AS delimiter,
       (WITH RECURSIVE parts (oid) AS (
          SELECT type UNION
          SELECT inner_type FROM parts JOIN pg_type p USING (oid), LATERAL (
            SELECT p.typbasetype UNION ALL SELECT p.typelem
            UNION ALL SELECT rngsubtype FROM pg_range WHERE p.oid IN (rngtypid, rngmultitypid)
            UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = p.typrelid AND attnum > 0) AS i (inner_type))
        SELECT json_object_agg(id, text ORDER BY id) FROM (
          SELECT e.oid AS id, enumlabel::text AS text FROM parts JOIN pg_enum e ON enumtypid = parts.oid
          UNION ALL
          SELECT p.oid, string_agg(attnum::text, ' ' ORDER BY attnum) FROM parts JOIN pg_type p USING (oid)
            JOIN pg_attribute ON attrelid = typrelid AND attnum > 0 AND NOT attisdropped GROUP BY p.oid) AS texts
       ) AS labels,
       1234.5::money::text = '$1,234.50' AS "plainMoney"
     FROM steps JOIN pg_type t ON t.oid = type ORDER BY wanted, modifier, step DESC`,
    [distinct.map(([oid]) => oid), distinct.map(([, modifier]) => modifier)],
  );
  const resolved = new Map(rows.map((row) => [row.reference, row]));
  return (type) => resolved.get(String(type)) ?? UNKNOWN;
}

/** Domains become their base types; enums, composites and the types of extensions become their exact text. */
export function toColumn(name: string, resolved: ResolvedType, declaredDimensions: number): Column {
  const { spelling: sourceType, base, builtIn, depth, delimiter } = resolved;
  const element = builtIn ? scalarOf(resolved) : TEXT;
  // The elements of an array of boxes or geometries are not separated by commas, and one of arrays is no plain array.
  const opaque = depth > 1 || (depth === 1 && delimiter !== ",");
  const array = { kind: "array", element, dimensions: Math.max(declaredDimensions, 1) } as const;
  const type: ColumnType = opaque ? TEXT : depth === 1 ? array : element;
  const portable = builtIn && depth < 2 && !NOT_PORTABLE.test(base) && (base !== "money" || resolved.plainMoney);
  if (!portable) return { name, type, sourceType };
  const postgresType = resolved.baseSpelling + "[]".repeat(depth);
  return { name, type, sourceType, postgresType, ...(TEXT_ONLY.includes(base) && { textOnly: true }) };
}

function scalarOf({ base, baseModifier }: ResolvedType): ScalarType {
  if (base !== "numeric") return SCALARS[base] ?? TEXT;
  if (baseModifier < 0) return { kind: "decimal" };
  // The modifier packs the precision and an 11-bit signed scale, after a 4-byte header.
  const precision = (baseModifier - 4) >> 16;
  const scale = (((baseModifier - 4) & 0x7ff) ^ 0x400) - 0x400;
  return scale < 0
    ? { kind: "decimal", precision: precision - scale, scale: 0 }
    : { kind: "decimal", precision: Math.max(precision, scale), scale };
}
