import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { CHECKOUT, FENCED_BLOCK, fencedBlocks } from "@rowtide/testkit";
import { expect, test } from "vitest";
import { filesIn, read } from "./files.ts";

const FILES = filesIn(".");
const PAGES = FILES.filter((path) => /^(README|CHANGELOG|docs\/.*)\.md$/.test(path));
const CODE = FILES.filter((path) => /\.(tsx?|js|ya?ml)$|Dockerfile/.test(path));

const exists = (path) => existsSync(join(CHECKOUT, path));
const proseOf = (page) => read(page).replace(FENCED_BLOCK, "");
const found = (text, pattern) => [...text.matchAll(pattern)].map(([, first]) => first);
const headingsOf = (page) => found(proseOf(page), /^#+ (.*)$/gm);
/** As GitHub makes them. */
const anchorsOf = (page) =>
  headingsOf(page).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

function linksOf(page) {
  return found(proseOf(page), /\]\((?!https?:)([^)]+)\)/g).map((link) => {
    const [path, anchor] = link.split("#");
    return { page, link, anchor, target: path ? join(dirname(page), path) : page };
  });
}

test("every fenced block is an example that a test takes, or says why it is not run", () => {
  const taken = CODE.flatMap((path) => [...read(path).matchAll(/\bexample\(\s*"(\S+\.md)",\s*"([\w.-]+)"/g)]).map(
    ([, page, name]) => `${page} ${name}`,
  );
  const written = PAGES.flatMap((page) =>
    fencedBlocks(page)
      .filter((block) => !block.reasonNotRun)
      .map((block) => `${page} ${block.name ?? `has an unmarked block: ${block.text}`}`),
  );
  expect(written.length).toBeGreaterThan(50);
  expect(written.sort()).toEqual([...new Set(taken)].sort());
});

test("every link leads to a file and a heading, and the README leads to every page", () => {
  const isDead = ({ target, anchor }) => !exists(target) || (anchor && !anchorsOf(target).includes(anchor));
  expect(PAGES.flatMap(linksOf).filter(isDead)).toEqual([]);
  const listed = ["README.md", ...linksOf("README.md").map(({ target }) => target)];
  expect(PAGES.filter((page) => !listed.includes(page))).toEqual([]);
});

test("the files and npm scripts that the manual names exist", () => {
  const scripts = FILES.filter((path) => path.endsWith("package.json")).flatMap((path) =>
    Object.keys(JSON.parse(read(path)).scripts ?? {}),
  );
  const isThere = (name) => exists(name) || FILES.some((path) => path.endsWith(`/${name}`));
  const missing = PAGES.flatMap((page) =>
    [
      ...found(
        proseOf(page),
        /`((?:apps|packages|tests|scripts|bench|prisma|\.ci|\.github)\/[\w./-]*|\w[\w./-]*\.ts)`/g,
      ).filter((name) => !isThere(name)),
      ...found(read(page), /npm run (?:-s )?([\w:-]+)/g).filter((name) => !scripts.includes(name)),
    ].map((name) => `${page}: ${name}`),
  );
  expect(missing).toEqual([]);
});

test("the buttons and pages that the first steps name are in the web app", () => {
  const app = CODE.filter((path) => /^(apps\/web|packages\/control)\/src\/(?!.*\.test\.)/.test(path))
    .map(read)
    .join("\n");
  const labels = ["docs/getting-started.md", "docs/web-app.md"].flatMap((page) =>
    found(proseOf(page), /\*\*(.+?)\*\*/g),
  );
  expect(labels).toContain("New connection");
  expect(labels.filter((label) => !app.includes(label))).toEqual([]);
});

test("the pages that code and hints name exist", () => {
  const dead = (path) => found(read(path), /\b(docs\/[\w/-]+\.md)/g).filter((page) => !exists(page));
  expect(CODE.flatMap((path) => dead(path).map((page) => `${path}: ${page}`))).toEqual([]);
});

test.each(PAGES.filter((page) => /^docs\/(sources|destinations)\//.test(page)))(
  "%s has a connector's shape",
  (page) => {
    const sections = found(proseOf(page), /^## (.*)$/gm);
    expect([...sections.slice(0, 2), ...sections.slice(-2)]).toEqual([
      "Requirements",
      "Settings",
      "Limits",
      "Tested with",
    ]);
  },
);
