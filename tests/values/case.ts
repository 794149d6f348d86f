import fc from "fast-check";

/** What a value is, whichever way a server or a file spells it. */
export type Form = "boolean" | "number" | "float4" | "float8" | "text" | "bytes" | "json" | "moment" | "span";

export interface Value {
  readonly sql: string;
  /** Where it cannot arrive as it is: the reason that is noted, by destination, and what stands in its place. */
  readonly noted?: Readonly<Record<string, string>>;
  readonly becomes?: string;
}

export interface Case {
  readonly type: string;
  readonly form: Form;
  readonly values: readonly Value[];
  /** Set for an array of that form. */
  readonly dimensions?: number;
  /** Whether it is also tried as a primary key. */
  readonly key?: boolean;
  /** Its type in a PostgreSQL destination, where that is not a PostgreSQL source's own. */
  readonly stored?: string;
  /** Whether it keeps its table from being copied in binary, as a type that is not built in does too. */
  readonly textOnly?: boolean;
  /** The source's expression for `v`, where a plain one does not print the value. */
  readonly select?: string;
}

export function sample<T>(arbitrary: fc.Arbitrary<T>, numRuns: number): T[] {
  return fc.sample(arbitrary, { seed: 7, numRuns });
}

export const FINITE = { noNaN: true, noDefaultInfinity: true };

export const TEXTS = [
  ...["", " ", " a  ", "a", "A", "NULL", "null", "\\N", "\\.", "\\", "\\\\x00", "'", '"', '""', "{a,b}", "$1 %s ?"],
  ...["a\tb", "\n", "\r", "a\r\n\\.\r\nb", '1,"x"\n2,"y"', "\u0001\u0008\u001a\u001f\u007f", "\ufeffa", "\u0085\u2028"],
  ...["\u00e9", "e\u0301", "한글 עברית", "\ufffd\ufffe\uffff", "😀\u{10ffff}"],
];

export const DOCUMENTS = [
  ...['"A"', '"null"', '""', "true", "0", "[]", "{}", "[null]", '{"n":12345678901234567890}', "1.10"],
  ...['{"__proto__": {"a\\"\\\\\\/\\n": "\\u00e9\\ud83d\\ude00é😀"}}', '{"b":\r\n1,\t"a": 2, "a": 3} '],
];

export const NULL_DOCUMENT = { sql: "'null'", noted: { "local-json": "JSON_NULL" } };
