import type { ConnectionOptions } from "node:tls";
import { type certificateSettings, errorCode } from "@rowtide/core";
import type { z } from "zod";

export type Certificates = z.infer<z.ZodObject<typeof certificateSettings>>;

/** The server's certificate and name are always verified. */
export function tlsOptions(given: Certificates): Pick<ConnectionOptions, "ca" | "cert" | "key" | "passphrase"> {
  return {
    ca: given.ca_certificate?.trim() || undefined,
    cert: given.client_certificate?.trim() || undefined,
    key: given.client_key?.trim() || undefined,
    passphrase: given.client_key_password || undefined,
  };
}

export function isTlsFault(error: unknown): boolean {
  return /CERT|SSL|TLS|^UNABLE_TO_|^EPROTO$/.test(errorCode(error) ?? "");
}

/** OpenSSL's own message names its source files. */
export function tlsReason(error: Error): string {
  return /:SSL routines:[^:]*:([^:]+)/.exec(error.message)?.[1] ?? error.message.trim();
}
