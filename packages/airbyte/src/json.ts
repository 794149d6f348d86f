/** Finds the values in a line of JSON without parsing them, so that numbers keep their digits. Every line ends in `\n`. */

import { endOfScalar, hasAt, MALFORMED } from "@rowtide/core";

const QUOTE = 0x22;
const MOST_DEPTH = 500;
/** Python writes these, although JSON has no such values. */
const NON_FINITE = ["NaN", "Infinity", "-Infinity"].map((word) => Buffer.from(word));

export function skipSpace(line: Buffer, start: number): number {
  let at = start;
  while (line[at] === 0x20 || line[at] === 0x09 || line[at] === 0x0d) at++;
  return at;
}

export function holdsAt(line: Buffer, start: number, end: number, word: Buffer): boolean {
  return end - start === word.length && hasAt(line, start, word);
}

/** Is given a member's name, quotes included, and where its value starts. Returns where that ends. */
export type MemberVisitor = (nameStart: number, nameEnd: number, valueStart: number) => number;

/** Where the object or array at `start` ends. */
function endOfItems(line: Buffer, start: number, depth: number, visit?: MemberVisitor): number {
  const isObject = line[start] === 0x7b;
  const closing = line[start]! + 2;
  let at = skipSpace(line, start + 1);
  if (line[at] === closing) return at + 1;
  while (depth < MOST_DEPTH) {
    const nameStart = at;
    let nameEnd = at;
    if (isObject) {
      nameEnd = line[at] === QUOTE ? endOfScalar(line, at, line.length) : MALFORMED;
      if (nameEnd === MALFORMED) break;
      at = skipSpace(line, nameEnd);
      if (line[at] !== 0x3a) break;
      at = skipSpace(line, at + 1);
    }
    at = visit ? visit(nameStart, nameEnd, at) : endOfValue(line, at, depth + 1);
    if (at === MALFORMED) break;
    at = skipSpace(line, at);
    if (line[at] === closing) return at + 1;
    if (line[at] !== 0x2c) break;
    at = skipSpace(line, at + 1);
  }
  return MALFORMED;
}

export function endOfObject(line: Buffer, start: number, visit: MemberVisitor): number {
  return line[start] === 0x7b ? endOfItems(line, start, 0, visit) : MALFORMED;
}

export function endOfValue(line: Buffer, start: number, depth = 0): number {
  const first = line[start];
  if (first === 0x7b || first === 0x5b) return endOfItems(line, start, depth);
  const end = endOfScalar(line, start, line.length);
  if (end !== MALFORMED) return end;
  for (const word of NON_FINITE) if (hasAt(line, start, word)) return start + word.length;
  return MALFORMED;
}

/** A value within a line, off the hot path. */
export class RawJson {
  readonly line: Buffer;
  readonly start: number;
  readonly end: number;

  constructor(line: Buffer, start: number) {
    this.line = line;
    this.start = skipSpace(line, start);
    this.end = endOfValue(line, this.start);
  }

  static of(text: string): RawJson {
    return new RawJson(Buffer.from(`${text}\n`), 0);
  }

  get text(): string {
    return this.line.toString("utf8", this.start, this.end);
  }

  /** An object's members by their names, or an array's items by their indexes. */
  get members(): Map<string, RawJson> {
    const { line, start } = this;
    const members = new Map<string, RawJson>();
    if (line[start] !== 0x7b && line[start] !== 0x5b) return members;
    endOfItems(line, start, 0, (nameStart, nameEnd, valueStart) => {
      const value = new RawJson(line, valueStart);
      const name = nameEnd > nameStart ? JSON.parse(line.toString("utf8", nameStart, nameEnd)) : String(members.size);
      members.set(name, value);
      return value.end;
    });
    return members;
  }

  at(...path: readonly string[]): RawJson | undefined {
    return path.reduce<RawJson | undefined>((parent, name) => parent?.members.get(name), this);
  }
}

/** Makes valid JSON of a text that may hold Python's NaN and Infinity, which become strings. */
export function quoteNonFinite(text: string): string {
  if (!/NaN|Infinity/.test(text)) return text;
  let inString = false;
  return text.replace(/\\.|"|NaN|-?Infinity/g, (token) => {
    if (token === '"') inString = !inString;
    return inString || token === '"' ? token : `"${token}"`;
  });
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
