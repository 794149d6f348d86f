import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT, example, temporaryFolder } from "@rowtide/testkit";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { installInProject, run, testInstalled } from "./installed.ts";

const MOST_PACKED_BYTES = 4_500_000;
const MOST_UNPACKED_BYTES = 15_000_000;

const [packed, installed] = [{}, {}];

beforeAll(async () => {
  const folder = temporaryFolder();
  const { stdout, stderr } = await run(CHECKOUT, "npm", "pack", "--json", "--pack-destination", folder);
  Object.assign(packed, JSON.parse(stdout)[0], { stderr });
  Object.assign(installed, await installInProject(join(folder, packed.filename)));
}, 600_000);

test("packing builds first, so that a fresh clone's tarball is whole", () => {
  expect(packed.stderr).toContain("scripts/build.js");
});

test("the tarball holds the build and nothing else", () => {
  const isChunkOrPage = (path) => /^dist\/([\w.-]+-[A-Z\d]{8}\.js$|web\/)/.test(path);
  const paths = packed.files.map(({ path }) => path);
  expect(paths.filter((path) => !isChunkOrPage(path)).sort()).toEqual([
    "CHANGELOG.md",
    "LICENSE",
    "README.md",
    "dist/THIRD-PARTY-LICENSES.txt",
    "dist/index.d.ts",
    "dist/index.js",
    "dist/rowtide.js",
    "dist/rowtide.schema.json",
    "package.json",
  ]);
  expect(paths.filter((path) => path.endsWith(".map"))).toEqual([]);
});

test("the manual's two lines install the command", async () => {
  const prefix = temporaryFolder();
  onTestFinished(() => rmSync(join(CHECKOUT, packed.filename), { force: true }));
  const lines = example("docs/getting-started.md", "install");
  await run(CHECKOUT, "env", `npm_config_prefix=${prefix}`, "sh", "-ec", lines);
  expect((await run(prefix, join(prefix, "bin/rowtide"), "--version")).stdout).toBe(`${packed.version}\n`);
}, 600_000);

test("it stays small", () => {
  expect(packed.size).toBeLessThan(MOST_PACKED_BYTES);
  expect(packed.unpackedSize).toBeLessThan(MOST_UNPACKED_BYTES);
});

test("it carries the licences of what the command and the pages bundle", () => {
  const notices = readFileSync(join(installed.project, "node_modules/rowtide/dist/THIRD-PARTY-LICENSES.txt"), "utf8");
  for (const name of ["pg", "@prisma/client", "react", "geist"]) expect(notices).toContain(`\n${name} `);
  expect(notices).toContain("Permission is hereby granted");
});

testInstalled(installed);
