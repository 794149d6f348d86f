import { ByteWriter, type Table } from "@rowtide/core";
import { type BinlogEvent, Cursor } from "./binlog/events.ts";
import { parseTableMap, Stored, type StoredColumn, tableNumber } from "./binlog/table-map.ts";
import type { Charsets } from "./charsets.ts";
import { type ColumnSpec, charsetNamed } from "./ddl/column-spec.ts";
import { defineSpec } from "./ddl/declared-types.ts";
import { type FollowedTable, type FollowedTables, UNTRACED } from "./followed.ts";
import { fingerprintOf, withDefinitions, withFingerprint } from "./layout.ts";

/** The optional parts at the end of a table map. Each kind of character set comes as a list, or as exceptions. */
const Part = {
  Signs: 1,
  TextCharsets: 2,
  Names: 4,
  SetLabels: 5,
  EnumLabels: 6,
  Key: 8,
  KeyWithPrefixes: 9,
  LabelCharsets: 10,
} as const;

const NUMBERS: Readonly<Record<number, string>> = {
  [Stored.Tiny]: "tinyint",
  [Stored.Short]: "smallint",
  [Stored.Int24]: "mediumint",
  [Stored.Long]: "int",
  [Stored.LongLong]: "bigint",
  [Stored.Decimal]: "decimal",
  [Stored.Float]: "float",
  [Stored.Double]: "double",
};
const TEXTS: Readonly<Record<number, string>> = {
  [Stored.String]: "char",
  [Stored.VarChar]: "varchar",
  [Stored.Blob]: "longtext",
};
/** YEAR, BIT(1) and geometry are left out: the servers differ in how they count them, or the size is not kept. */
const OTHERS: Readonly<Record<number, string>> = {
  [Stored.Date]: "date",
  [Stored.Time2]: "time",
  [Stored.DateTime2]: "datetime",
  [Stored.Timestamp2]: "timestamp",
  [Stored.Json]: "json",
  [Stored.Enum]: "enum",
  [Stored.Set]: "set",
};
/** MariaDB logs UUID, INET4 and INET6 as BINARY of these sizes, and JSON as LONGTEXT in utf8mb4_bin. */
const MARIADB_LOOKALIKES = { binarySizes: [4, 16], jsonCollation: 46, longtextPrefix: 4 };
/** MariaDB's hidden column for a long unique key. */
const HIDDEN = /^DB_ROW_HASH_\d+$/;
const NUMBERS_KEPT = 10_000;

type Parts = ReadonlyMap<number, Buffer>;

/** Uses what `binlog_row_metadata = FULL` adds to table maps: to check known layouts, and to learn unknown ones. */
export class RowMetadata {
  private readonly tables: FollowedTables;
  private readonly charsets: Charsets;
  private readonly isMariadb: boolean;
  private readonly seen = new Set<number>();

  constructor(tables: FollowedTables, charsets: Charsets, isMariadb: boolean) {
    this.tables = tables;
    this.charsets = charsets;
    this.isMariadb = isMariadb;
  }

  /** Call when a table's number may have come to mean another layout. */
  forget(): void {
    this.seen.clear();
  }

  /** Returns a promise only where there is a layout to learn. */
  consult(tableMap: BinlogEvent): Promise<void> | null {
    const number = tableNumber(tableMap);
    if (this.seen.has(number)) return null;
    if (this.seen.size > NUMBERS_KEPT) this.forget();
    this.seen.add(number);
    const { columns, ...name } = parseTableMap(tableMap);
    const followed = this.tables.find(name);
    if (!followed || followed.abandoned) return null;
    const parts = optionalParts(tableMap);
    const names = listOf(parts.get(Part.Names), (cursor) => cursor.text(cursor.packedInteger()));
    if (names.length === 0 || !columns) return null;
    const visible = names.slice(0, names.findLastIndex((column) => !HIDDEN.test(column)) + 1);
    if (fingerprintOf(followed.table).outdated) return this.learn(followed, visible, columns, parts);
    const known = followed.table.columns.map((column) => column.name);
    if (known.length < visible.length || known.some((column, index) => column !== names[index])) {
      this.tables.gap(followed, UNTRACED);
    }
    return null;
  }

