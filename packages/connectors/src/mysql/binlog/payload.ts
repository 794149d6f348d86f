import { isCut, LongMessage, MAX_ROW_BYTES } from "@rowtide/core";
import { damagedBinlog } from "../errors.ts";
import { BinlogEvent, Cursor, cutShort, HEADER_SIZE } from "./events.ts";
import { inflateZstd } from "./zstd.ts";

const Field = { End: 0, Compression: 2, InflatedSize: 3 };
const Compression = { Zstd: 0, None: 255 };

/** The events inside one of MySQL's compressed transactions, inflated as they are asked for. */
export function* unpackTransaction(payload: BinlogEvent): Generator<BinlogEvent> {
  const { buffer } = payload;
  if (isCut(buffer)) throw damagedBinlog(`a transaction takes more than ${MAX_ROW_BYTES / 2 ** 20} MB compressed`);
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

  const splitter = new EventSplitter(payload);
  for (const piece of isPlain ? [cursor.bytes(missing)] : inflateZstd(cursor, missing)) {
    missing -= piece.length;
    if (missing < 0) throw damagedBinlog("a compressed transaction is longer than it says");
    yield* splitter.split(Buffer.from(piece.buffer, piece.byteOffset, piece.length), missing);
  }
  if (splitter.isWithinEvent || missing > 0) throw cutShort();
}

/** Cuts pieces of any size into events. */
class EventSplitter {
  private readonly payload: BinlogEvent;
  /** The start of a header. */
  private held: Buffer = Buffer.alloc(0);
  private unfinished: LongMessage | null = null;
  private missing = 0;

  constructor(payload: BinlogEvent) {
    this.payload = payload;
  }

  get isWithinEvent(): boolean {
    return this.held.length + this.missing > 0;
  }

  *split(piece: Buffer, toCome: number): Generator<BinlogEvent> {
    const bytes = this.held.length > 0 ? Buffer.concat([this.held, piece]) : piece;
    let at = Math.min(this.missing, bytes.length);
    this.missing -= at;
    this.unfinished?.add(bytes.subarray(0, at));
    if (this.unfinished && this.missing === 0) yield this.finish();
    while (at + HEADER_SIZE <= bytes.length) {
      const size = bytes.readUInt32LE(at + 9);
      if (size < HEADER_SIZE || at + size > bytes.length + toCome) throw cutShort();
      if (at + size <= bytes.length) yield this.event(bytes, at, at + size);
      else {
        this.unfinished = new LongMessage(size);
        this.unfinished.add(bytes.subarray(at));
        this.missing = at + size - bytes.length;
      }
      at += size;
    }
    this.held = bytes.subarray(at);
  }

  private finish(): BinlogEvent {
    const { bytes } = this.unfinished!;
    this.unfinished = null;
    return this.event(bytes, 0, bytes.length);
  }

  private event(bytes: Buffer, start: number, end: number): BinlogEvent {
    return new BinlogEvent(bytes, start, end, this.payload.file, this.payload.offset);
  }
}
