import { tmpdir } from "node:os";
import { join } from "node:path";
import { installPrograms } from "./installed.ts";
import { initializeMysql } from "./mariadb.ts";
import { gatherTemporaryFiles } from "./scratch.ts";

/** Installs what is missing, and gives the run a temporary folder that even a failed test cannot leave behind. */
export default async function setup(): Promise<() => void> {
  await installPrograms();
  const removeFiles = gatherTemporaryFiles();
  // Copying a data folder takes a fraction of the time of making one.
  process.env.ROWTIDE_TEST_MYSQL_DATA ??= await initializeMysql(join(tmpdir(), "empty-mysql"));
  return removeFiles;
}
