// Loaded into a worker with `node --import`. It stops the worker at the failpoint that a test has named in a file.
import { subscribe } from "node:diagnostics_channel";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const armed = join(process.env.FAILPOINT_FOLDER, "armed");
const reached = join(process.env.FAILPOINT_FOLDER, "reached");

subscribe("rowtide:failpoint", (point) => {
  if (!existsSync(armed)) return;
  const { failpoint, passes } = JSON.parse(readFileSync(armed, "utf8"));
  if (point !== failpoint) return;
  if (passes > 0) return writeFileSync(armed, JSON.stringify({ failpoint, passes: passes - 1 }));
  renameSync(armed, reached);
  // No other JavaScript runs until the test kills the process or removes the file.
  while (existsSync(reached)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
});
