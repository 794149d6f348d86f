import type { Json } from "./api.ts";

const BACKSLASH = 0x5c;
/** A double keeps every decimal of up to 15 digits. */
const MAYBE_INEXACT = /[\d.]{16}|\d[eE]/;
/** Every such number, and whatever looks like one within a string. One search spares most texts being taken apart. */
const LONG_NUMBERS = /(?:^|[\s:,[])-?(?=[\d.]{16}|[\d.]+[eE])[\d.eE+-]+/g;

/** Like `JSON.parse`, but a number that it would change is the string of its digits. */
export function parseExactly(text: string): Json {
  if ((text.match(LONG_NUMBERS) ?? []).every((found) => isExact(found.replace(/^[\s:,[]/, ""))))
    return JSON.parse(text);
  const token = /"|-?\d[\d.eE+-]*/g;
  let [safe, copied] = ["", 0];
  for (let match = token.exec(text); match; match = token.exec(text)) {
    const [literal] = match;
    if (literal === '"') token.lastIndex = endOfString(text, match.index);
    else if (MAYBE_INEXACT.test(literal) && !isExact(literal)) {
      safe += `${text.slice(copied, match.index)}"${literal}"`;
      copied = token.lastIndex;
    }
  }
  return JSON.parse(safe + text.slice(copied));
}

/** By hand, since a regular expression for strings runs out of stack on megabytes of escapes. */
function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(end - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return end + 1;
  }
  return text.length;
}

function isExact(literal: string): boolean {
  const number = Number(literal);
  if (/^-?\d+$/.test(literal)) return Number.isSafeInteger(number);
  return Number.isFinite(number) && significantDigits(literal) === significantDigits(number.toExponential());
}

function significantDigits(literal: string): string {
  const digits = literal.replace(/[eE].*|[-.]/g, "");
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return digits.slice(0, end).replace(/^0+/, "");
}
