import { type Column, type RowtideError, rowTooLarge, type Table } from "@rowtide/core";

const TAB = 0x09;

/** The error for a row of a COPY, of which only the start was kept. */
export function copiedRowTooLarge(
  table: Table,
  columns: readonly Column[],
  head: Buffer,
  format: "text" | "binary",
): RowtideError {
  const values = format === "text" ? textFields(head) : binaryFields(head, columns);
  return rowTooLarge(table, (name) => values[columns.findIndex((column) => column.name === name)]);
}

function textFields(head: Buffer): string[] {
  return head
    .toString("utf8", 0, head.lastIndexOf(TAB) + 1)
    .split("\t")
    .slice(0, -1);
}

/** The first row follows the header of the whole COPY, which starts with letters where a row has a small count. */
function binaryFields(head: Buffer, columns: readonly Column[]): (string | null)[] {
  const values: (string | null)[] = [];
  let at = head.toString("latin1", 0, 6) === "PGCOPY" ? 21 : 2;
  for (const { type } of columns) {
    if (at + 4 > head.length) break;
    const length = head.readInt32BE(at);
    const bytes = head.subarray(at + 4, at + 4 + length);
    at += 4 + Math.max(length, 0);
    if (at > head.length) break;
    if (length <= 0) values.push(null);
    else if (type.kind === "integer")
      values.push(String(BigInt.asIntN(8 * length, BigInt(`0x${bytes.toString("hex")}`))));
    else values.push(type.kind === "text" ? bytes.toString() : `0x${bytes.toString("hex")}`);
  }
  return values;
}
