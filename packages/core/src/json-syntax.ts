/** What a scan gives in place of an end. */
export const MALFORMED = -1;

const [QUOTE, BACKSLASH, COMMA, COLON, MINUS, PLUS, POINT, ZERO] = [0x22, 0x5c, 0x2c, 0x3a, 0x2d, 0x2b, 0x2e, 0x30];
const [OPEN_OBJECT, OPEN_ARRAY] = [0x7b, 0x5b];
/** Each closing bracket comes this much after its opening one. */
const TO_CLOSING = 2;
const ESCAPED = new Set(Buffer.from('"\\/bfnrt'));
const LITERALS = ["true", "false", "null"].map((word) => Buffer.from(word));

export function isDigit(byte: number | undefined): boolean {
  return byte !== undefined && byte >= 0x30 && byte <= 0x39;
}

/** Whether `bytes` has `expected` at this place. For a short text, a call into Node costs more. */
export function hasAt(bytes: Buffer, start: number, expected: Buffer): boolean {
  for (let index = 0; index < expected.length; index++) if (bytes[start + index] !== expected[index]) return false;
  return true;
}

/** Whether the bytes are one JSON text. Parsing a large one would take many times its size in memory. */
export function isJson(bytes: Buffer, start: number, end: number): boolean {
  const closers: number[] = [];
  let at = start;
  const peek = (): number => (at !== MALFORMED && at < end ? bytes[at]! : -1);
  const skipSpace = (): number => {
    for (let byte = peek(); byte === 0x20 || byte === 0x0a || byte === 0x0d || byte === 0x09; byte = peek()) at++;
    return peek();
  };
  for (;;) {
    if (closers.at(-1) === OPEN_OBJECT + TO_CLOSING) {
      at = skipSpace() === QUOTE ? endOfString(bytes, at, end) : MALFORMED;
      if (skipSpace() !== COLON) return false;
      at++;
    }
    const first = skipSpace();
    if (first === OPEN_OBJECT || first === OPEN_ARRAY) {
      closers.push(first + TO_CLOSING);
      at++;
      if (skipSpace() !== first + TO_CLOSING) continue;
    } else at = endOfScalar(bytes, at, end);
    for (; skipSpace() === closers.at(-1); at++) closers.pop();
    if (closers.length === 0) return at === end;
    if (peek() !== COMMA) return false;
    at++;
  }
}

/** Where the string, number, `true`, `false` or `null` at `start` ends. */
export function endOfScalar(bytes: Buffer, start: number, end: number): number {
  if (start >= end) return MALFORMED;
  if (bytes[start] === QUOTE) return endOfString(bytes, start, end);
  if (bytes[start]! < 0x61) return endOfNumber(bytes, start, end);
  for (const word of LITERALS) if (start + word.length <= end && hasAt(bytes, start, word)) return start + word.length;
  return MALFORMED;
}

function endOfString(bytes: Buffer, start: number, end: number): number {
  for (let at = start + 1; at < end; at++) {
    const byte = bytes[at]!;
    if (byte === QUOTE) return at + 1;
    if (byte < 0x20) break;
    if (byte !== BACKSLASH || ESCAPED.has(bytes[++at]!)) continue;
    if (!/^u[\da-fA-F]{4}$/.test(bytes.toString("latin1", at, at + 5))) break;
  }
  return MALFORMED;
}

function endOfNumber(bytes: Buffer, start: number, end: number): number {
  let at = bytes[start] === MINUS ? start + 1 : start;
  at = at < end && bytes[at] === ZERO ? at + 1 : endOfDigits(bytes, at, end);
  if (at !== MALFORMED && at < end && bytes[at] === POINT) at = endOfDigits(bytes, at + 1, end);
  if (at === MALFORMED || at >= end || (bytes[at]! | 0x20) !== 0x65) return at;
  return endOfDigits(bytes, bytes[at + 1] === MINUS || bytes[at + 1] === PLUS ? at + 2 : at + 1, end);
}

function endOfDigits(bytes: Buffer, start: number, end: number): number {
  let at = start;
  while (at < end && isDigit(bytes[at])) at++;
  return at > start ? at : MALFORMED;
}
