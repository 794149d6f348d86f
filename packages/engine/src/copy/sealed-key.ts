import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";
import type { Stream } from "../stream/stream.ts";

const CIPHER = "aes-256-gcm";
const [NONCE_BYTES, TAG_BYTES] = [12, 16];

/** Null unless the column is hashed. */
function secretOf({ shape, context }: Stream, column: string): Buffer | null {
  const hashing = shape.treatmentOf(column).disguises.find((disguise) => disguise.type === "hashing");
  if (!hashing) return null;
  const key = hashing.mapperConfiguration.key || context.job.connection.hashKey!;
  return Buffer.from(hkdfSync("sha256", key, "", "progress of a fill", 32));
}

/** A key's value for the checkpoint, which lies at the destination and so must not show what a mapper hides. */
export function sealKey(stream: Stream, column: string, value: string): string {
  const secret = secretOf(stream, column);
  if (!secret) return `=${value}`;
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, secret, nonce);
  const body = Buffer.concat([cipher.update(value), cipher.final()]);
  return Buffer.concat([nonce, cipher.getAuthTag(), body]).toString("base64url");
}

/** Undefined if the column's mappers have changed since. */
export function unsealKey(stream: Stream, column: string, sealed: string): string | undefined {
  if (sealed.startsWith("=")) return sealed.slice(1);
  const bytes = Buffer.from(sealed, "base64url");
  try {
    const decipher = createDecipheriv(CIPHER, secretOf(stream, column)!, bytes.subarray(0, NONCE_BYTES));
    decipher.setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
    return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]).toString();
  } catch {
    return undefined;
  }
}
