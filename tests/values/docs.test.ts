import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { expect, test } from "vitest";

test("docs/types.md has the tables that the mappings give today", async () => {
  const { stdout } = await promisify(execFile)(process.execPath, ["--import=tsx", "scripts/type-table.ts", "--print"]);
  expect(stdout.match(/^\| Source \|/gm)).toHaveLength(2);
  expect(readFileSync("docs/types.md", "utf8"), "Run npm run docs:types").toBe(stdout);
});
