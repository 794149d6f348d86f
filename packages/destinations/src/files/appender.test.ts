import { readFileSync } from "node:fs";
import { join } from "node:path";
import { BATCH_BYTES, ByteWriter } from "@rowtide/core";
import { temporaryFolder } from "@rowtide/testkit";
import { expect, test } from "vitest";
import { Appender } from "./appender.ts";

test("each file holds its bytes in order once flushed", async () => {
  const folder = temporaryFolder();
  const appender = new Appender();
  const long = "x".repeat(BATCH_BYTES);
  for (const text of ["a1", `a${long}`, "b2", "a3"]) await appender.append(join(folder, text[0]!), ByteWriter.of(text));
  await appender.flush();
  expect(readFileSync(join(folder, "a"), "utf8") === `a1a${long}a3`).toBe(true);
  expect(readFileSync(join(folder, "b"), "utf8")).toBe("b2");
});

test.each([1, BATCH_BYTES])("a failure to write %i bytes is thrown no later than the flush", async (size) => {
  const appender = new Appender();
  const writing = appender.append(join(temporaryFolder(), "gone", "a"), ByteWriter.of("x".repeat(size)));
  await expect(writing.then(() => appender.flush())).rejects.toMatchObject({ code: "ENOENT" });
});

test("what is appended during a flush comes after what is flushed", async () => {
  const path = join(temporaryFolder(), "a");
  const appender = new Appender();
  for (let count = 0; count < 3; count++) await appender.append(path, ByteWriter.of("x".repeat(BATCH_BYTES / 4)));
  const flushing = appender.flush();
  await appender.append(path, ByteWriter.of("y"));
  await Promise.all([flushing, appender.flush()]);
  expect(readFileSync(path).indexOf("y")).toBe((3 * BATCH_BYTES) / 4);
});
