import { open, rename, writeFile } from "node:fs/promises";
import { dirname } from "node:path";

/** Flushes a file, or a folder's list of names, to the disk. */
export async function flushToDisk(path: string): Promise<void> {
  const handle = await open(path, "r");
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}

/** After any crash the file has its old text or its new. Only its owner can read it. The caller holds a lock. */
export async function replaceFile(path: string, text: string): Promise<void> {
  const draft = `${path}.new`;
  await writeFile(draft, text, { flush: true, mode: 0o600 });
  await rename(draft, path);
  await flushToDisk(dirname(path));
}
