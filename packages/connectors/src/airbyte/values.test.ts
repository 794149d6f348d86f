import { expect, test } from "vitest";
import { readingOf } from "./values.ts";

test.each([
  [
    "decimal",
    {
      "1.5e3": "1500",
      "-12E-4": "-0.0012",
      "+007.50": "7.50",
      "-0.0": "0.0",
      ".5": "0.5",
      NaN: "NaN",
      "1e9999": null,
      "": null,
      "1,5": null,
    },
  ],
  [
    "integer",
    {
      "1.0": "1",
      "1e3": "1000",
      "-9223372036854775808": "-9223372036854775808",
      "9223372036854775808": null,
      "1.5": null,
    },
  ],
  [
    "date",
    {
      "2024-02-29": "2024-02-29",
      "2024-07-31T00:00:00Z": "2024-07-31",
      "1900-02-29": null,
      "2024-09-31": null,
      "2024-01-01T10:00:00Z": null,
    },
  ],
  [
    "timestamp",
    { "2024-01-01T10:00:00.500": "2024-01-01 10:00:00.5", "2024-01-01T10:00+01:00": null, "2024-01-01T25:00:00": null },
  ],
  [
    "timestamptz",
    {
      "2024-01-01": "2024-01-01 00:00:00+00",
      "2023-12-31 23:00:00.000-0130": "2024-01-01 00:30:00+00",
      "2024-01-01T00:00:00+99": null,
      1700000000: null,
    },
  ],
  ["time", { "01:02:03.40": "01:02:03.4", "01:02": "01:02:00", "24:00:00": null }],
  ["bytes", { "AP8=": "\\x00ff", "not base64!": null }],
])("reads a %s, or says that it is none", (kind, cases) => {
  const read = readingOf({ kind });
  expect(Object.fromEntries(Object.keys(cases).map((text) => [text, read(text)]))).toEqual(cases);
});
