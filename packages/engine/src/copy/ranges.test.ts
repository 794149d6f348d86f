import fc from "fast-check";
import { expect, test } from "vitest";
import { cutIntoRanges, rangeSize } from "./ranges.ts";

const rowsOf = (keys) => ({
  keys,
  rowCount: keys.length,
  slice: (first, end) => rowsOf(keys.slice(first, end)),
  text: (row) => String(keys[row]),
});

test("a range ends at the first change of key once it is due, wherever the batches end", async () => {
  const runs = fc.array(fc.constantFrom(1, 2, 999, 5000, 9998, 10_000, 23_000), { minLength: 1, maxLength: 12 });
  await fc.assert(
    fc.asyncProperty(runs, fc.constantFrom(777, 5000, 10_000, 100_000), async (lengths, batchRows) => {
      const keys = lengths.flatMap((length, key) => Array(length).fill(key));
      async function* batches() {
        for (let at = 0; at < keys.length; at += batchRows) yield rowsOf(keys.slice(at, at + batchRows));
      }
      let taken = [];
      const ends = [];
      const endRange = async (through) => void ends.push([through, taken.length]);
      for await (const rows of cutIntoRanges(batches(), 0, 0, endRange)) taken = taken.concat(rows.keys);

      const expected = [];
      for (let [row, due] = [1, rangeSize(0)]; row < keys.length; row++) {
        if (row < due || keys[row] === keys[row - 1]) continue;
        expected.push([String(keys[row - 1]), row]);
        due = row + rangeSize(row);
      }
      expect(ends).toEqual(expected);
      expect(taken.join()).toBe(keys.join());
    }),
    { seed: 1, numRuns: 60 },
  );
});
