import { errorCode, RowtideError } from "@rowtide/core";
import { openTunnel, type TunnelSocket } from "@rowtide/tunnel";
import pg from "pg";
import { type CopyTap, tapCopyData } from "./copy-data.ts";
import { explain, sqlState, tlsFailure } from "./errors.ts";
import { type ServerSettings, targetOf } from "./settings.ts";
import { type Encryption, encryptionsFor } from "./tls.ts";

const CONNECT_TIMEOUT_MS = 5000;
/** The server's one-byte answers to a request for TLS. */
const TLS_ACCEPTED = 0x53;
const TLS_REFUSED = 0x4e;
const BOUND_MECHANISM = "SCRAM-SHA-256-PLUS";

export interface Link {
  readonly client: pg.Client;
  readonly tap: CopyTap;
  readonly tunnel: TunnelSocket | undefined;
}

/** pg_hba.conf can refuse a session just because it is encrypted, or is not. */
function isRefusal(error: unknown): error is RowtideError {
  return errorCode(error) === "PG_TLS_FAILED" || sqlState(error) === "28000";
}

function unbound({ host, port }: ServerSettings): RowtideError {
  const message = `Channel binding is required, and PostgreSQL at ${host}:${port} signs in without it.`;
  return new RowtideError("PG_NO_CHANNEL_BINDING", message, {
    hint: "It needs TLS and scram-sha-256 in pg_hba.conf. If this server has neither, set channel_binding to prefer.",
  });
}

/** Signs in, with TLS and through a tunnel as the settings ask. */
export async function connect(server: ServerSettings, replication: boolean, signal?: AbortSignal): Promise<Link> {
  const [first, second] = encryptionsFor(server);
  return attempt(server, replication, first, signal).catch(async (refusal: unknown) => {
    if (second === undefined || !isRefusal(refusal)) throw refusal;
    return attempt(server, replication, second, signal).catch((error: unknown) => {
      if (!isRefusal(error) || error.message === refusal.message) throw error;
      const [main, other] = sqlState(refusal) ? [refusal, error] : [error, refusal];
      throw new RowtideError(main.code, `${main.message}. The other try: ${other.message}`, main);
    });
  });
}

async function attempt(
  server: ServerSettings,
  replication: boolean,
  ssl: Encryption,
  signal?: AbortSignal,
): Promise<Link> {
  const { channel_binding: binding = "disable" } = server.ssl_mode;
  /** How far the server has come in a sign-in that is bound to the TLS session. */
  let bound: "offered" | "proven" | undefined;
  const tunnel = await openTunnel(server.tunnel_method, targetOf(server), signal);
  const client = new pg.Client({
    host: server.host,
    port: server.port,
    database: server.database,
    user: server.username,
    // A function, or the driver would send PGPASSWORD or ~/.pgpass to whichever host the settings name.
    password: () => {
      if (binding === "require" && bound !== "offered") throw unbound(server);
      if (server.password) return server.password;
      throw new RowtideError("PG_WRONG_PASSWORD", "The server asks for a password.", { hint: "Give the password." });
    },
    ssl,
    enableChannelBinding: binding !== "disable" && ssl !== false,
    stream: tunnel && (() => tunnel),
    application_name: "rowtide",
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    ...(replication ? { replication: "database" } : {}),
  });
  const tap = tapCopyData(client);
  // A fault between two statements is thrown by the next one.
  client.on("error", () => {});
  /** The server's answer to the request for TLS, until it has sent something encrypted. */
  let answer: number | undefined;
  if (ssl) {
    client.connection.prependListener("authenticationSASL", ({ mechanisms }: { mechanisms: string[] }) => {
      bound = mechanisms.includes(BOUND_MECHANISM) ? "offered" : undefined;
    });
    // The driver fails the sign-in if the proof in this message is wrong.
    client.connection.prependListener("authenticationSASLFinal", () => {
      bound &&= "proven";
    });
    for (const other of ["authenticationCleartextPassword", "authenticationMD5Password"]) {
      client.connection.prependListener(other, () => {
        bound = undefined;
      });
    }
    client.connection.stream.prependOnceListener("data", (bytes: Buffer) => {
      answer = bytes[0];
    });
    client.connection.once("sslconnect", () => {
      client.connection.stream.prependOnceListener("data", () => {
        answer = undefined;
      });
    });
  }
  try {
    await client.connect();
    if (binding === "require" && bound !== "proven") throw unbound(server);
    return { client, tap, tunnel };
  } catch (error) {
    client.connection.stream.destroy();
    if (tunnel?.fault) throw tunnel.fault;
    // A handshake that is cut off or times out says nothing about TLS, and is no reason to go without.
    const isCutOff = /^(|ECONNRESET|EPIPE|ETIMEDOUT)$/.test(errorCode(error) ?? "");
    const failsTls = answer === TLS_REFUSED || (answer === TLS_ACCEPTED && !isCutOff);
    throw failsTls ? tlsFailure(error as Error, server) : explain(error, server, false);
  }
}
