import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import type { FieldError } from "@rowtide/control/api-schemas";
import { errorCode } from "@rowtide/core";
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  type Scalar,
  visit,
  type YAMLError,
} from "yaml";
import { Misuse } from "../terminal/exit-codes.ts";
import { repeatable } from "./addresses.ts";

const MOST_BYTES = 8 * 1024 * 1024;
const MISTAKES_SHOWN = 20;
const MOST_ALIASES = 10_000;
const QUOTE_IT = "Put the value in single quotes";

/** The parser's own words for these would quote the file, or not say what to do. */
const EXPLANATIONS: Partial<Record<YAMLError["code"], string>> = {
  TAG_RESOLVE_FAILED: `Tags are not supported. ${QUOTE_IT} if it starts with !.`,
  BAD_DQ_ESCAPE: `Within double quotes a backslash starts an escape. ${QUOTE_IT}.`,
  TAB_AS_INDENT: "YAML is indented with spaces, and this line has a tab.",
  DUPLICATE_KEY: "This name is given twice.",
  MULTIPLE_DOCS: "A second document starts here. Take the --- out.",
  BLOCK_AS_IMPLICIT_KEY: `Check the indentation of this line and the next. ${QUOTE_IT} if it holds a colon.`,
  UNEXPECTED_TOKEN: `This is not valid YAML. ${QUOTE_IT} if it starts with a sign.`,
};

function explain({ code, message, pos: [offset] }: YAMLError, text: string): string {
  const [line] = text.slice(text.lastIndexOf("\n", offset - 1) + 1).split("\n", 1);
  if (line!.includes("\u00a0")) return "This line has a no-break space, as pasting can leave. Type a plain one.";
  if (text.startsWith(`\${`, offset - 1)) return `${QUOTE_IT}, as YAML asks of a variable within { } or [ ].`;
  return EXPLANATIONS[code] ?? `This is not valid YAML: ${message}.`;
}

export interface Mistake {
  readonly line: number;
  /** The field, as in `connections.shop.streams.0`. */
  readonly path?: string;
  readonly message: string;
}

/** With `position`, it lies at that index of the field's text. */
export type PlacedError = FieldError & { readonly position?: number };

export class InvalidFile extends Misuse {
  constructor(file: string, mistakes: readonly Mistake[], hint = "Correct the file. Nothing was changed.") {
    const shown = mistakes.toSorted((a, b) => a.line - b.line).slice(0, MISTAKES_SHOWN);
    const lines = shown.map(({ line, path, message }) => `${file}:${line}: ${path ? `${path}: ` : ""}${message}`);
    const subject = mistakes.length === 1 ? `a mistake on line ${shown[0]!.line}` : `${mistakes.length} mistakes`;
    super("INVALID_FILE", [`${file} has ${subject}.`, ...lines].join("\n"), hint);
    Object.assign(this, { details: { file, mistakes: shown } });
  }
}

/** A YAML file, whose scalars are all text or null, and which knows the line of each. No message quotes a line. */
export class YamlFile {
  readonly path: string;
  readonly value: unknown;
  private readonly document: Document;
  private readonly text: string;
  private readonly lines = new LineCounter();

  static async read(path: string): Promise<YamlFile> {
    const chunks: Buffer[] = await createReadStream(path, { end: MOST_BYTES })
      .toArray()
      .catch((error: unknown) => {
        const fault = errorCode(error) === "ENOENT" ? "does not exist" : `cannot be read (${errorCode(error)})`;
        throw new Misuse(
          "FILE_NOT_FOUND",
          `The file ${repeatable(path)} ${fault}.`,
          "Give the path of a rowtide.yaml. `rowtide run` also takes both ends, as in `rowtide run postgres://… shop.duckdb`.",
        );
      });
    const bytes = Buffer.concat(chunks);
    if (bytes.length > MOST_BYTES) throw new Misuse("INVALID_FILE", `${path} is over 8 MiB.`, "Split it into several.");
    return new YamlFile(path, bytes);
  }

  constructor(path: string, bytes: Buffer) {
    this.path = path;
    // As YAML has it, the first bytes tell UTF-16, which is what Windows PowerShell's > writes.
    const encoding =
      bytes[0] === 0xff || bytes[1] === 0 ? "utf-16le" : bytes[0] === 0xfe || bytes[0] === 0 ? "utf-16be" : "utf-8";
    const text = new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, "\n");
    this.text = text;
    const options = { schema: "failsafe", merge: true, prettyErrors: false, lineCounter: this.lines };
    this.document = parseDocument(text.replace(/\n---\s*$/, "\n"), { ...options, customTags: ["null"] });
    const refuse = (offset: number, message: string): never => {
      throw new InvalidFile(path, [{ line: this.lines.linePos(offset).line, message }]);
    };
    // What follows a first error of syntax is mostly its echo.
    const [error] = [...this.document.errors, ...this.document.warnings];
    if (error) refuse(error.pos[0], explain(error, text));
    const isGarbled = encoding === "utf-8" && !isUtf8(bytes);
    visit(this.document, {
      Scalar(_key, { value, range }) {
        if (isGarbled && String(value).includes("\ufffd"))
          refuse(range![0], "This is not UTF-8. Save the file as UTF-8.");
      },
      Alias: (_key, alias, ancestors) => {
        const target = alias.resolve(this.document);
        if (!target || ancestors.includes(target))
          refuse(alias.range![0], `This refers to no earlier anchor. ${QUOTE_IT} if it starts with *.`);
      },
    });
    try {
      this.value = this.document.toJS({ maxAliasCount: MOST_ALIASES });
    } catch (error) {
      refuse(0, `${(error as Error).message}.`);
    }
  }

  invalid(errors: readonly PlacedError[], hint?: string): InvalidFile {
    const mistakes = errors.map(({ path, message, position }) => ({
      line: this.lineOf(path, position),
      path: path.join(".") || undefined,
      message,
    }));
    return new InvalidFile(this.path, mistakes, hint);
  }

  placeOf(path: readonly string[]): string {
    return `${this.path}:${this.lineOf(path)}: ${path.join(".")}`;
  }

  /** The line of a field or, where the file does not have it, of the nearest that would hold it. */
  private lineOf(path: readonly string[], position?: number): number {
    let [node, offset]: [unknown, number] = [this.document.contents, 0];
    for (const step of path) {
      if (isAlias(node)) node = node.resolve(this.document);
      const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === step) : undefined;
      const start = pair?.key ?? (isSeq(node) ? node.items[Number(step)] : undefined);
      if (!isNode(start)) break;
      [node, offset] = [pair ? pair.value : start, start.range![0]];
    }
    if (position && isScalar(node)) offset = this.offsetWithin(node, position);
    return Math.max(this.lines.linePos(offset).line, 1);
  }

  /** Indenting and folding change only white space, so the other characters are counted. */
  private offsetWithin({ type, value, range }: Scalar, position: number): number {
    const [start, end] = range!;
    const body = type?.startsWith("BLOCK") ? this.text.indexOf("\n", start) : start + Number(type !== "PLAIN");
    let left = String(value).slice(0, position).replace(/\s/g, "").length;
    let last = start;
    for (const { index } of this.text.slice(body, end).matchAll(type === "QUOTE_SINGLE" ? /''|\S/g : /\S/g)) {
      last = body + index;
      if (left-- === 0) break;
    }
    return last;
  }
}
