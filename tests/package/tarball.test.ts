import { readFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT, temporaryFolder } from "@rowtide/testkit";
import { beforeAll, expect, test } from "vitest";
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
