import { createHash } from "node:crypto";
import {
  type GeneratedColumn,
  GeneratedTable,
  generated,
  orders,
  runAll,
  type Shape,
  type SourceType,
  type Workload,
} from "./workloads.ts";

const HASH = "md5(concat(seq))";

function numbers(first: number, last: number): number[] {
  return Array.from({ length: last - first + 1 }, (_, index) => first + index);
}

function replacing(shape: Shape, name: string, ...columns: GeneratedColumn[]): Shape {
  return { ...shape, columns: shape.columns.flatMap((column) => (column.name === name ? columns : column)) };
}

function wide(base: Shape): Shape {
  const more = numbers(1, 19).flatMap((copy) =>
    base.columns.map((column) => ({
      ...column,
      name: `${column.name}_${copy}`,
      ...(column.kind === "text" && { type: "varchar(20)", value: `left(${HASH}, ${copy})` }),
    })),
  );
  return { ...base, columns: [...base.columns, ...more] };
}

function documents(base: Shape, source: SourceType): Shape {
  const words = numbers(1, 40).map((word) => `md5(concat(seq, '-${word}'))`);
  const members = words.map((word, index) => `',"k${index}":{"n":', seq, ',"s":"', ${word}, '"}'`);
  const halves = [0, 20].map((first) => `concat(${members.slice(first, first + 20)})`);
  const json = `concat('{"id":', seq, ${halves}, '}')`;
  const isPostgres = source === "postgres";
  return replacing(
    base,
    "note",
    { name: "note", kind: "text", type: "text", value: `repeat(concat_ws(' ', ${words}), 6)` },
    { name: "body", kind: "json", type: "json", value: isPostgres ? `${json}::json` : json },
  );
}

function escapes(base: Shape): Shape {
  const parts = [
    "'Привет \"мир\"'",
    "chr(9)",
    "seq",
    "'日本語のテキスト'",
    "chr(10)",
    "'C:'",
    "chr(92)",
    "'😀, naïve'",
  ];
  const value = `repeat(concat(${parts}), 3)`;
  return replacing(base, "note", { name: "note", kind: "text", type: "text", value });
}

function uuidKey(base: Shape, source: SourceType): Shape {
  // MariaDB refuses some versions and variants.
  const text = `concat(left(${HASH}, 12), '4', substr(${HASH}, 14, 3), '8', substr(${HASH}, 18))`;
  const literal = (seq: number): string => {
    const hash = createHash("md5").update(String(seq)).digest("hex");
    return `'${hash.slice(0, 12)}4${hash.slice(13, 16)}8${hash.slice(17)}'`;
  };
  return {
    ...replacing(base, "id", {
      name: "id",
      kind: "text",
      type: "uuid",
      value: `${text}${source === "postgres" ? "::uuid" : ""}`,
    }),
    where: (first, last) => `id IN (${numbers(first, last).map(literal)})`,
  };
}

function compositeKey(base: Shape): Shape {
  const [tenant, code] = ["seq % 50", "concat('order-', seq)"];
  return {
    ...replacing(
      base,
      "id",
      { name: "tenant", kind: "integer", type: "int", value: tenant },
      { name: "code", kind: "text", type: "varchar(20)", value: code },
    ),
    key: ["tenant", "code"],
    where: (first, last) => `(tenant, code) IN (${numbers(first, last).map((seq) => `(${seq % 50}, 'order-${seq}')`)})`,
  };
}

function hotRow(source: SourceType, rows: number): Workload {
  const changes = Math.ceil(rows / 8);
  const update = new GeneratedTable(source, rows).update(1, 1);
  return {
    ...generated("one hot row", source, Math.ceil(rows / 100)),
    changes,
    deletes: 0,
    change: (db) => runAll(db, source, Array(changes).fill(update)),
  };
}

/** Each takes about as long as `rows` orders do. */
export function shapes(source: SourceType, rows: number): Workload[] {
  const base = orders(source);
  const indexes = ["customer_id", "email", "placed_at"]
    .map((column) => `CREATE INDEX by_${column} ON orders (${column})`)
    .join(";");
  return [
    generated("200 columns", source, Math.ceil(rows / 10), wide(base)),
    generated("10 kB of JSON and text", source, Math.ceil(rows / 25), documents(base, source)),
    generated("escapes and non-Latin text", source, rows, escapes(base)),
    generated("UUID key", source, rows, uuidKey(base, source)),
    generated("composite key", source, rows, compositeKey(base)),
    generated("500 tables", source, Math.ceil(rows / 4), base, 500),
    hotRow(source, rows),
    { ...generated("three secondary indexes", source, rows), indexes },
    { ...generated("source 20 ms away", source, rows), distant: "source" },
    { ...generated("destination 20 ms away", source, rows), distant: "destination" },
  ];
}
