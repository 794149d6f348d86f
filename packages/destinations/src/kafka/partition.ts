const SEED = 0x9747b28c;
const MIXER = 0x5bd1e995;

/** The partition that Java's producer gives a key: its MurmurHash2, made positive, modulo the number of partitions. */
export function partitionOf(bytes: Buffer, start: number, end: number, partitions: number): number {
  let hash = SEED ^ (end - start);
  let at = start;
  for (; at + 4 <= end; at += 4) {
    const word = Math.imul(bytes[at]! | (bytes[at + 1]! << 8) | (bytes[at + 2]! << 16) | (bytes[at + 3]! << 24), MIXER);
    hash = Math.imul(hash, MIXER) ^ Math.imul(word ^ (word >>> 24), MIXER);
  }
  if (at < end) hash = Math.imul(hash ^ bytes.readUIntLE(at, end - at), MIXER);
  hash = Math.imul(hash ^ (hash >>> 13), MIXER);
  return ((hash ^ (hash >>> 15)) & 0x7fffffff) % partitions;
}
