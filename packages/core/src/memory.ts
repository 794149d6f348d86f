import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

/** From this size on, it matters to the worker's memory how many copies of something exist at once. */
export const LARGE_BYTES = 16 * 1024 * 1024;
const COLLECT_ABOVE = 224 * 1024 * 1024;

let collect: (() => void) | undefined;

/** Call before filling this much memory. Left to itself, V8 frees dead buffers only after it has made new ones. */
export function makeRoom(bytes: number): void {
  if (process.memoryUsage.rss() + bytes < COLLECT_ABOVE) return;
  if (!collect) {
    setFlagsFromString("--expose-gc");
    collect = runInNewContext("gc") as () => void;
  }
  collect();
}

/** At least `size` bytes. A large buffer gets room to spare, which costs nothing until it is written to. */
export function allocate(size: number): Buffer {
  if (size < LARGE_BYTES) return Buffer.allocUnsafe(size);
  makeRoom(size);
  return Buffer.allocUnsafe(2 * size);
}
