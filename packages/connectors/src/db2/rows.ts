import { type Batch, type Column, quoteName, type Table } from "@rowtide/core";
import type { Row } from "./driver.ts";
import { fingerprintOf } from "./layout.ts";
import { type CellWriter, type Field, isLarge, readingOf } from "./types.ts";

/** What stands in a row for the columns that its change table lacks. */
export type Late = "READ_LATE" | "UNAVAILABLE" | "absent";

interface Cell {
  /** In a row, or -1. */
  readonly place: number;
  readonly write: CellWriter;
  readonly lateBecause: string | null;
}

/** The fields that are fetched of a table, and how a row of them becomes a row of a batch with these columns. */
export class RowShape {
  readonly table: Table;
  readonly fields: readonly Field[];
  private readonly columns: readonly Column[];
  private readonly cells: readonly Cell[];
  private readonly identity: readonly number[];

  /** What identifies a row is always fetched. Other columns that are not `wanted` are absent. */
  constructor(table: Table, columns: readonly Column[], wanted: readonly { readonly name: string }[] = columns) {
    const { fields, capture } = fingerprintOf(table);
    const identifies = ({ name }: Field): boolean =>
      table.key.includes(name) || (table.key.length === 0 && !table.captureObstacle);
    this.table = table;
    this.columns = columns;
    this.fields = fields.filter((field) => identifies(field) || wanted.some(({ name }) => name === field.name));
    this.identity = this.fields.flatMap((field, place) => (identifies(field) ? place : []));
    this.cells = columns.map(({ name }) => {
      const field = fields.find((field) => field.name === name)!;
      const reason = isLarge(field) ? "LARGE_OBJECT" : "COLUMN_NOT_CAPTURED";
      return {
        place: this.fields.indexOf(field),
        write: readingOf(field).write,
        lateBecause: capture?.columns.includes(name) ? null : reason,
      };
    });
  }

  /** The select list for the table itself. */
  get list(): string {
    return this.fields.map((field) => readingOf(field).select(quoteName(field.name))).join(", ") || "1";
  }

  /** A text that only rows with the same key share, or without a key, equal rows. */
  identify(row: Row): string {
    let text = "";
    for (const place of this.identity) {
      const value = row[place] ?? null;
      const cell = Buffer.isBuffer(value) ? value.toString("latin1") : String(value);
      text += value === null ? "," : `${cell.length}:${cell}`;
    }
    return text;
  }

  /** Adds the cells of the row that was just started. One from a change table comes with `late`. */
  write(batch: Batch, row: Row, late?: Late): void {
    for (let column = 0; column < this.cells.length; column++) {
      const { place, write, lateBecause } = this.cells[column]!;
      if (place < 0 || (lateBecause && late === "absent")) {
        batch.addAbsent();
        continue;
      }
      const value = row[place] ?? null;
      if (value === null) batch.addNull();
      else write(batch, value);
      if (lateBecause && late && late !== "absent") {
        batch.noteChange(batch.rowCount - 1, { field: this.columns[column]!.name, change: late, reason: lateBecause });
      }
    }
  }
}
