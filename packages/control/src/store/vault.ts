import { createCipheriv, createDecipheriv, createHmac, randomBytes, scryptSync } from "node:crypto";
import { RowtideError } from "@rowtide/core";

const CIPHER = "aes-256-gcm";
const FORMAT = "v1";

const WRONG_KEY_STEPS = `1. Find the key that was used before: in ROWTIDE_SECRET_KEY, or else in the file secret.key in the home
   of the Rowtide that was started first, or in a back-up of that home.
2. Set ROWTIDE_SECRET_KEY to it, or unset that variable and put the file back. The server and every worker need the same key.
3. If it is lost, the saved settings cannot be read. Start with a new ROWTIDE_HOME or database, and see docs/operating/upgrading.md.`;

/** Seals JSON for the store, as `v1.<nonce>.<tag>.<ciphertext>` in base64url. */
export class Vault {
  private readonly key: Buffer;

  /** The secret key may be a phrase that someone typed, so it is stretched. */
  constructor(secretKey: string, salt: string) {
    if (!secretKey.trim()) {
      throw new RowtideError("SECRET_KEY_MISSING", "ROWTIDE_SECRET_KEY is empty.", {
        hint: "Set it to a long random text, such as the output of `openssl rand -hex 32`.",
      });
    }
    this.key = scryptSync(secretKey.trim(), salt, 32);
  }

  seal(value: unknown): string {
    const nonce = randomBytes(12);
    const cipher = createCipheriv(CIPHER, this.key, nonce);
    const sealed = Buffer.concat([cipher.update(JSON.stringify(value)), cipher.final()]);
    return [FORMAT, ...[nonce, cipher.getAuthTag(), sealed].map((part) => part.toString("base64url"))].join(".");
  }

  open(text: string): unknown {
    try {
      const [, nonce, tag, sealed] = text.split(".").map((part) => Buffer.from(part, "base64url"));
      const decipher = createDecipheriv(CIPHER, this.key, nonce!, { authTagLength: 16 }).setAuthTag(tag!);
      return JSON.parse(Buffer.concat([decipher.update(sealed!), decipher.final()]).toString());
    } catch (cause) {
      throw new RowtideError("WRONG_SECRET_KEY", "The secret key is not the one that this store was made with.", {
        hint: WRONG_KEY_STEPS,
        cause,
      });
    }
  }

  /** A secret that every process with the key works out alike, so that it need not be stored. */
  derive(purpose: string): string {
    return createHmac("sha256", this.key).update(purpose).digest("hex");
  }
}
