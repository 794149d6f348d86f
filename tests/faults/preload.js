// Loaded into a worker with `node --import`. It stops the worker at a failpoint for which a test has made a file, once
// each of the files `<failpoint>.1` and so on has let it pass. The test can remove them at any moment.
import { subscribe } from "node:diagnostics_channel";
import { existsSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";

const folder = process.env.FAILPOINT_FOLDER;
const reached = join(folder, "reached");

subscribe("rowtide:failpoint", (point) => {
  if (!existsSync(join(folder, point))) return;
  const pass = readdirSync(folder).find((name) => name.startsWith(`${point}.`));
  if (pass) return rmSync(join(folder, pass), { force: true });
  try {
    renameSync(join(folder, point), reached);
  } catch (error) {
    if (error.code === "ENOENT") return;
    throw error;
  }
  // No other JavaScript runs until the test kills the process or removes the file.
  while (existsSync(reached)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
});
