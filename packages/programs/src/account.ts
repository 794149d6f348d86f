import { spawnSync } from "node:child_process";
import { lchownSync, statSync } from "node:fs";
import { RowtideError } from "@rowtide/core";

export const isRoot = process.getuid?.() === 0;

export interface Account {
  readonly uid: number;
  readonly gid: number;
}

/** An account that can run a database server, since those refuse root. Undefined when this user can. */
export function serverAccount(): Account | undefined {
  if (!isRoot) return undefined;
  const idOf = (flag: string, name: string): number =>
    Number(spawnSync("id", [flag, name], { encoding: "utf8" }).stdout);
  const name = ["postgres", "nobody"].find((candidate) => idOf("-u", candidate) > 0);
  if (name) return { uid: idOf("-u", name), gid: idOf("-g", name) };
  throw new RowtideError("NO_SERVER_ACCOUNT", "PostgreSQL will not run as root, and has no account to run as.", {
    hint: "Run: useradd --system postgres",
  });
}

/** The account that root must become to run the server whose files are in this folder. */
export function accountOwning(folder: string): Account | undefined {
  if (!isRoot) return undefined;
  const { uid, gid } = statSync(folder);
  return { uid, gid };
}

export function giveTo(account: Account | undefined, ...paths: readonly string[]): void {
  if (account) for (const path of paths) lchownSync(path, account.uid, account.gid);
}
