import { execFileSync } from "node:child_process";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CONDA_PREFIXES, ensureInstalled, findProgram } from "@rowtide/programs";
import setupRun from "./global-setup.ts";
import { withHints } from "./installed.ts";

const VERSION = "8.4.2";
/** One folder deeper than where programs are looked for, since this machine may be unable to run them. */
const PREFIX = join(CONDA_PREFIXES, "linux-64", `mysql-${VERSION}`);
const INSTALLED = join(PREFIX, "installed");
/** conda-forge builds MySQL 8.4 for x86-64 Linux alone. */
const IS_EMULATED = process.arch !== "x64";
const QEMU = { title: "QEMU", apt: "qemu-user", find: () => findProgram("qemu-x86_64") };

function install(): void {
  const micromamba = findProgram("micromamba");
  if (process.platform !== "linux" || !micromamba) {
    throw new Error(
      `These tests need Oracle's MySQL, which they can install only on Linux and with micromamba. ` +
        "Put micromamba on the PATH, or set ROWTIDE_TEST_MYSQLD to the path of a mysqld that you have.",
    );
  }
  console.error(`Installing MySQL ${VERSION} from conda-forge in ${PREFIX}`);
  rmSync(PREFIX, { recursive: true, force: true });
  const packages = [`mysql-server=${VERSION}`, ...(IS_EMULATED ? ["sysroot_linux-64>=2.28"] : [])];
  const from = ["--platform", "linux-64", "--override-channels", "-c", "conda-forge"];
  execFileSync(micromamba, ["create", "-y", "-q", "-p", PREFIX, ...from, ...packages], {
    stdio: ["ignore", 2, 2],
    // The solver cannot ask another architecture for its C library.
    env: { ...process.env, ...(IS_EMULATED && { CONDA_OVERRIDE_GLIBC: "2.36" }) },
  });
  writeFileSync(INSTALLED, "");
}

async function mysqldCommand(): Promise<string[]> {
  if (!existsSync(INSTALLED)) install();
  const mysqld = join(PREFIX, "bin/mysqld");
  return IS_EMULATED
    ? [await ensureInstalled(QEMU), "-L", join(PREFIX, "x86_64-conda-linux-gnu/sysroot"), mysqld]
    : [mysqld];
}

/** Makes Oracle's MySQL the server of this run. */
export default async function setup(): Promise<() => void> {
  process.env.ROWTIDE_TEST_MYSQLD ??= (await withHints(mysqldCommand)).join(" ");
  return setupRun();
}
