import { open, rename, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";

/** As many as Node has threads for files, twice over. The file system commits flushes that wait together as one. */
const AT_ONCE = 8;

/** Works on many files. A failure is thrown only when nothing is under way any more. */
export async function inParallel<Item>(items: readonly Item[], work: (item: Item) => Promise<unknown>): Promise<void> {
  const failures: unknown[] = [];
  const waiting = items.values();
  const lane = async (): Promise<void> => {
    for (const item of waiting) await work(item).catch((error: unknown) => failures.push(error));
  };
  await Promise.all(Array.from({ length: AT_ONCE }, lane));
  if (failures.length > 0) throw failures[0];
}

/** Flushes a file, or a folder's list of names, to the disk. */
export async function flushToDisk(path: string): Promise<void> {
  const handle = await open(path, "r");
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}

interface Replacement {
  /** By default only its owner can read it. */
  readonly mode?: number;
  /** Called at the last moment at which a failure is sure to leave the old text. */
  beforeRename?(): void;
}

/** After any crash the file has its old text or its new. The caller holds a lock. */
export async function replaceFile(
  path: string,
  text: string | AsyncIterable<string>,
  { mode = 0o600, beforeRename }: Replacement = {},
): Promise<void> {
  const draft = `${path}.new`;
  try {
    await writeFile(draft, text, { flush: true, mode });
    beforeRename?.();
    await rename(draft, path);
  } catch (error) {
    // It may be what has filled the disk.
    await rm(draft, { force: true }).catch(() => {});
    throw error;
  }
  await flushToDisk(dirname(path));
}
