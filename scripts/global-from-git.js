// Mends `npm install -g <git URL>`, and does nothing in any other install.
// To prepare its temporary clone, npm runs `npm install` there, which inherits -g. That replaces the folder that is
// being installed, and the dependencies in it, with a link to the clone, and the clone is then deleted.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, realpathSync, unlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { ROOT } from "./prepare.js";

const { name, dependencies } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
// Only npm sets this. pnpm and Yarn run this script too.
const prefix = process.env.npm_config_global_prefix;
const target = prefix && join(prefix, "lib/node_modules", name);
const isTemporaryClone = basename(ROOT).startsWith("git-clone");
// This runs in that inner install too, which still needs its link.
const isInnerInstall = "_PACOTE_NO_PREPARE_" in process.env;

if (target && isTemporaryClone && !isInnerInstall && existsSync(target) && realpathSync(target) === ROOT) {
  unlinkSync(target);
  const packages = Object.entries(dependencies).map((dependency) => dependency.join("@"));
  const options = ["--global=false", "--location=project", "--no-save", "--ignore-scripts", "--no-audit", "--no-fund"];
  execFileSync("npm", ["install", "--prefix", target, ...options, ...packages], { stdio: "inherit" });
}
