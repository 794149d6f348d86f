import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { isRoot, serverAccount } from "./account.ts";

export const OLDEST_POSTGRES = 14;

/** Where programs from conda-forge go. Root's must be open to the account that PostgreSQL runs as. */
export const CONDA_PREFIXES = isRoot ? "/opt/rowtide" : join(homedir(), ".local/share/rowtide");

/** Debian, Homebrew and conda all keep a server's programs off the PATH, in `<parent>/<name>/bin`. */
const KEG_PARENTS = ["/usr/lib/postgresql", "/opt/homebrew/opt", "/usr/local/opt", "/home/linuxbrew/.linuxbrew/opt"];

function searchFolders(): string[] {
  const kegs = [...KEG_PARENTS, CONDA_PREFIXES]
    .filter((parent) => existsSync(parent))
    .flatMap((parent) => readdirSync(parent).map((name) => join(parent, name, "bin")));
  return [...(process.env.PATH ?? "").split(delimiter).filter(Boolean), "/usr/sbin", ...kegs];
}

/** The path of the first of these programs that is installed. */
export function findProgram(...names: readonly string[]): string | undefined {
  const folders = searchFolders();
  return names.flatMap((name) => folders.map((folder) => join(folder, name))).find((path) => existsSync(path));
}

export interface PostgresPrograms {
  /** The folder that holds `postgres`, `initdb` and `psql`. */
  readonly bin: string;
  readonly major: number;
}

/** PostgreSQL's server programs of the given major version, or else the newest that are installed. */
export function findPostgres(major?: number): PostgresPrograms | undefined {
  const chosen = process.env.ROWTIDE_POSTGRES_BIN?.trim();
  const bins = (chosen ? [chosen] : searchFolders())
    .filter((folder) => ["postgres", "initdb"].every((name) => existsSync(join(folder, name))))
    .map((folder) => dirname(realpathSync(join(folder, "postgres"))));
  return [...new Set(bins)]
    .map((bin) => ({ bin, major: majorVersionIn(bin) }))
    .filter((found) => (major === undefined ? found.major >= OLDEST_POSTGRES : found.major === major))
    .sort((a, b) => b.major - a.major)[0];
}

/** NaN where the server's account cannot run the programs, as when they lie under /root. */
function majorVersionIn(bin: string): number {
  const { stdout } = spawnSync(join(bin, "postgres"), ["--version"], {
    ...serverAccount(),
    cwd: "/",
    encoding: "utf8",
  });
  return Number(/\d+/.exec(stdout ?? "")?.[0]);
}
