import { readFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "./rowtide.ts";

export interface FencedBlock {
  /** From `example=<name>` after the language. */
  readonly name: string | undefined;
  /** From `not-run="<reason>"` in the same place. */
  readonly reasonNotRun: string | undefined;
  readonly text: string;
}

export const FENCED_BLOCK = /^ *```([^\n]*)\n(.*?)^ *```$/gms;

/** `page` is a path in the checkout, such as docs/cli.md. */
export function fencedBlocks(page: string): FencedBlock[] {
  return [...readFileSync(join(CHECKOUT, page), "utf8").matchAll(FENCED_BLOCK)].map(([, marks = "", text = ""]) => ({
    name: / example=(\S+)/.exec(marks)?.[1],
    reasonNotRun: / not-run="(.+)"/.exec(marks)?.[1],
    text,
  }));
}

/**
 * A block of the manual, with a test's own addresses, credentials and ids in place of the page's. Give the first two
 * arguments as literals: that is how tests/manual/pages.test.ts sees that every example has a test.
 */
export function example(page: string, name: string, replacements: Readonly<Record<string, string>> = {}): string {
  const block = fencedBlocks(page).find((block) => block.name === name);
  if (!block) throw new Error(`${page} has no example called ${name}.`);
  return Object.entries(replacements).reduce((text, [written, own]) => {
    if (!text.includes(written)) throw new Error(`The example ${name} of ${page} no longer has ${written}.`);
    return text.replaceAll(written, () => own);
  }, block.text);
}
