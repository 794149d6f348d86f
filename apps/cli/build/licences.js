import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";

const read = (...path) => readFileSync(join(...path), "utf8").trim();
const manifestOf = (folder) => JSON.parse(read(folder, "package.json"));

function folderOf(name, dependent) {
  const parents = createRequire(resolve(dependent, "package.json")).resolve.paths(name);
  return parents.map((parent) => join(parent, name)).find((folder) => existsSync(folder));
}

/** Next does not say what it has bundled, so this is all that the pages could draw on. */
function packagesOfPages() {
  const names = Object.keys(manifestOf("apps/web").devDependencies);
  const inPages = names.filter((name) => !/^@(rowtide|tailwindcss|types)\//.test(name));
  const folders = new Set(inPages.map((name) => folderOf(name, "apps/web")));
  for (const folder of folders)
    for (const name of Object.keys(manifestOf(folder).dependencies ?? {})) folders.add(folderOf(name, folder));
  return folders;
}

/** Its licence and notice files, or else that section of its README. */
function noticeOf(folder) {
  const textsOf = (pattern) => readdirSync(folder).flatMap((name) => (pattern.test(name) ? read(folder, name) : []));
  const inFiles = textsOf(/^(licen[cs]e|copying|notice)/i).join("\n\n");
  const inReadme = textsOf(/^readme/i)[0]?.match(/^#+ licen[cs]e\s+(.*)/ims)?.[1];
  return inFiles || inReadme || "The package names its licence, and carries no text of it.";
}

/** The notices of the packages that these modules and the pages come from. Packages with the same one share it. */
export function licenceNotices(modules) {
  const bundled = modules.flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
  const titles = new Map();
  for (const folder of new Set([...bundled.map((path) => resolve(path)), ...packagesOfPages()].sort())) {
    const { name, version, license = "see below" } = manifestOf(folder);
    const notice = noticeOf(folder);
    titles.set(notice, `${titles.get(notice) ?? ""}${name} ${version} (${license})\n`);
  }
  const sections = [...titles].map(([notice, title]) => `${title}\n${notice}\n`);
  return ["Rowtide's build contains code from these packages.\n", ...sections].join(`\n${"-".repeat(80)}\n`);
}
