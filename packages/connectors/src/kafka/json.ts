import { type ByteWriter, hasAt } from "@rowtide/core";
import { BadMessage } from "./errors.ts";

export const Char = {
  Quote: 0x22,
  Comma: 0x2c,
  Minus: 0x2d,
  Point: 0x2e,
  Zero: 0x30,
  Colon: 0x3a,
  OpenArray: 0x5b,
  Backslash: 0x5c,
  CloseArray: 0x5d,
  OpenObject: 0x7b,
  CloseObject: 0x7d,
} as const;
const MISSING = -1;
/** More than any database has columns. */
const MOST_NAMES = 8192;
/** The bytes that numbers, true, false and null are made of. */
const IN_WORD = Uint8Array.from({ length: 256 }, (_, code) => Number(/[\w.+-]/.test(String.fromCharCode(code))));
const UNESCAPED = new Map(
  [...'"\\/bfnrt'].map((letter, index) => [letter.charCodeAt(0), '"\\/\b\f\n\r\t'.charCodeAt(index)]),
);

export function notJson(): BadMessage {
  return new BadMessage("it is not a JSON object");
}

export function isNull(bytes: Buffer, start: number, end: number): boolean {
  return end - start === 4 && bytes[start] === 0x6e && bytes.readUInt32BE(start) === 0x6e756c6c;
}

export function skipSpace(bytes: Buffer, start: number, end: number): number {
  let at = start;
  while (at < end && bytes[at]! <= 0x20) at++;
  return at;
}

function endOfString(bytes: Buffer, start: number, end: number): number {
  for (let at = start + 1; at < end; at++) {
    const byte = bytes[at];
    if (byte === 0x22) return at + 1;
    if (byte === 0x5c) at++;
  }
  throw notJson();
}

/** Finds where a value ends. Whoever takes the value checks its form. */
function endOfValue(bytes: Buffer, start: number, end: number): number {
  const first = bytes[start]!;
  if (first === 0x22) return endOfString(bytes, start, end);
  let at = start;
  // Brackets differ from braces in this bit alone.
  if ((first | 0x20) !== 0x7b) while (at < end && IN_WORD[bytes[at]!]) at++;
  else {
    for (let depth = 0; at === start || depth > 0; ) {
      if (at >= end) throw notJson();
      const byte = bytes[at]!;
      depth += (byte | 0x20) === 0x7b ? 1 : (byte | 0x20) === 0x7d ? -1 : 0;
      at = byte === 0x22 ? endOfString(bytes, at, end) : at + 1;
    }
  }
  if (at === start) throw notJson();
  return at;
}

export function forEachItem(
  bytes: Buffer,
  start: number,
  end: number,
  take: (start: number, end: number) => void,
): void {
  for (let at = skipSpace(bytes, start + 1, end); at < end - 1; ) {
    const itemEnd = endOfValue(bytes, at, end);
    take(at, itemEnd);
    at = skipSpace(bytes, itemEnd, end);
    if (at < end - 1 && bytes[at] !== Char.Comma) throw notJson();
    at = skipSpace(bytes, at + 1, end);
  }
}

/** Writes the text of a JSON string. Returns false if half a surrogate pair had to be replaced. */
export function writeUnquoted(out: ByteWriter, bytes: Buffer, start: number, end: number): boolean {
  const target = out.reserve(end - start);
  let length = out.length;
  let isExact = true;
  for (let at = start + 1; at < end - 1; at++) {
    const byte = bytes[at]!;
    if (byte !== 0x5c) target[length++] = byte;
    else if (UNESCAPED.has(bytes[++at]!)) target[length++] = UNESCAPED.get(bytes[at]!)!;
    else {
      const [escapes] = /^(\\ud[89ab]..\\ud[c-f]..|\\u....)/i.exec(bytes.toString("latin1", at - 1, at + 11)) ?? [""];
      if (!/^(\\u[\da-fA-F]{4})+$/.test(escapes)) throw notJson();
      const character: string = JSON.parse(`"${escapes}"`);
      isExact &&= !/\p{Surrogate}/u.test(character);
      length += target.write(character, length);
      at += escapes.length - 2;
    }
  }
  out.length = length;
  return isExact;
}

