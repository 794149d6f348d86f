import { createHmac, createSecretKey } from "node:crypto";
import { type Batch, DEFAULT_MASK, RowtideError, shortHash } from "@rowtide/core";
import type { Disguise } from "./rules.ts";

/** Gives the text that stands for a value. */
export type Disguiser = (value: Buffer) => string;

export function disguiserOf(disguises: readonly Disguise[], defaultKey: string | undefined): Disguiser {
  return disguises
    .map((disguise) => single(disguise, defaultKey))
    .reduce((first, next) => (value) => next(Buffer.from(first(value))));
}

function single({ type, mapperConfiguration: settings }: Disguise, defaultKey: string | undefined): Disguiser {
  if (type === "masking") {
    const { mask = DEFAULT_MASK, keepLast = 0 } = settings;
    return (value) => mask + lastCharacters(value, keepLast);
  }
  const secret = settings.key || defaultKey;
  if (!secret) {
    throw new RowtideError("HASH_KEY_REQUIRED", `There is no key to hash ${settings.targetField} with.`, {
      hint: "Give the mapper a long random key. Without one, anyone could find a value by hashing guesses.",
    });
  }
  const key = createSecretKey(Buffer.from(secret));
  const algorithm = (settings.method ?? "SHA-256").replace("-", "");
  return (value) => createHmac(algorithm, key).update(value).digest("hex");
}

/** None of a value so short that they would be all of it. */
function lastCharacters(value: Buffer, count: number): string {
  let start = value.length;
  for (let found = 0; found < count && start > 0; ) if ((value[--start]! & 0xc0) !== 0x80) found++;
  return start > 0 ? value.toString("utf8", start) : "";
}

/** Differs for disguises that give different texts, and does not show their keys. */
export function signatureOf(disguise: Disguiser): string {
  return shortHash(disguise(Buffer.from("0123456789".repeat(7))));
}

/** Null stays null. An absent cell stays absent, as the destination's value is disguised already. */
export function disguiseColumn(batch: Batch, column: number, disguise: Disguiser): void {
  for (let row = 0; row < batch.rowCount; row++) {
    const start = batch.start(row, column);
    if (start >= 0) batch.setText(row, column, disguise(batch.data.buffer.subarray(start, batch.end(row, column))));
  }
}

/** The same words, but for the key by which they name a row that is too large. */
export function withoutRowKey(text: string): string {
  return text.replace(/the row with .* (?=takes more than)/s, "a row ");
}
