import { type Batch, type Column, type Commit, displayName, type RowRange, type Table } from "@rowtide/core";
import { type CellWriter, type Connection, printedWriter, quoteName, quoteTable, selectRows } from "@rowtide/mysql";
import { doubleText, floatText } from "../numbers.ts";
import { textWriter } from "../texts.ts";
import type { Charsets } from "./charsets.ts";
import { tableChanged } from "./errors.ts";
import { type Definition, definitionsOf } from "./layout.ts";
import { comparable, rangeConditions } from "./range.ts";
import { selectExpression } from "./types.ts";
import { checkedJsonWriter, transcodedWriter } from "./values.ts";

/** MySQL fails a sort when one row's JSON outgrows this buffer, which it allocates only as far as it is used. */
const SORT_HINT = "/*+ SET_VAR(sort_buffer_size = 67108864) */";

/** Turns what the server prints for `selectExpression` into the canonical form. */
function cellWriter({ column, field }: Definition): CellWriter {
  const { type } = column;
  switch (type.kind) {
    case "float": {
      const print = type.bits === 32 ? (value: number): string => floatText(Math.fround(value)) : doubleText;
      return (batch, source, start, end) => batch.addText(print(Number(source.toString("latin1", start, end))));
    }
    case "text":
      return textWriter(column.name);
    case "json":
      return field.charset ? checkedJsonWriter(column.name) : textWriter(column.name);
    default:
      return printedWriter(type);
  }
}

interface SelectedCell {
  readonly expression: string;
  readonly write: CellWriter;
}

/** Reads tables on a connection that is in a snapshot. */
export class Copier {
  private readonly connection: Connection;
  private readonly charsets: Charsets;
  private readonly commit: Commit;

  constructor(connection: Connection, charsets: Charsets, commit: Commit) {
    this.connection = connection;
    this.charsets = charsets;
    this.commit = commit;
  }

  rows(table: Table, columns: readonly Column[], range?: RowRange): AsyncGenerator<Batch> {
    if (!range) return this.select(table, columns, "");
    const definition = definitionOf(table, range.column);
    const where = rangeConditions((name) => definitionOf(table, name), range).join(" AND ") || "TRUE";
    const order = range.ordered ? `ORDER BY ${comparable(definition)}` : "";
    return this.select(table, columns, `WHERE ${where} ${order}`);
  }

  async valueAt(table: Table, range: RowRange, skip: number, from: "lowest" | "highest"): Promise<string | null> {
    const definition = definitionOf(table, range.column);
    const value = comparable(definition);
    const where = [`${value} IS NOT NULL`, ...rangeConditions((name) => definitionOf(table, name), range)].join(
      " AND ",
    );
    const clauses = `WHERE ${where} ORDER BY ${value} ${from === "lowest" ? "ASC" : "DESC"} LIMIT 1 OFFSET ${skip}`;
    let text: string | null = null;
    for await (const batch of this.select(table, [definition.column], clauses)) text = batch.text(0, 0)!;
    return text;
  }

  private async *select(table: Table, columns: readonly Column[], clauses: string): AsyncGenerator<Batch> {
    const byName = new Map(definitionsOf(table).map((definition) => [definition.column.name, definition]));
    const cells: SelectedCell[] = [];
    for (const { name } of columns) cells.push(await this.cellOf(byName.get(name)!, table.key.includes(name)));
    const list = cells.map(({ expression }) => expression).join(", ") || "1";
    const sql = `SELECT ${SORT_HINT} ${list} FROM ${quoteTable(table)} ${clauses}`;
    const writers = cells.map(({ write }) => write);
    yield* selectRows(this.connection, sql, { table, columns, writers, commit: this.commit });
  }

  /** A key in an older character set is read as its bytes, as the server's conversion could make two keys alike. */
  private async cellOf(definition: Definition, isKey: boolean): Promise<SelectedCell> {
    const { column, field } = definition;
    const write = cellWriter(definition);
    const transcoder = isKey && field.charset && !field.labels && (await this.charsets.transcoder(field.charset));
    if (!transcoder) return { expression: selectExpression(definition), write };
    return {
      expression: `CAST(${quoteName(column.name)} AS BINARY)`,
      write: transcodedWriter(column, transcoder, write, true),
    };
  }
}

function definitionOf(table: Table, name: string): Definition {
  const definition = definitionsOf(table).find(({ column }) => column.name === name);
  if (!definition) throw tableChanged(`${displayName(table)} has no column ${name}.`);
  return definition;
}