/** Gives each member's name a number, its slot. Objects that share it have the same slots. */
export class Names {
  readonly texts: string[] = [];
  /** With their quotes. */
  readonly spellings: Buffer[] = [];
  private readonly slots = new Map<string, number>();

  slotOf(name: string): number {
    if (!this.slots.has(name)) {
      if (this.texts.length === MOST_NAMES) throw new BadMessage(`the topic has over ${MOST_NAMES} fields`);
      this.slots.set(name, this.texts.push(name) - 1);
      this.spellings.push(Buffer.from(JSON.stringify(name)));
    }
    return this.slots.get(name)!;
  }
}

/** Finds where the members of one object after another lie, and makes nothing of them. */
export class JsonObject {
  readonly names: Names;
  /** The slots of the object's members, in their order. Only the first `size` count. */
  readonly members: number[] = [];
  size = 0;
  bytes: Buffer = Buffer.alloc(0);
  private readonly children: (JsonObject | undefined)[] = [];
  private readonly starts: number[] = [];
  private readonly ends: number[] = [];

  constructor(names = new Names()) {
    this.names = names;
  }

  /** Has a member read as well, if it is an object. */
  child(name: string, names?: Names): JsonObject {
    const child = new JsonObject(names);
    this.children[this.names.slotOf(name)] = child;
    return child;
  }

  /** Negative for a member that is missing. */
  start(slot: number): number {
    return slot < this.starts.length ? this.starts[slot]! : MISSING;
  }

  end(slot: number): number {
    return this.ends[slot]!;
  }

  has(slot: number): boolean {
    return this.start(slot) >= 0;
  }

  /** Whether it has the member, and that is not null. */
  holds(slot: number): boolean {
    return this.has(slot) && !isNull(this.bytes, this.starts[slot]!, this.ends[slot]!);
  }

  /** A member's JSON, off the hot path. */
  text(name: string): string | undefined {
    const slot = this.names.slotOf(name);
    return this.has(slot) ? this.bytes.toString("utf8", this.start(slot), this.end(slot)) : undefined;
  }

  clear(): void {
    for (let index = 0; index < this.size; index++) {
      const slot = this.members[index]!;
      this.starts[slot] = MISSING;
      if (slot < this.children.length) this.children[slot]?.clear();
    }
    this.size = 0;
  }

  /** Reads the object that starts here, and returns where it ends. */
  read(bytes: Buffer, start: number, end: number): number {
    const { members, starts, ends, children } = this;
    this.clear();
    this.bytes = bytes;
    if (bytes[start] !== 0x7b) throw notJson();
    let at = skipSpace(bytes, start + 1, end);
    while (at < end && (this.size > 0 || bytes[at] !== 0x7d)) {
      // Mostly they come as they did the last time.
      const expected = this.size < members.length ? this.names.spellings[members[this.size]!] : undefined;
      at = expected && hasAt(bytes, at, expected) ? at + expected.length : this.readName(at, end);
      const slot = members[this.size++]!;
      at = skipSpace(bytes, at, end);
      if (bytes[at] !== 0x3a) throw notJson();
      at = skipSpace(bytes, at + 1, end);
      starts[slot] = at;
      const child = bytes[at] === 0x7b && slot < children.length ? children[slot] : undefined;
      at = child ? child.read(bytes, at, end) : endOfValue(bytes, at, end);
      ends[slot] = at;
      at = skipSpace(bytes, at, end);
      if (bytes[at] !== 0x2c) break;
      at = skipSpace(bytes, at + 1, end);
    }
    if (at >= end || bytes[at] !== 0x7d) throw notJson();
    return at + 1;
  }

  private readName(start: number, end: number): number {
    if (this.bytes[start] !== Char.Quote) throw notJson();
    const nameEnd = endOfString(this.bytes, start, end);
    const slot = this.names.slotOf(parsed(this.bytes.toString("utf8", start, nameEnd)));
    this.members[this.size] = slot;
    while (this.starts.length <= slot) {
      this.starts.push(MISSING);
      this.ends.push(MISSING);
    }
    return nameEnd;
  }
}

/** For names and schemas, never for values. */
export function parsed<Result>(json: string): Result {
  try {
    return JSON.parse(json);
  } catch {
    throw notJson();
  }
}
