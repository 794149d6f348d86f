import type { ByteWriter } from "@rowtide/core";
import type { Connection } from "@rowtide/mysql";

/** Writes text of one character set as UTF-8. It returns false if that is also the text of other, more usual bytes. */
export interface Transcoder {
  (source: Buffer, start: number, end: number, target: ByteWriter): boolean;
  /** True when text of bytes below 128 alone is UTF-8 already. */
  readonly keepsAscii?: boolean;
}

const QUESTION_MARK = 0x3f;
/** gb18030's four-byte sequences count upwards. The first ones stand for the rest of the characters below U+10000. */
const GB18030 = { first: 0x81308130, belowU10000: 39_420, placeOfU10000: 189_000 };

function isUtf8Charset(charset: string): boolean {
  return charset.startsWith("utf8");
}

/** Like the server, it gives a lone surrogate three bytes. */
function writeCodePoint(point: number, target: ByteWriter): void {
  if (point < 0x80) {
    target.byte(point);
    return;
  }
  const trailing = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  target.byte(((0xff80 >> trailing) & 0xff) | (point >> (6 * trailing)));
  for (let shift = 6 * (trailing - 1); shift >= 0; shift -= 6) target.byte(0x80 | ((point >> shift) & 0x3f));
}

function fixedWidth(width: number): Transcoder {
  return (source, start, end, target) => {
    for (let at = start; at < end; at += width) writeCodePoint(source.readUIntBE(at, width), target);
    return true;
  };
}

function utf16(toLittleEndian: (bytes: Buffer) => Buffer): Transcoder {
  return (source, start, end, target) => {
    target.text(toLittleEndian(source.subarray(start, end)).toString("utf16le"));
    return true;
  };
}

const UNICODE: Readonly<Record<string, Transcoder>> = {
  ucs2: fixedWidth(2),
  utf32: fixedWidth(4),
  utf16le: utf16((bytes) => bytes),
  utf16: utf16((bytes) => Buffer.from(bytes).swap16()),
};

/** Each sequence of bytes stands here as its value as a number. */
interface Mapping {
  /** The code point of each sequence that is one character. */
  readonly points: ReadonlyMap<number, number>;
  /** Those that the server would write otherwise: it has no character for them, or has two sequences for theirs. */
  readonly inexact: ReadonlySet<number>;
}

function mapped({ points, inexact }: Mapping, longest: number): Transcoder {
  const single = Int32Array.from({ length: 256 }, (_, byte) => points.get(byte) ?? -1);
  const startsLonger = new Uint8Array(256);
  for (const sequence of points.keys()) if (sequence > 0xff) startsLonger[sequence >> (sequence > 0xffff ? 16 : 8)] = 1;
  const isExactAlone = Uint8Array.from(single, (point, byte) => Number(point >= 0 && !inexact.has(byte)));
  const transcode: Transcoder = (source, start, end, target) => {
    let areAllExact = true;
    for (let at = start; at < end; ) {
      let sequence = source[at++]!;
      let point = single[sequence]!;
      let isExact = isExactAlone[sequence] === 1;
      // The server also maps a whole character with half of another behind it.
      if (startsLonger[sequence] && (point < 0 || point === QUESTION_MARK)) {
        for (let next = at; next < end && next - at + 1 < longest; ) {
          sequence = (sequence << 8) | source[next++]!;
          const longer = points.get(sequence);
          if (longer === undefined) continue;
          point = longer;
          isExact = !inexact.has(sequence);
          at = next;
          break;
        }
      }
      writeCodePoint(point < 0 ? QUESTION_MARK : point, target);
      areAllExact &&= isExact;
    }
    return areAllExact;
  };
  return Object.assign(transcode, { keepsAscii: single.subarray(0, 128).every((point, byte) => point === byte) });
}

function isDigit(byte: number | undefined): boolean {
  return byte !== undefined && byte >= 0x30 && byte <= 0x39;
}

