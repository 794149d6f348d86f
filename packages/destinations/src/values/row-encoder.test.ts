import { Batch, ByteWriter, Escapes, Op } from "@rowtide/core";
import fc from "fast-check";
import { expect, test } from "vitest";
import { copying, LineEncoder, writeAsIs } from "./row-encoder.ts";

const KINDS = [
  [writeAsIs, (text) => text],
  [
    copying(new Escapes({ '"': '""', "\n": "\\u000a" }), '"'),
    (text) => `"${text.replaceAll('"', '""').replaceAll("\n", "\\u000a")}"`,
  ],
  [
    (out, data, start, end) => out.text(data.buffer.toString("hex", start, end)),
    (text) => Buffer.from(text).toString("hex"),
  ],
];
const piece = fc.string({ unit: fc.constantFrom(...'ab"\n\t😀'), maxLength: 9 });
const value = fc.option(fc.tuple(piece, fc.constantFrom(1, 1, 15, 200)).map(([text, times]) => text.repeat(times)));
const column = fc.record({ label: piece, kind: fc.constantFrom(...KINDS), values: fc.tuple(value, value, value) });

test("a row is its labels and cells, whatever their lengths, escapes and sharing", () => {
  fc.assert(
    fc.property(fc.array(column, { minLength: 1, maxLength: 6 }), fc.nat(6), (columns, own) => {
      const batch = new Batch(columns);
      batch.sharedFrom = Math.min(own, columns.length);
      const rows = [0, 1, 2].map((row) => columns.map(({ values }, index) => values[index < own ? row : 0]));
      for (const [row, values] of rows.entries()) {
        batch.startRow(Op.Read, { time: 0, log: [] });
        for (const [index, text] of values.entries()) batch.setText(row, index, text);
      }
      batch.noteChange(1, { field: "f" });
      const cells = columns.map(({ label, kind }, index) => ({ column: index, label, encode: kind[0] }));
      const encoder = new LineEncoder(batch, { cells, nullText: "NULL", ending: (meta) => `|${meta};` });
      const out = new ByteWriter(1);
      for (const row of rows.keys()) encoder.write(out, row);

      const line = (values, row) =>
        `${columns.map(({ label, kind }, at) => label + (values[at] === null ? "NULL" : kind[1](values[at]))).join("")}|${row === 1 ? '{"changes":[{"field":"f"}]}' : null};`;
      expect(out.view().toString()).toBe(rows.map(line).join(""));
    }),
    { seed: 1, numRuns: 1000 },
  );
});
