import { createHash } from "node:crypto";
import { hasAt } from "@rowtide/core";
import { Char } from "./json.ts";

const LARGEST_ARRAY_SCALE = 38;
const LONGEST_FORM = 16_384;

/** Knows what Debezium sends in place of a large value that an update left as it was, in each type's own form. */
export class Placeholder {
  /** The JSON strings, by their length. */
  private readonly strings: readonly Buffer[][];
  /** The arrays and maps, with no spaces and no zero fractions. */
  private readonly structures: ReadonlySet<string>;
  private readonly shortest: number;

  constructor(setting: string) {
    const bytes = /^hex:/i.test(setting) ? Buffer.from(setting.slice(4), "hex") : Buffer.from(setting);
    const text = bytes.toString();
    const base64 = bytes.toString("base64");
    // As text, under each binary.handling.mode, and as an hstore in JSON.
    const urlSafe = base64.replaceAll("+", "-").replaceAll("/", "_");
    const texts = [text, base64, urlSafe, bytes.toString("hex"), JSON.stringify({ [text]: text })];
    const spellings = [...new Set(texts)].map((form) => Buffer.from(JSON.stringify(form)));
    const longest = Math.max(...spellings.map(({ length }) => length));
    this.strings = Array.from({ length: longest + 1 }, (_, length) =>
      spellings.filter((form) => form.length === length),
    );

    // An array of numbers has one for each byte.
    const numbers = [...new Int8Array(bytes)];
    const decimals = Array.from({ length: LARGEST_ARRAY_SCALE + 1 }, (_, scale) =>
      numbers.map((number) => unscaled(BigInt(number) * 10n ** BigInt(scale))),
    );
    const variable = decimals[0]!.map((value) => ({ scale: 0, value }));
    const singles = [...texts, uuidOf(bytes)].map((form) => [form]);
    const forms = [...singles, numbers, ...decimals, variable, { [text]: text }].map((form) =>
      tidy(JSON.stringify(form)),
    );
    this.structures = new Set(forms);
    this.shortest = Math.min(...forms.map(({ length }) => length));
  }

  is(bytes: Buffer, start: number, end: number): boolean {
    const first = bytes[start];
    const length = end - start;
    if (first === Char.Quote) {
      if (length >= this.strings.length) return false;
      for (const form of this.strings[length]!) if (hasAt(bytes, start, form)) return true;
      return false;
    }
    if ((first !== Char.OpenArray && first !== Char.OpenObject) || length < this.shortest || length > LONGEST_FORM)
      return false;
    return this.structures.has(tidy(bytes.toString("utf8", start, end)));
  }
}

function tidy(json: string): string {
  return json.replace(/\s|\.0+(?=[,\]])/g, "");
}

function unscaled(value: bigint): string {
  let length = 1;
  while (BigInt.asIntN(length * 8, value) !== value) length++;
  const hex = BigInt.asUintN(length * 8, value).toString(16);
  return Buffer.from(hex.padStart(length * 2, "0"), "hex").toString("base64");
}

/** The name-based UUID, version 3, that Java makes of bytes. */
function uuidOf(bytes: Buffer): string {
  const hash = createHash("md5").update(bytes).digest();
  hash[6] = (hash[6]! & 0x0f) | 0x30;
  hash[8] = (hash[8]! & 0x3f) | 0x80;
  return hash.toString("hex").replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
