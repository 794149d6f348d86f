import { createHmac } from "node:crypto";

const PREFIX = "whsec_";
const BASE64 = /^(?:[A-Za-z\d+/]{4})*(?:[A-Za-z\d+/]{4}|[A-Za-z\d+/]{3}=?|[A-Za-z\d+/]{2}(?:==)?)$/;

/**
 * The keys that a secret may mean: none if it is malformed. Without the prefix, Standard Webhooks' libraries still
 * decode it and people take it as it is, so one that can be read both ways signs twice.
 */
export function keysOf(secret: string): Buffer[] {
  const encoded = secret.startsWith(PREFIX) ? secret.slice(PREFIX.length) : secret;
  const decoded = BASE64.test(encoded) ? [Buffer.from(encoded, "base64")] : [];
  return encoded === secret ? [...decoded, Buffer.from(secret)] : decoded;
}

/** The headers of Standard Webhooks for one try. */
export function signedHeaders(
  keys: readonly Buffer[],
  id: string,
  seconds: number,
  body: Buffer,
): Record<string, string> {
  const sign = (key: Buffer): string =>
    createHmac("sha256", key).update(`${id}.${seconds}.`).update(body).digest("base64");
  return {
    "webhook-id": id,
    "webhook-timestamp": String(seconds),
    "webhook-signature": keys.map((key) => `v1,${sign(key)}`).join(" "),
  };
}