  private async learn(
    followed: FollowedTable,
    names: readonly string[],
    columns: readonly StoredColumn[],
    parts: Parts,
  ): Promise<void> {
    const specs = await this.specs(names, columns, parts);
    const definitions = specs?.map((spec) => defineSpec(spec, { isMariadb: this.isMariadb, charset: null }));
    if (!definitions?.every(({ known }) => known)) return;
    const withPrefixes = integers(parts.get(Part.KeyWithPrefixes)).filter((_, index) => index % 2 === 0);
    const key = [...integers(parts.get(Part.Key)), ...withPrefixes].map((place) => names[place]!);
    // The server also gives a unique key here, where there is no primary one.
    const table: Table = { ...followed.table, key: followed.table.key.length > 0 ? key : [] };
    await this.tables.adoptLayout(
      followed,
      withFingerprint(withDefinitions(table, definitions), { outdated: undefined }),
    );
  }

  /** Null when the table map leaves some column's type open. */
  private async specs(
    names: readonly string[],
    columns: readonly StoredColumn[],
    parts: Parts,
  ): Promise<ColumnSpec[] | null> {
    const nextTextCollation = collations(parts, Part.TextCharsets);
    const nextLabelCollation = collations(parts, Part.LabelCharsets);
    const labels = { enum: labelLists(parts.get(Part.EnumLabels)), set: labelLists(parts.get(Part.SetLabels)) };
    const signs = parts.get(Part.Signs) ?? [];
    let numbers = 0;
    const specs: ColumnSpec[] = [];
    for (const [index, name] of names.entries()) {
      const stored = columns[index]!;
      const type = NUMBERS[stored.type] ?? TEXTS[stored.type] ?? OTHERS[stored.type];
      if (!type) return null;
      const spec: ColumnSpec = { name, type, parameters: [] };
      if (NUMBERS[stored.type]) spec.unsigned = ((signs[numbers >> 3] ?? 0) & (0x80 >> (numbers++ & 7))) !== 0;
      if (type === "decimal") spec.parameters = [String(stored.precision), String(stored.scale)];
      const labelled = type === "enum" || type === "set";
      if (labelled || TEXTS[stored.type]) {
        const collation = labelled ? nextLabelCollation() : nextTextCollation();
        if (collation === undefined) return null;
        spec.charset = charsetNamed(await this.charsets.ofCollation(collation))!;
        if (this.isMariadb && isLookalike(stored, spec.charset, collation)) return null;
        spec.parameters = labelled ? await this.decoded(labels[type].shift() ?? [], spec.charset) : [];
      }
      specs.push(spec);
    }
    return specs;
  }

  private async decoded(labels: readonly Buffer[], charset: string): Promise<string[]> {
    const transcoder = await this.charsets.transcoder(charset);
    return labels.map((label) => {
      const utf8 = new ByteWriter();
      transcoder?.(label, 0, label.length, utf8);
      return (transcoder ? utf8.view() : label).toString();
    });
  }
}

function isLookalike({ type, size, prefix }: StoredColumn, charset: string, collation: number): boolean {
  const { binarySizes, jsonCollation, longtextPrefix } = MARIADB_LOOKALIKES;
  if (type === Stored.String) return charset === "binary" && binarySizes.includes(size);
  return type === Stored.Blob && prefix === longtextPrefix && collation === jsonCollation;
}

function optionalParts(tableMap: BinlogEvent): Parts {
  const cursor = tableMap.cursor(8);
  for (const _ of ["database", "table"]) cursor.skip(cursor.integer(1) + 1);
  const columnCount = cursor.packedInteger();
  cursor.skip(columnCount);
  cursor.skip(cursor.packedInteger());
  cursor.skip(Math.ceil(columnCount / 8));
  const parts = new Map<number, Buffer>();
  while (cursor.at < cursor.end) parts.set(cursor.integer(1), cursor.bytes(cursor.packedInteger()));
  return parts;
}

function listOf<Item>(part: Buffer | undefined, read: (cursor: Cursor) => Item): Item[] {
  const items: Item[] = [];
  for (const cursor = new Cursor(part ?? Buffer.alloc(0), 0); cursor.at < cursor.end; ) items.push(read(cursor));
  return items;
}

function integers(part: Buffer | undefined): number[] {
  return listOf(part, (cursor) => cursor.packedInteger());
}

function labelLists(part: Buffer | undefined): Buffer[][] {
  return listOf(part, (cursor) => {
    const labels: Buffer[] = [];
    for (let left = cursor.packedInteger(); left > 0; left--) labels.push(cursor.bytes(cursor.packedInteger()));
    return labels;
  });
}

/** Gives one column's collation after another. Part `kind` has the usual one and exceptions; the next lists all. */
function collations(parts: Parts, kind: number): () => number | undefined {
  const [usual, ...exceptions] = integers(parts.get(kind));
  const listed = integers(parts.get(kind + 1));
  for (let at = 0; at < exceptions.length; at += 2) listed[exceptions[at]!] = exceptions[at + 1]!;
  let next = 0;
  return () => listed[next++] ?? usual;
}
