import type { ConnectionOptions } from "node:tls";
import pg from "pg";
import { z } from "zod";
import { type ServerSettings, serverShape } from "./settings.ts";

/** Reads a URL as the driver does, so that it leads to the same server as the store's, with TLS that is no weaker. */
export function serverAt(url: string): ServerSettings {
  const { host, port, database, user, password, ssl } = new pg.Client(url);
  const tls = (ssl === true ? {} : ssl || undefined) as ConnectionOptions | undefined;
  const ssl_mode = {
    mode: modeOf(url, tls),
    ca_certificate: tls?.ca,
    client_certificate: tls?.cert,
    client_key: tls?.key,
  };
  const settings = { host, port, database, username: user, password: password ?? undefined, ssl_mode };
  return z.object(serverShape).parse(settings);
}

function modeOf(url: string, tls: ConnectionOptions | undefined): ServerSettings["ssl_mode"]["mode"] {
  if (!tls) return /[?&]sslmode=disable\b/.test(url) ? "disable" : "prefer";
  if (tls.rejectUnauthorized === false) return "require";
  return tls.checkServerIdentity ? "verify-ca" : "verify-full";
}
