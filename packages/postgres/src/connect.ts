import { errorCode, RowtideError } from "@rowtide/core";
import pg from "pg";
import { type CopyTap, tapCopyData } from "./copy-data.ts";
import { explain, sqlState, tlsFailure } from "./errors.ts";
import { allowsPlainText, type ServerSettings, tlsOptions } from "./settings.ts";

const CONNECT_TIMEOUT_MS = 5000;
/** The server's one-byte answers to a request for TLS. */
const TLS_ACCEPTED = 0x53;
const TLS_REFUSED = 0x4e;

export interface Link {
  readonly client: pg.Client;
  readonly tap: CopyTap;
}

/** Signs in, with TLS as the settings ask. */
export async function connect(server: ServerSettings, replication: boolean): Promise<Link> {
  const tls = tlsOptions(server);
  try {
    return await attempt(server, replication, tls);
  } catch (error) {
    // pg_hba.conf can also refuse a session just because it is encrypted.
    const refused = (error instanceof RowtideError && error.code === "PG_TLS_FAILED") || sqlState(error) === "28000";
    if (tls && refused && allowsPlainText(server)) return attempt(server, replication, false);
    throw error;
  }
}

async function attempt(server: ServerSettings, replication: boolean, ssl: pg.ClientConfig["ssl"]): Promise<Link> {
  const client = new pg.Client({
    host: server.host,
    port: server.port,
    database: server.database,
    user: server.username,
    // A function, or the driver would send PGPASSWORD or ~/.pgpass to whichever host the settings name.
    password: () => {
      if (server.password) return server.password;
      throw new RowtideError("PG_WRONG_PASSWORD", "The server asks for a password.", { hint: "Give the password." });
    },
    ssl,
    application_name: "rowtide",
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    ...(replication ? { replication: "database" } : {}),
  });
  const tap = tapCopyData(client);
  // A fault between two statements is thrown by the next one.
  client.on("error", () => {});
  let negotiatingTls = false;
  if (ssl) {
    client.connection.stream.prependOnceListener("data", (answer: Buffer) => {
      negotiatingTls = answer[0] === TLS_ACCEPTED || answer[0] === TLS_REFUSED;
    });
    client.connection.once("sslconnect", () => {
      client.connection.stream.once("data", () => {
        negotiatingTls = false;
      });
    });
  }
  try {
    await client.connect();
    return { client, tap };
  } catch (error) {
    client.connection.stream.destroy();
    throw negotiatingTls && errorCode(error) !== "ECONNRESET"
      ? tlsFailure(error, server)
      : explain(error, server, false);
  }
}
