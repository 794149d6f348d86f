import { Decompress } from "fzstd";
import { damagedBinlog } from "../errors.ts";
import type { Cursor } from "./events.ts";

const MAGIC = 0xfd2fb528;
/** What the highest level of compression asks for. The default level asks for 2 MB. */
const LARGEST_WINDOW = 128 * 1024 * 1024;
const LARGEST_BLOCK = 128 * 1024;
const RUN_BLOCK = 1;

/**
 * Inflates Zstandard frames (RFC 8878) one block at a time, since rows that repeat shrink by a factor of thousands.
 * The sizes in their headers are checked first, because the library allocates whatever they say.
 */
export function* inflateZstd(cursor: Cursor, inflatedSize: number): Generator<Uint8Array> {
  while (cursor.at < cursor.end) {
    let from = cursor.at;
    const hasChecksum = readFrameHeader(cursor, inflatedSize);
    const blocks: Uint8Array[] = [];
    const inflater = new Decompress((block) => blocks.push(block));
    for (let last = false; !last && cursor.at < cursor.end; from = cursor.at) {
      const header = cursor.integer(3);
      last = (header & 1) === 1;
      if (header >> 3 > LARGEST_BLOCK) throw malformed();
      cursor.skip(((header >> 1) & 3) === RUN_BLOCK ? 1 : header >> 3);
      if (last && hasChecksum) cursor.skip(4);
      try {
        inflater.push(cursor.buffer.subarray(from, cursor.at), last);
      } catch (error) {
        throw malformed(error);
      }
      yield* blocks.splice(0);
    }
  }
}

/** Returns whether the frame ends with a checksum. */
function readFrameHeader(cursor: Cursor, inflatedSize: number): boolean {
  if (cursor.integer(4) !== MAGIC) throw malformed();
  const flags = cursor.integer(1);
  const isOneSegment = (flags & 0x20) !== 0;
  const descriptor = isOneSegment ? 0 : cursor.integer(1);
  const sizeBytes = flags >> 6 > 0 ? 1 << (flags >> 6) : Number(isOneSegment);
  const contentSize = sizeBytes > 0 ? cursor.integer(sizeBytes) : 0;
  const window = isOneSegment ? contentSize : 2 ** (7 + (descriptor >> 3)) * (8 + (descriptor & 7));
  const needsDictionary = (flags & 3) !== 0;
  if (needsDictionary || window > LARGEST_WINDOW || contentSize > inflatedSize) throw malformed();
  return (flags & 4) !== 0;
}

function malformed(cause?: unknown): Error {
  return damagedBinlog("a compressed transaction does not inflate", cause);
}