/** Adds the four-byte sequences, whose second byte is a digit, to those of one and two bytes. */
function gb18030({ points, inexact }: Mapping): Transcoder {
  const transcode: Transcoder = (source, start, end, target) => {
    let areAllExact = true;
    for (let at = start; at < end; ) {
      const size = Math.min(source[at]! < 0x80 ? 1 : isDigit(source[at + 1]) ? 4 : 2, end - at);
      const sequence = source.readUIntBE(at, size);
      const point = points.get(sequence) ?? (size === 4 ? beyondUffff(source, at) : QUESTION_MARK);
      writeCodePoint(point, target);
      areAllExact &&= point === QUESTION_MARK ? sequence === point : !inexact.has(sequence);
      at += size;
    }
    return areAllExact;
  };
  return Object.assign(transcode, { keepsAscii: true });
}

function beyondUffff(source: Buffer, at: number): number {
  const pair = (at: number): number => (source[at]! - 0x81) * 10 + source[at + 1]! - 0x30;
  const point = 0x10000 + pair(at) * 1260 + pair(at + 2) - GB18030.placeOfU10000;
  return point >= 0x10000 && point <= 0x10ffff ? point : QUESTION_MARK;
}

/** The server's own mappings, which differ from the standards of the same names: its latin1 is cp1252, for one. */
export class Charsets {
  private readonly connection: Connection;
  private readonly transcoders = new Map<string, Transcoder>(Object.entries(UNICODE));
  private readonly byCollation = new Map<number, string>();

  constructor(connection: Connection) {
    this.connection = connection;
  }

  /** Null when the bytes are UTF-8 already, or no text. */
  async transcoder(charset: string): Promise<Transcoder | null> {
    if (isUtf8Charset(charset) || charset === "binary") return null;
    if (!this.transcoders.has(charset)) this.transcoders.set(charset, await this.askServer(charset));
    return this.transcoders.get(charset)!;
  }

  async ofCollation(id: number): Promise<string> {
    if (!this.byCollation.has(id)) {
      const sql = "SELECT CHARACTER_SET_NAME FROM information_schema.COLLATIONS WHERE ID = ?";
      const [row] = await this.connection.query(sql, [id]);
      this.byCollation.set(id, row?.CHARACTER_SET_NAME ?? "utf8mb4");
    }
    return this.byCollation.get(id)!;
  }

  private async askServer(charset: string): Promise<Transcoder> {
    const { connection } = this;
    const sql = "SELECT MAXLEN FROM information_schema.CHARACTER_SETS WHERE CHARACTER_SET_NAME = ?";
    const longest = Number((await connection.query(sql, [charset]))[0]!.MAXLEN);
    const pairs = "FROM bytes AS lead_byte, bytes AS last_byte WHERE lead_byte.n >= 128";
    const sequences = [
      "SELECT n FROM bytes",
      `SELECT lead_byte.n * 256 + last_byte.n ${pairs}`,
      charset === "gb18030"
        ? `SELECT ${GB18030.first} + (n DIV 12600 << 24) + (n DIV 1260 % 10 << 16) + (n DIV 10 % 126 << 8) + n % 10
           FROM (SELECT a.n * 256 + b.n AS n FROM bytes AS a, bytes AS b) AS places WHERE n < ${GB18030.belowU10000}`
        : // Only the EUC-JP family has three bytes, and those start with 0x8f.
          `SELECT ${0x8f0000} + lead_byte.n * 256 + last_byte.n ${pairs} AND last_byte.n >= 128`,
    ];
    const rows = await connection.query(
      `WITH RECURSIVE bytes (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM bytes WHERE n < 255),
         sequences (n) AS (${sequences.slice(0, longest).join(" UNION ALL ")})
       SELECT n, HEX(CONVERT(CONVERT(CHAR(n) USING ??) USING utf32)) AS point,
         HEX(CONVERT(CONVERT(CONVERT(CHAR(n) USING ??) USING utf32) USING ??)) AS back FROM sequences`,
      [charset, charset, charset],
    );
    const characters = rows.filter((row) => row.point?.length === 8);
    const points = new Map(characters.map((row) => [Number(row.n), Number.parseInt(row.point!, 16)]));
    // ASCII stands for itself even where, as with sjis's backslash, the server would choose another sequence.
    const usual = (point: number, back: string): number =>
      point < 128 && points.get(point) === point ? point : Number.parseInt(back, 16);
    const unusual = characters.filter(({ n, back }) => Number(n) !== usual(points.get(Number(n))!, back!));
    const mapping = { points, inexact: new Set(unusual.map(({ n }) => Number(n))) };
    return charset === "gb18030" ? gb18030(mapping) : mapped(mapping, longest);
  }
}
