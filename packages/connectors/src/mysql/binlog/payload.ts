import { Decompress } from "fzstd";
import { damagedBinlog } from "../errors.ts";
import { BinlogEvent, Cursor, HEADER_SIZE } from "./events.ts";

const Field = { End: 0, Compression: 2, InflatedSize: 3 };
const Compression = { Zstd: 0, None: 255 };
/** Small, since rows that repeat can shrink by a factor of thousands. */
const SLICE_BYTES = 4096;

/** The events inside one of MySQL's compressed transactions, inflated as they are asked for. */
export function* unpackTransaction(payload: BinlogEvent): Generator<BinlogEvent> {
  const { buffer, end, file, offset } = payload;
  const cursor = new Cursor(buffer, payload.body);
  let compression = Compression.None;
  let missing = 0;
  for (let field = cursor.packedInteger(); field !== Field.End; field = cursor.packedInteger()) {
    const value = new Cursor(buffer, cursor.skip(cursor.packedInteger()));
    if (field === Field.Compression) compression = value.packedInteger();
    if (field === Field.InflatedSize) missing = value.packedInteger();
  }
  if (!Object.values(Compression).includes(compression)) throw damagedBinlog("it uses an unknown compression");

  let pieces: Uint8Array[] = [];
  let gathered = 0;
  let needed = HEADER_SIZE;
  const gather = (piece: Uint8Array): void => {
    pieces.push(piece);
    gathered += piece.length;
    missing -= piece.length;
  };
  const inflater = compression === Compression.Zstd ? new Decompress(gather) : { push: gather };
  for (let at = cursor.at; at < end; at += SLICE_BYTES) {
    inflater.push(buffer.subarray(at, Math.min(at + SLICE_BYTES, end)));
    if (gathered < needed) continue;
    const bytes = Buffer.concat(pieces);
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
