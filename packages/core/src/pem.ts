import { createPrivateKey, X509Certificate } from "node:crypto";
import type { z } from "zod";
import { errorCode } from "./errors.ts";
import type { Finding } from "./findings.ts";
import type { certificateSettings } from "./settings.ts";

const DASHES = "-----";
/** An older encrypted key names its cipher in these lines. */
const HEADER = /(?:Proc-Type|DEK-Info): *\S+/g;

export type Certificates = z.infer<z.ZodObject<typeof certificateSettings>>;

/** The certificates under the names of Node's TLS options. */
export type Pems = Partial<Record<"ca" | "cert" | "key" | "passphrase", string>>;

/** Restores PEM text whose lines were indented, joined, or ended with a written `\n`. Other text is only trimmed. */
export function tidyPem(text: string): string {
  const parts = text.replace(/\\[rn]/g, "\n").split(DASHES);
  const blocks = parts.flatMap((begin, at) => {
    const [body = "", end = ""] = parts.slice(at + 1, at + 3);
    if (!begin.startsWith("BEGIN ") || !end.startsWith("END ")) return [];
    const headers = body.match(HEADER);
    const lines =
      body
        .replace(HEADER, "")
        .replace(/\s/g, "")
        .match(/.{1,64}/g) ?? [];
    return [DASHES + begin + DASHES, ...(headers ? [...headers, ""] : []), ...lines, DASHES + end + DASHES];
  });
  return blocks.join("\n") || text.trim();
}

export function pemsOf(given: Certificates): Pems {
  const tidy = (text: string = ""): string | undefined => tidyPem(text) || undefined;
  return {
    ca: tidy(given.ca_certificate),
    cert: tidy(given.client_certificate),
    key: tidy(given.client_key),
    passphrase: given.client_key_password || undefined,
  };
}

function attempt<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** What is wrong with the texts, if anything. Node would pass over most of it, and leave the server to refuse. */
export function pemDefect({ ca, cert, key, passphrase = "" }: Pems): string | undefined {
  if (ca && !attempt(() => new X509Certificate(ca))) return "ca_certificate is not the PEM text of a certificate";
  if (!cert && !key) return undefined;
  if (!cert || !key) return "client_certificate and client_key are needed together";
  const certificate = attempt(() => new X509Certificate(cert));
  if (!certificate) return "client_certificate is not the PEM text of a certificate";
  const privateKey = attempt(() => createPrivateKey({ key, passphrase }));
  if (!privateKey) return "client_key is not the PEM text of a private key, or client_key_password is wrong";
  return certificate.checkPrivateKey(privateKey) ? undefined : "client_key does not belong to client_certificate";
}

/** For a mode that would let in a server that the given authority has not signed. */
export function uncheckedAuthority(tls: Certificates & { readonly mode: string }, strictModes: string): Finding[] {
  if (!tls.ca_certificate?.trim()) return [];
  const message = `In the TLS mode ${tls.mode}, the CA certificate does not keep another server from posing as this one.`;
  return [{ status: "warning", code: "TLS_NOT_VERIFIED", message, hint: `Choose ${strictModes}.` }];
}

/** OpenSSL's own message names its source files. */
export function tlsReason(error: Error): string {
  return /:SSL routines:[^:]*:([^:]+)/.exec(error.message)?.[1] ?? error.message.trim();
}

export function isTlsFault(error: unknown): boolean {
  return /CERT|SSL|TLS|^UNABLE_TO_|^EPROTO$/.test(errorCode(error) ?? "");
}
