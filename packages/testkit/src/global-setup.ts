import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Gives the run a temporary folder of its own, so that even a failed test leaves no file behind. */
export default function setup(): () => void {
  const folder = mkdtempSync(join(tmpdir(), "rowtide-"));
  // Like /tmp itself: under root, some programs run as another account.
  chmodSync(folder, 0o1777);
  process.env.TMPDIR = folder;
  return () => rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
}
