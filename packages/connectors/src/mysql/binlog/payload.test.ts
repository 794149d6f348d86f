import { Batch, Op } from "@rowtide/core";
import { expect, test } from "vitest";
import { rowsOf } from "../trial.ts";
import { defineColumn } from "../types.ts";
import { cellDecoder } from "./cells.ts";
import { BinlogEvent, EventType } from "./events.ts";
import { unpackTransaction } from "./payload.ts";
import { ROWS_FORMATS, RowsReader } from "./rows.ts";
import { parseTableMap } from "./table-map.ts";

/** Recorded from MySQL 8.4.2: one compressed transaction that inserts six rows into `t (v json)`. */
const RECORDED = Buffer.from(
  `vY83aygBAAAA9QEAAEoEAAAAAAIBAAME/SQVAQED/M8BACi1L/2gJBUBAB0OAJabXUUAk5PGcSAdj7TuKgut0u+cJGkyRet4I4WQxsmaPU+USUl/
   DvyQZZvZWScBOpyOx2jMF1AnqaZaQs2IIPeQXYJIItl7yxRDAEgAWACjOEXN8oen9fzxusNJ/4I6k7dauTr7zI7a9xGP/jXpTN6KwotLy8qoa4BF
   ly5J1EyJOPLfUuMEO4Hft7VZ/oWdyVsFf+YVzuBvwUTJQ/nKueMT/nOUF8cFGxg4oY1FU7/W+spJvZzMIZJPsloEe0C2STZpbLPxESMCxBsew/YE
   kkfw+IF3A++i9wIBmuejamnbq66IEttpwAJGubMLnYWeQl9AH9FD9A+9hYsbKk44JQ9reBCBx/d93zdDhQZLJcP14kaFFXPUCMkgYAXIzQ9Q6iV4
   Op2Rg/9lfppDmDOYK5iLZv9/ySf/AuhM3uqEtDHkX1lfOansUTwv5/2ywwcSMCFifgTx5WSysT8EejkdP9yX27GcCyaFYktrdcXAiHAIos2PqkWi
   2VaPHQCA8NgicFkJKHwQilYBPURNBDJ+nIsQ/zHDgcIwthH4zBAbFIEczfmcApFqBgpCA0XwhCjQAngAKMRMigAADRCaAGlwHxh5AF4=`,
  "base64",
);

/** What that server's SELECT printed for them, with LONG for 70,000 times x. */
const PRINTED = [
  '"A"',
  "null",
  '{"i": [70000, -70000, -5, 65535, 4294967295], "m": -9223372036854775808, "n": 12345678901234567890, "é\\n": {"": [true, false, {}]}}',
  "[1e15, 100000000000000.0, 0.000000000000001, 1e-16, -0.0, 0.1, 1.5e300]",
  '[1.50, -0.001, "2024-03-10", "2024-03-10 02:30:00.120000", "-630:59:58.500000", "base64:type15:BQ==", "base64:type15:YWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh\\nYQ=="]',
  '{"n": 70000, "large": ["LONG", 70000, -70000, true]}',
];

const unpack = (end: number) => [...unpackTransaction(new BinlogEvent(RECORDED, 0, end, "binlog.000001", 4))];

test("MySQL's compressed transaction gives its rows, and binary JSON reads as SELECT prints it", () => {
  const events = unpack(RECORDED.length);
  expect(events.at(-1)!.type).toBe(EventType.Xid);
  const stored = parseTableMap(events.find(({ type }) => type === EventType.TableMap)!).columns!;
  const definition = defineColumn({ COLUMN_NAME: "v", DATA_TYPE: "json", COLUMN_TYPE: "json" }, false);
  const writer = cellDecoder(definition, stored[0]!, { transcoder: null, keepsNegativeZero: true })!;
  const batch = new Batch([definition.column]);
  for (const event of events.filter(({ type }) => ROWS_FORMATS.has(type))) {
    const rows = new RowsReader(event, ROWS_FORMATS.get(event.type)!, stored);
    batch.startRow(Op.Insert, { time: 0, log: [] });
    rows.decode(rows.first, [writer], batch);
    expect(rows.done).toBe(true);
  }
  expect(rowsOf([batch]).map(([text]) => text!.replace("x".repeat(70_000), "LONG"))).toEqual(PRINTED);
});

test("a compressed transaction that is cut short is refused", () => {
  expect(() => unpack(RECORDED.length - 20)).toThrow(expect.objectContaining({ code: "MYSQL_BINLOG_DAMAGED" }));
});
