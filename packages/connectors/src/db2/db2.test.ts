import { existsSync, readFileSync } from "node:fs";
import { Batch, Op } from "@rowtide/core";
import { expect, test, vi } from "vitest";
import { localTime, offsetOf, zoneConverter } from "./clock.ts";
import { createDb2Source, db2Source } from "./index.ts";
import { columnOf, decimalText, readingOf } from "./types.ts";

vi.mock("ibm_db", () => {
  throw new Error("Cannot find package 'ibm_db'");
});

const SERVER = { host: "127.0.0.1", database: "SHOP", username: "reader" };

test("without the driver, the check names the step that installs it", async () => {
  expect(await db2Source.create(db2Source.settings.parse(SERVER), "id").check()).toMatchObject([
    { status: "failed", code: "DB2_DRIVER_MISSING", hint: expect.stringContaining("npm install ibm_db") },
  ]);
});

test("no setting can add another to the driver's connection string", () => {
  const { error } = db2Source.settings.safeParse({ ...SERVER, password: "a;Security=", database: "b;c" });
  expect(error.issues.map(({ path }) => path[0])).toEqual(["database", "password"]);
});

test("a CA certificate turns TLS on, and its file lasts only while connecting", async () => {
  const seen = {};
  async function open(text) {
    Object.assign(seen, Object.fromEntries(text.split(";").map((part) => part.split("="))));
    seen.file = readFileSync(seen.SSLServerCertificate, "utf8");
    throw { message: "SQL30081N", sqlcode: -30081, sqlstate: "08001" };
  }
  const settings = db2Source.settings.parse({ ...SERVER, ssl_mode: { ca_certificate: " text " } });
  expect(await createDb2Source({ settings, loadDriver: async () => ({ open }) }).check()).toMatchObject([
    { code: "DB2_CONNECTION_FAILED" },
  ]);
  expect(seen).toMatchObject({ Security: "SSL", PORT: "50000", file: "text\n" });
  expect(existsSync(seen.SSLServerCertificate)).toBe(false);
});

test("every way that Db2 prints a decimal gives the canonical text", () => {
  const cases = {
    "-.50": "-0.50",
    "007.": "7",
    "000,10 ": "0.10",
    "1.5E+3": "1500",
    "-1.20E-3": "-0.00120",
    "-0": "0",
    sNaN: "NaN",
    "-Infinity": "-Infinity",
  };
  expect(Object.keys(cases).map(decimalText)).toEqual(Object.values(cases));
});

test.each([
  [{ type: "TIMESTAMP", scale: 12 }, "2024-03-10-02.30.00.000000000010", "text", "2024-03-10 02:30:00.00000000001"],
  [{ type: "TIMESTAMP", scale: 0 }, "2024-03-10-02.30.00", "timestamp", "2024-03-10 02:30:00"],
  [{ type: "VARCHAR", codePage: 1208 }, Buffer.from("a\0b"), "text", "a\0b"],
  [{ type: "DBCLOB", codePage: 1200 }, Buffer.from("d83dde00", "hex"), "text", "😀"],
  [{ type: "CHARACTER", codePage: 0 }, Buffer.from([0, 255]), "bytes", "\\x00ff"],
])("%j keeps its value", (field, fetched, kind, text) => {
  const batch = new Batch([columnOf(field)]);
  batch.startRow(Op.Read, { time: 0, log: [] });
  readingOf(field).write(batch, fetched);
  expect([batch.columns[0].type.kind, batch.text(0, 0)]).toEqual([kind, text]);
});

test("local times become UTC on either side of a change of the clocks", () => {
  const toUtc = zoneConverter("America/St_Johns");
  const utc = (printed) => new Date(toUtc(localTime(printed)) / 1000).toISOString();
  expect(["2024-03-10-01.59.00.5", "2024-03-10-03.00.00"].map(utc)).toEqual([
    "2024-03-10T05:29:00.500Z",
    "2024-03-10T05:30:00.000Z",
  ]);
  expect(["-33000.", "54500", "0"].map((zone) => offsetOf(zone) / 60e6)).toEqual([-210, 345, 0]);
});
