import { appendFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CHECKOUT, example, memoryCheckpoints, temporaryFolder } from "@rowtide/testkit";
import { expect, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { connect, sorted } from "../pipeline.ts";
import { startStreaming } from "../streaming.ts";

/** Puts the page's examples at the paths that they name, in a folder that has what they import. */
async function loadExamples() {
  const folder = temporaryFolder();
  const place = (path) => mkdirSync(dirname(join(folder, path)), { recursive: true });
  for (const path of ["node_modules", "packages/destinations/src/events"]) {
    place(path);
    symlinkSync(join(CHECKOUT, path), join(folder, path));
  }
  const examples = {};
  for (const code of [example("docs/new-connector.md", "source"), example("docs/new-connector.md", "destination")]) {
    const [, path] = /^\/\/ (\S+)/.exec(code);
    place(path);
    writeFileSync(join(folder, path), code);
    Object.assign(examples, await import(join(folder, path)));
  }
  return examples;
}

test("the examples of docs/new-connector.md work", async () => {
  const { journalSource, linesDestination } = await loadExamples();
  const place = await newDestination("duckdb");
  const path = join(place.localRoot, "journal");
  writeFileSync(path, "a=1\nb=2\nc=3\nc\n");
  const source = journalSource.create(journalSource.settings.parse({ path }));
  const [mirror, lines] = [await connect(source, place), await connect(source, await newDestination("local-json"))];
  lines.destination = linesDestination.create(
    { name: "out" },
    { localRoot: place.localRoot, checkpoints: memoryCheckpoints() },
  );
  expect([await source.check(), await lines.destination.check()].flat()).toMatchObject([
    { status: "passed" },
    { status: "passed" },
  ]);

  await mirror.sync();
  const run = startStreaming(lines);
  await run.caughtUp();
  appendFileSync(path, "a=x=y\nb\nd=4\ne=unfinished");
  await mirror.sync();
  expect(sorted(await place.rows("entries"), "name", "value").join(" ")).toBe("a,x=y d,4");
  expect(await mirror.verify()).toMatchObject({ missing: 0, extra: 0, different: 0 });
  const events = () => readFileSync(join(place.localRoot, "out.jsonl"), "utf8").split("\n").slice(0, -1);
  await run.until(() => events().length === 5);
  expect(events().map((line) => JSON.parse(line).op)).toEqual(["r", "r", "u", "d", "u"]);
});
