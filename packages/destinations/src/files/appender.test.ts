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
