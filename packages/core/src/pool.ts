/** Smaller buffers die young, which costs little. */
export const LEAST_POOLED_BYTES = 32 * 1024;
const MOST_SPARE_BYTES = 24 * 1024 * 1024;
const IDLE_MS = 1000;

/**
 * The memory of batches is used again. Left to V8, each 64 MB of it would cost a collection of the whole heap, and
 * about 100 MB of dead batches would gather. What is not given back is collected as usual.
 */
const lent = new WeakSet<ArrayBufferLike>();
const spare: ArrayBuffer[] = [];
let spareBytes = 0;
let forgetting: NodeJS.Timeout | undefined;

/** At least `size` bytes, with whatever they held before. */
export function lend(size: number): ArrayBuffer {
  const index = spare.findLastIndex(({ byteLength }) => byteLength >= size && byteLength <= 1.5 * size);
  const [used] = index < 0 ? [] : spare.splice(index, 1);
  spareBytes -= used?.byteLength ?? 0;
  // With room for the next batch to be a little larger.
  const memory = used ?? (Buffer.allocUnsafeSlow(Math.ceil(size * 1.125)).buffer as ArrayBuffer);
  lent.add(memory);
  return memory;
}

/** Nothing may use the memory afterwards. Any that was not lent is ignored. */
export function giveBack(memory: ArrayBufferLike): void {
  if (!lent.delete(memory)) return;
  spare.push(memory as ArrayBuffer);
  spareBytes += memory.byteLength;
  while (spareBytes > MOST_SPARE_BYTES) spareBytes -= spare.shift()!.byteLength;
  forgetting ??= setTimeout(forgetSpare, IDLE_MS).unref();
  forgetting.refresh();
}

export function forgetSpare(): void {
  spare.length = 0;
  spareBytes = 0;
}
