/** Writes the tables in docs/types.md from the mappings themselves. With --print, it prints the page instead. */
import { readFileSync, writeFileSync } from "node:fs";
import { ByteWriter, type Column, type ColumnType } from "@rowtide/core";
import { BYTES_TYPES, defineColumn, TEXT_TYPES } from "../packages/connectors/src/mysql/types.ts";
import { type ResolvedType, SCALARS, toColumn } from "../packages/connectors/src/postgres/types.ts";
import { duckdbDialect } from "../packages/destinations/src/duckdb/dialect.ts";
import { typeOf as mysqlTypeOf } from "../packages/destinations/src/mysql/types.ts";
import { postgresDialect } from "../packages/destinations/src/postgres/dialect.ts";
import { jsonEncoder } from "../packages/destinations/src/values/json.ts";

const PAGE = new URL("../docs/types.md", import.meta.url);

/** A canonical value of each kind. */
const EXAMPLES: Readonly<Record<Exclude<ColumnType["kind"], "array">, string>> = {
  boolean: "t",
  integer: "42",
  decimal: "12.50",
  float: "0.1",
  text: "text",
  bytes: "\\x00ff",
  json: '{"a": 1}',
  uuid: "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
  date: "2024-03-10",
  time: "02:30:00.12",
  timestamp: "2024-03-10 02:30:00.12",
  timestamptz: "2024-03-10 02:30:00.12+00",
  duration: "-838:59:59",
  interval: "P1Y2M-3DT4H",
};

function exampleOf(type: ColumnType): string {
  if (type.kind === "decimal" && type.scale === 0) return EXAMPLES.integer;
  if (type.kind !== "array") return EXAMPLES[type.kind];
  const item = JSON.stringify(exampleOf(type.element));
  return type.dimensions > 1 ? `{{${item}}}` : `{${item},NULL}`;
}

function inJsonl({ type }: Column): string {
  const [value, out] = [ByteWriter.of(exampleOf(type)), new ByteWriter()];
  jsonEncoder(type)(out, value, 0, value.length);
  return out.view().toString();
}

const code = (text: string): string => `\`${text}\``;

/** Types that land alike share a row. */
function table(entries: readonly (readonly [label: string, column: Column])[]): string {
  const rows = new Map<string, string[]>();
  for (const [label, column] of entries) {
    const inPostgres = column.postgresType === column.sourceType ? "the same" : code(postgresDialect.typeOf(column));
    const cells = [
      inPostgres,
      code(mysqlTypeOf(column)),
      code(duckdbDialect.typeOf(column)),
      code(inJsonl(column)),
    ].join(" | ");
    rows.set(cells, [...(rows.get(cells) ?? []), label]);
  }
  const lines = [...rows].map(([cells, labels]) => `| ${labels.join(", ")} | ${cells} |`);
  return ["| Source | PostgreSQL | MySQL | DuckDB | JSONL, for example |", "|---|---|---|---|---|", ...lines].join(
    "\n",
  );
}

/** What the catalog says of a built-in type such as `numeric(10,2)[]`. */
function postgresColumn(spelling: string, differences: Partial<ResolvedType> = {}): Column {
  const [, baseSpelling = "", base = "", precision, scale, brackets = ""] = /^((\w+)(?:\((\d+),(\d+)\))?)(.*)$/.exec(
    spelling,
  )!;
  const resolved: ResolvedType = {
    ...{ base, baseSpelling, builtIn: true, delimiter: base === "box" ? ";" : ",", labels: null, plainMoney: true },
    spelling: baseSpelling + brackets.slice(0, 2),
    baseModifier: precision ? (Number(precision) << 16) + Number(scale) + 4 : -1,
    depth: Math.sign(brackets.length),
    ...differences,
  };
  return toColumn("", resolved, brackets.length / 2);
}

function postgresTable(): string {
  const named = (spelling: string) => [code(spelling), postgresColumn(spelling)] as const;
  return table([
    ...[...Object.keys(SCALARS), "numeric(10,2)", "numeric(39,2)", "numeric"].map(named),
    ...["text", "varchar", "timetz", "money", "bit", "xml", "inet", "tsvector", "int4range", "point"].map(named),
    ["every other built-in type", postgresColumn("circle")],
    ...["int4[]", "text[]", "jsonb[]", "int4[][]", "jsonb[][]", "box[]"].map(named),
    ...["regclass", "aclitem", "pg_node_tree"].map(named),
    ["enums, composites, your own ranges, extensions' types", postgresColumn("own", { builtIn: false })],
    ["arrays of those", postgresColumn("own[]", { builtIn: false })],
    ["a domain over `numeric(10,2)`", postgresColumn("numeric(10,2)", { spelling: "price" })],
  ]);
}

function mysqlTable(): string {
  const integers = ["tinyint", "smallint", "mediumint", "int", "bigint"].flatMap((type) => [type, `${type} unsigned`]);
  const others = ["year", "decimal(10,2)", "decimal(39,2)", "float", "double", "bit(1)", "bit(9)", "date", "time"];
  const types = [...integers, ...others, "datetime", "timestamp", "json", "uuid", ...TEXT_TYPES, ...BYTES_TYPES];
  return table(
    types.map((type) => {
      const [, name = "", precision = null, scale = null] = /^(\w+)(?:\((\d+),?(\d*))?/.exec(type)!;
      const row = {
        ...{ COLUMN_NAME: "", COLUMN_TYPE: type, DATA_TYPE: name, NUMERIC_PRECISION: precision, NUMERIC_SCALE: scale },
        CHARACTER_SET_NAME: TEXT_TYPES.includes(type) ? "utf8mb4" : null,
      };
      return [code(type), defineColumn(row, false).column];
    }),
  );
}

const tables: Readonly<Record<string, string>> = { postgres: postgresTable(), mysql: mysqlTable() };
const page = readFileSync(PAGE, "utf8").replace(
  /(<!-- (\w+): written by .*? -->\n).*?(<!-- end -->)/gs,
  (_, start: string, source: string, end: string) => `${start}\n${tables[source]}\n\n${end}`,
);
if (process.argv.includes("--print")) process.stdout.write(page);
else writeFileSync(PAGE, page);
