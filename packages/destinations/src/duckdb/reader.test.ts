import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { expect, onTestFinished, test } from "vitest";
import { lockFile } from "../files/lock.ts";
import { lockPathOf } from "./file.ts";
import { readDuckdb } from "./reader.ts";

test("a commit waits for one preview, however many are asked for and whether or not they fail", async () => {
  const folder = mkdtempSync(join(tmpdir(), "rowtide-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const path = join(folder, "shop.duckdb");
  (await DuckDBInstance.create(path)).closeSync();
  mkdirSync(dirname(lockPathOf(path)), { recursive: true });
  writeFileSync(lockPathOf(path), "");

  const { signal } = new AbortController();
  const order = [];
  const commit = async () => {
    const lock = await lockFile(lockPathOf(path), "a preview", { signal, log: { info() {}, warn() {} } });
    order.push("commit");
    await lock.release();
  };
  const commits = [];
  const look = async () => {
    order.push("preview");
    commits.push(commit());
    if (commits.length === 1) throw new Error("Unreadable");
  };
  await Promise.allSettled(Array.from({ length: 4 }, () => readDuckdb(path, "main", "id", signal, look)));
  await Promise.all(commits);
  expect(order).toEqual(Array(4).fill(["preview", "commit"]).flat());
});
