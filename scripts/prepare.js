// Installs and builds a checkout. This runs before anything is installed, so it is plain JavaScript on Node alone.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const ROOT = join(import.meta.dirname, "..");

const SOURCES = ["apps", "packages", "prisma", "package.json", "package-lock.json", "tsconfig.base.json", "turbo.json"];
const NOT_SOURCE = /^(\..*|node_modules|out|generated|testkit|next-env\.d\.ts|.*\.(test\.ts|tsbuildinfo))$/;
const STAMP = join(ROOT, "dist/.sources");
const LOCK = join(ROOT, ".turbo/prepare.pids");
const NO_TELEMETRY = { TURBO_TELEMETRY_DISABLED: "1", NEXT_TELEMETRY_DISABLED: "1", CHECKPOINT_DISABLE: "1" };
/** npm hands its options down to scripts, but those of `npm install -g` or `npm pack --dry-run` are not meant for these steps. */
const NOT_INHERITED = { npm_config_global: undefined, npm_config_location: undefined, npm_config_dry_run: undefined };

const read = (path) => (existsSync(path) ? readFileSync(path, "utf8") : "");

/** npm writes its hidden lock file last, so this is also false after an install that was cut short. */
function isInstalled() {
  const packagesIn = (file) => JSON.parse(read(join(ROOT, file)) || "{}").packages ?? {};
  const installed = packagesIn("node_modules/.package-lock.json");
  return Object.entries(packagesIn("package-lock.json")).every(([path, wanted]) =>
    installed[path] ? installed[path].version === wanted.version : !path.includes("node_modules") || wanted.optional,
  );
}

/** Turborepo would reach the same verdict, but it would rewrite dist/ under any Rowtide that runs from it. */
function hashSources(folder = ROOT, hash = createHash("sha256")) {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    if (folder === ROOT ? !SOURCES.includes(entry.name) : NOT_SOURCE.test(entry.name)) continue;
    const path = join(folder, entry.name);
    // Folders count only by their files, since Next's build can leave an empty one behind.
    if (entry.isDirectory()) hashSources(path, hash);
    else hash.update(path.slice(ROOT.length)).update(readFileSync(path));
  }
  return hash;
}

function isAlive(pid) {
  try {
    return pid > 0 && pid !== process.pid && process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Does the work unless it is done, and never at the same time as another start in this checkout. */
async function ensure(isDone, work) {
  for (let tries = 0; !isDone(); tries++) {
    mkdirSync(join(LOCK, ".."), { recursive: true });
    try {
      writeFileSync(LOCK, `${process.pid}`, { flag: "wx" });
    } catch (error) {
      if (error.code !== "EEXIST") throw error;
      if (tries === 10) console.error(`Waiting for another install or build here. If there is none, delete ${LOCK}`);
      await sleep(200);
      if (!read(LOCK).split(" ").map(Number).some(isAlive)) rmSync(LOCK, { force: true });
      continue;
    }
    return work().finally(() => rmSync(LOCK, { force: true }));
  }
}

/** Runs a command, and shows its output only if it fails. */
async function step(title, command, ...args) {
  console.error(`${title}…`);
  const env = { ...process.env, ...NO_TELEMETRY, ...NOT_INHERITED };
  const child = spawn(command, args, { cwd: ROOT, env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  // If this process is killed, the next start must wait for the command that it leaves behind.
  writeFileSync(LOCK, `${process.pid} ${child.pid}`);
  const output = [];
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => output.push(chunk));
  let stopped = false;
  const stop = () => {
    stopped ||= process.kill(-child.pid, "SIGTERM");
  };
  for (const name of ["SIGINT", "SIGTERM"]) process.on(name, stop);
  const [code] = await once(child, "close");
  for (const name of ["SIGINT", "SIGTERM"]) process.off(name, stop);
  if (code === 0 && !stopped) return;
  if (!stopped) console.error(`${Buffer.concat(output)}\nThis failed: ${command} ${args.join(" ")}`);
  rmSync(LOCK);
  process.exit(stopped ? 130 : 1);
}

export function install() {
  const args = ["ci", "--include=dev", "--include=optional", "--ignore-scripts", "--no-audit", "--no-fund"];
  return ensure(isInstalled, () => step("Installing packages", "npm", ...args));
}

export function build() {
  const sources = hashSources().digest("hex");
  return ensure(
    () => read(STAMP) === sources,
    async () => {
      await step("Building Rowtide", "node_modules/.bin/turbo", "run", "build", "--output-logs=errors-only");
      writeFileSync(STAMP, sources);
    },
  );
}
