import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { installPrograms } from "./installed.ts";
import { initializeMysql } from "./mariadb.ts";

/** Installs what is missing, and gives the run a temporary folder that even a failed test cannot leave behind. */
export default async function setup(): Promise<() => void> {
  await installPrograms();
  const folder = mkdtempSync(join(tmpdir(), "rowtide-"));
  // Like /tmp itself: under root, some programs run as another account.
  chmodSync(folder, 0o1777);
  process.env.TMPDIR = folder;
  // Copying a data folder takes a fraction of the time of making one.
  process.env.ROWTIDE_TEST_MYSQL_DATA ??= await initializeMysql(join(folder, "empty-mysql"));
  return () => rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
}
