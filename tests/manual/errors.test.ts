import { expect, test } from "vitest";
import { filesIn, read } from "./files.ts";

const SOURCE = [...filesIn("apps"), ...filesIn("packages")]
  .filter((path) => /\.tsx?$/.test(path) && !/\.test\.|\/(testkit|test|e2e)\//.test(path))
  .map(read)
  .join("\n");
const ROWS = [...read("docs/errors.md").matchAll(/^\| `(\w+)` \| ?(\w*) \| \S/gm)].map(([, code, kind]) => ({
  code,
  kind,
}));
const LISTED = ROWS.map(({ code }) => code);

/** The first argument of what makes an error or a finding, the value of `code`, or any name with a connector's prefix. */
const CODE = new RegExp(
  [
    /(?:\b(?:\w*Error|Refusal|Misuse|super|failure|failed|warning)\(\s*(?:\d+,\s*)?|\b(?:code|CODE)(?::| =) )"([A-Z][A-Z\d_]+)"/,
    /(?<!passed\(\s*)"((?:PG|MYSQL|DB2|KAFKA|WEBHOOK|DUCKDB|CONNECTOR|VIEWS?)_[A-Z\d_]+)"/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);
/** Node's and the driver's own codes, which are translated before a user sees them. */
const FOREIGN = ["ECONNRESET", "ETIMEDOUT", "MYSQL_CLEAR_PASSWORD_NOT_ENABLED"];
/** These are put together from the setting's name. */
const COMPOSED = ["MYSQL_BINLOG_FORMAT", "MYSQL_BINLOG_ROW_IMAGE"];

test("docs/errors.md lists every code of the source, once", () => {
  const codes = new Set([...SOURCE.matchAll(CODE)].map(([, placed, prefixed]) => placed ?? prefixed));
  expect(codes.size).toBeGreaterThan(250);
  expect([...codes].filter((code) => !LISTED.includes(code) && !FOREIGN.includes(code))).toEqual([]);
  expect(LISTED).toEqual([...new Set(LISTED)]);
});

test("the source has every code that docs/errors.md lists, with the same HTTP status", () => {
  expect(LISTED.filter((code) => !SOURCE.includes(`"${code}"`)).sort()).toEqual(COMPOSED);
  const isRefusedSo = ({ code, kind }) => new RegExp(`\\(\\s*${kind},\\s*"${code}"`).test(SOURCE);
  expect(ROWS.filter((row) => /^\d/.test(row.kind) && !isRefusedSo(row))).toEqual([]);
});
