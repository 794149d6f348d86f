import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline/promises";
import { RowtideError } from "@rowtide/core";
import { isRoot } from "./account.ts";
import { CONDA_PREFIXES, findPostgres, findProgram, OLDEST_POSTGRES, type PostgresPrograms } from "./find.ts";

/** A program, and its package's name in each package manager that has it. */
export interface Installable<Found> {
  readonly title: string;
  readonly apt: string;
  readonly brew?: string;
  readonly conda?: string;
  find(): Found | undefined;
}

interface Installer {
  /** The command as a person would type it. */
  readonly shown: string;
  readonly command: readonly string[];
  /** False where this user would only be refused. */
  readonly permitted: boolean;
}

// Debian's PostgreSQL would also make a system cluster and start it on port 5432, and its sshd would listen on
// port 22, which nobody asked for.
const APT_SCRIPT = `
  conf=/etc/postgresql-common/createcluster.d/rowtide.conf
  case $1 in postgresql*)
    trap 'rm -f $conf' EXIT; trap 'exit 1' INT TERM
    mkdir -p "\${conf%/*}"; echo 'create_main_cluster = false' > $conf;;
  openssh-server) mkdir -p /etc/ssh; touch /etc/ssh/sshd_not_to_be_run
  esac
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o DPkg::Lock::Timeout=120 install --no-install-recommends "$1" >/dev/null`;

function installersOf(wanted: Installable<unknown>): Installer[] {
  const installers: Installer[] = [];
  const brew = findProgram("brew");
  if (brew && wanted.brew) {
    const command = [brew, "install", wanted.brew];
    installers.push({ shown: `brew install ${wanted.brew}`, command, permitted: !isRoot });
  }
  if (findProgram("apt-get")) {
    const sudo = isRoot ? [] : ["sudo"];
    const canAskPassword = process.stdin.isTTY === true && findProgram("sudo") !== undefined;
    installers.push({
      shown: [...sudo, "apt-get install", wanted.apt].join(" "),
      command: [...sudo, "sh", "-c", APT_SCRIPT, "install", wanted.apt],
      permitted: isRoot || canAskPassword || spawnSync("sudo", ["-n", "true"]).status === 0,
    });
  }
  const conda = findProgram("micromamba", "mamba", "conda");
  if (conda && wanted.conda) {
    const prefix = join(CONDA_PREFIXES, wanted.conda.replace("=", "-"));
    const command = [conda, "create", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", wanted.conda];
    installers.push({ shown: command.join(" "), command, permitted: true });
  }
  return installers;
}

async function agrees(question: string, signal?: AbortSignal): Promise<boolean> {
  // Leaving the terminal in its own line mode keeps Ctrl-C a signal.
  const terminal = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  const endOfInput = once(terminal, "close").then(() => "no");
  try {
    return /^(y|yes)?$/i.test((await Promise.race([terminal.question(question, { signal }), endOfInput])).trim());
  } finally {
    terminal.close();
  }
}

/** A package manager takes one command at a time, and a terminal one question. */
let earlierInstalls: Promise<unknown> = Promise.resolve();

/** Finds the program, after installing it if need be. On a terminal it asks first. */
export async function ensureInstalled<Found>(wanted: Installable<Found>, signal?: AbortSignal): Promise<Found> {
  const present = wanted.find();
  if (present) return present;
  const installed = earlierInstalls.then(() => wanted.find() ?? install(wanted, signal));
  earlierInstalls = Promise.allSettled([installed]);
  return installed;
}

async function install<Found>(wanted: Installable<Found>, signal?: AbortSignal): Promise<Found> {
  const installers = installersOf(wanted);
  for (const { shown, command } of installers.filter((installer) => installer.permitted)) {
    const question = `${wanted.title} is needed. Install it with \`${shown}\`? [Y/n] `;
    if (process.stdin.isTTY && !(await agrees(question, signal))) continue;
    console.error(`Installing ${wanted.title}: ${shown}`);
    await once(spawn(command[0]!, command.slice(1), { stdio: ["ignore", 2, 2], signal }), "exit");
    const installed = wanted.find();
    if (installed) return installed;
  }
  throw new RowtideError("PROGRAM_MISSING", `${wanted.title} is not installed.`, {
    hint: installers[0] ? `Run: ${installers[0].shown}` : `Install your system's "${wanted.apt}" package.`,
  });
}

/** PostgreSQL's server programs: of the given major version, or else of any that Rowtide supports. */
export async function ensurePostgres(major?: number, signal?: AbortSignal): Promise<PostgresPrograms> {
  const title = `PostgreSQL ${major ?? `${OLDEST_POSTGRES} or newer`}`;
  const find = (): PostgresPrograms | undefined => findPostgres(major);
  const chosen = process.env.ROWTIDE_POSTGRES_BIN?.trim();
  if (chosen && !find()) {
    throw new RowtideError("PROGRAM_MISSING", `ROWTIDE_POSTGRES_BIN is ${chosen}, where ${title} cannot be run.`, {
      hint: "Set it to the folder that holds `postgres` and `initdb`, or unset it.",
    });
  }
  const packages = major
    ? { apt: `postgresql-${major}`, brew: `postgresql@${major}`, conda: `postgresql=${major}` }
    : { apt: "postgresql", brew: "postgresql@17", conda: "postgresql" };
  return ensureInstalled({ title, ...packages, find }, signal);
}
