import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { forgetSpare, LEAST_POOLED_BYTES, lend } from "./pool.ts";

/** From this size on, it matters to the worker's memory how many copies of something exist at once. */
export const LARGE_BYTES = 16 * 1024 * 1024;
const COLLECT_ABOVE = 192 * 1024 * 1024;
const CROWDED_BYTES = 300 * 1024 * 1024;
const MOST_DEAD_BYTES = 24 * 1024 * 1024;

/** The least that buffers have taken since they were last collected. */
let leastBuffered = 0;
let collector: ((options?: { type: "minor" }) => void) | undefined;

/** In another program's process, whose heap may be large and whose flags are its own, nothing is collected by force. */
export function leaveCollectingToHost(): void {
  collector = () => {};
}

function collect(): NonNullable<typeof collector> {
  if (!collector) setFlagsFromString("--expose-gc");
  collector ??= runInNewContext("gc") as NonNullable<typeof collector>;
  return collector;
}

/** Call before filling this much memory. Left to itself, V8 frees dead buffers only after it has made new ones. */
export function makeRoom(bytes: number): void {
  if (process.memoryUsage.rss() + bytes < COLLECT_ABOVE) return;
  forgetSpare();
  collect()();
}

/** Call now and then while batches flow. V8 lets about 100 MB of dead ones gather, which is too much near the bound. */
export function freeDeadBatches(): void {
  const rss = process.memoryUsage.rss();
  // Most of them are what the socket has read.
  if (rss >= COLLECT_ABOVE) freeYoungBuffers();
  if (rss < CROWDED_BYTES) return;
  const { arrayBuffers } = process.memoryUsage();
  leastBuffered = Math.min(leastBuffered, arrayBuffers);
  if (arrayBuffers < leastBuffered + MOST_DEAD_BYTES) return;
  collect()();
  leastBuffered = Number.POSITIVE_INFINITY;
}

/** Frees the buffers that have died young, which takes about a millisecond. */
export function freeYoungBuffers(): void {
  collect()({ type: "minor" });
}

/**
 * WebAssembly that `load` compiles is never optimised, while later modules are. Optimising Prisma's query compiler
 * would leave the process over 30 MB larger for good.
 */
export async function withBaselineWasm<Result>(load: () => Promise<Result>): Promise<Result> {
  setFlagsFromString("--no-wasm-tier-up");
  setFlagsFromString("--no-wasm-dynamic-tiering");
  try {
    return await load();
  } finally {
    setFlagsFromString("--wasm-dynamic-tiering");
  }
}

/** At least `size` bytes. A large buffer gets room to spare, which costs nothing until it is written to. */
export function allocate(size: number): Buffer {
  if (size < LEAST_POOLED_BYTES) return Buffer.allocUnsafe(size);
  if (size < LARGE_BYTES) return Buffer.from(lend(size));
  makeRoom(size);
  return Buffer.allocUnsafe(2 * size);
}
