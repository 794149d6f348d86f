const [QUOTE, BACKSLASH, COMMA, COLON, MINUS, PLUS, POINT, ZERO] = Buffer.from('"\\,:-+.0');
const [OPEN_OBJECT, OPEN_ARRAY] = Buffer.from("{[");
/** Each closing bracket comes this much after its opening one. */
const TO_CLOSING = 2;
const ESCAPED = new Set(Buffer.from('"\\/bfnrt'));
const LITERALS = ["true", "false", "null"].map((word) => Buffer.from(word));
const FAILED = Number.POSITIVE_INFINITY;

/** Whether the bytes are one JSON text. Parsing a large one would take many times its size in memory. */
export function isJson(bytes: Buffer, start: number, end: number): boolean {
  const closers: number[] = [];
  let at = start;
  const peek = (): number => (at < end ? bytes[at]! : -1);
  const skipSpace = (): number => {
    for (let byte = peek(); byte === 0x20 || byte === 0x0a || byte === 0x0d || byte === 0x09; byte = peek()) at++;
    return peek();
  };
  for (;;) {
    if (closers.at(-1) === OPEN_OBJECT! + TO_CLOSING) {
      at = skipSpace() === QUOTE ? endOfString(bytes, at, end) : FAILED;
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

function endOfScalar(bytes: Buffer, start: number, end: number): number {
  if (start >= end) return FAILED;
  if (bytes[start] === QUOTE) return endOfString(bytes, start, end);
  if (bytes[start]! < 0x61) return endOfNumber(bytes, start, end);
  const word = LITERALS.find((literal) => literal.every((byte, index) => bytes[start + index] === byte));
  return word ? start + word.length : FAILED;
}

function endOfString(bytes: Buffer, start: number, end: number): number {
  for (let at = start + 1; at < end; at++) {
    const byte = bytes[at]!;
    if (byte === QUOTE) return at + 1;
    if (byte < 0x20) break;
    if (byte !== BACKSLASH || ESCAPED.has(bytes[++at]!)) continue;
    if (!/^u[\da-fA-F]{4}$/.test(bytes.toString("latin1", at, at + 5))) break;
  }
  return FAILED;
}

function endOfNumber(bytes: Buffer, start: number, end: number): number {
  let at = bytes[start] === MINUS ? start + 1 : start;
  at = bytes[at] === ZERO ? at + 1 : endOfDigits(bytes, at, end);
  if (at < end && bytes[at] === POINT) at = endOfDigits(bytes, at + 1, end);
  if (at >= end || (bytes[at]! | 0x20) !== 0x65) return at;
  return endOfDigits(bytes, bytes[at + 1] === MINUS || bytes[at + 1] === PLUS ? at + 2 : at + 1, end);
}

function endOfDigits(bytes: Buffer, start: number, end: number): number {
  let at = start;
  while (at < end && bytes[at]! >= 0x30 && bytes[at]! <= 0x39) at++;
  return at > start ? at : FAILED;
}
