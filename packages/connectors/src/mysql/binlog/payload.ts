import { damagedBinlog } from "../errors.ts";
import { BinlogEvent, Cursor, HEADER_SIZE } from "./events.ts";
import { inflateZstd } from "./zstd.ts";

const Field = { End: 0, Compression: 2, InflatedSize: 3 };
const Compression = { Zstd: 0, None: 255 };

/** The events inside one of MySQL's compressed transactions, inflated as they are asked for. */
export function* unpackTransaction(payload: BinlogEvent): Generator<BinlogEvent> {
  const { buffer, file, offset } = payload;
  const cursor = payload.cursor();
  let compression = Compression.None;
  let missing = 0;
  for (let field = cursor.packedInteger(); field !== Field.End; field = cursor.packedInteger()) {
    const value = new Cursor(buffer, cursor.skip(cursor.packedInteger()), cursor.at);
    if (field === Field.Compression) compression = value.packedInteger();
    if (field === Field.InflatedSize) missing = value.packedInteger();
  }
  if (!Object.values(Compression).includes(compression)) throw damagedBinlog("it uses an unknown compression");
  const isPlain = compression === Compression.None;
  if (isPlain) missing = cursor.end - cursor.at;

  let pieces: Uint8Array[] = [];
  let gathered = 0;
  let needed = HEADER_SIZE;
  for (const piece of isPlain ? [cursor.bytes(missing)] : inflateZstd(cursor, missing)) {
    pieces.push(piece);
    gathered += piece.length;
    missing -= piece.length;
    if (missing < 0) throw damagedBinlog("a compressed transaction is longer than it says");
    if (gathered < needed) continue;
    const bytes = Buffer.concat(pieces.splice(0));
    let start = 0;
    for (;;) {
      needed = gathered - start < HEADER_SIZE ? HEADER_SIZE : bytes.readUInt32LE(start + 9);
      if (needed < HEADER_SIZE) throw damagedBinlog("a compressed transaction holds a malformed event");
      if (gathered - start < needed) break;
      yield new BinlogEvent(bytes, start, start + needed, file, offset);
      start += needed;
    }
    pieces = [bytes.subarray(start)];
    gathered -= start;
  }
  if (gathered > 0 || missing > 0) throw damagedBinlog("a compressed transaction is cut short");
}
