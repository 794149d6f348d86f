import { isIP, isIPv6 } from "node:net";
import { errorCode, quoteName, RowtideError, tlsReason, toRowtideError } from "@rowtide/core";
import pg from "pg";
import type { ServerSettings } from "./settings.ts";

interface Fault {
  readonly code: string;
  readonly retryable?: boolean;
  hint(server: ServerSettings, message: string): string;
  setting?(server: ServerSettings, message: string): string;
}

/** The server's refusal names the address that it sees, which behind NAT or a tunnel Rowtide cannot know. */
function hbaLine({ database, username }: ServerSettings, message: string): string {
  const seen = message.match(/(?<=")[\da-f.:]+(?=")/g)?.find((quoted) => isIP(quoted));
  const address = seen ? `${seen}/${isIPv6(seen) ? 128 : 32}` : "<Rowtide's address>/32";
  return `host ${quoteName(database)} ${quoteName(username)} ${address} scram-sha-256`;
}

const UNAVAILABLE: Fault = {
  code: "PG_UNAVAILABLE",
  retryable: true,
  hint: () => "The server is restarting, busy or ended the session. If this lasts, look at its log.",
};

const AILING: Fault = { ...UNAVAILABLE, hint: () => "Check that the server's disk has room, and look at its log." };

const ENCODING: Fault = {
  code: "PG_ENCODING",
  hint: () =>
    "A text cannot be converted to or from UTF-8. At a source, mend the value and refresh the connection. " +
    "As a destination, use a database created with ENCODING 'UTF8'.",
};

const ALTERED: Fault = {
  code: "PG_TABLE_ALTERED",
  hint: () => "If a destination's table was altered by hand, undo that, or drop the table to have it copied again.",
};

/** By SQLSTATE, or by its first two characters. */
const FAULTS: Readonly<Record<string, Fault>> = {
  "22021": ENCODING,
  "22P05": ENCODING,
  "28P01": { code: "PG_WRONG_PASSWORD", hint: () => "Check the username and password." },
  "28000": {
    code: "PG_ACCESS_DENIED",
    setting: hbaLine,
    hint: (server, message) =>
      "Check that the user exists and has LOGIN, and whether the server asks for TLS or a client certificate. " +
      `On a server of your own, pg_hba.conf must admit it with a line such as: ${hbaLine(server, message)}`,
  },
  "3D000": { code: "PG_NO_DATABASE", hint: () => "Check the database's name; its letter case matters." },
  "42501": {
    code: "PG_PERMISSION_DENIED",
    hint: () => "Test the source and the destination: the check lists the statements that grant what is missing.",
  },
  "42701": ALTERED,
  "42703": ALTERED,
  "42P10": ALTERED,
  "25006": { code: "PG_READ_ONLY", hint: () => "Connect to the primary server, as a user that may write." },
  "53100": { code: "DISK_FULL", retryable: true, hint: () => "Free disk space on the PostgreSQL server." },
  "53300": {
    code: "PG_TOO_MANY_CONNECTIONS",
    retryable: true,
    hint: () => "Close idle sessions, or raise max_connections and max_wal_senders and restart the server.",
  },
  "53400": {
    code: "PG_LIMIT_REACHED",
    retryable: true,
    hint: () => "Drop unused replication slots, or raise max_replication_slots and restart the server.",
  },
  "23": {
    code: "PG_CONSTRAINT_VIOLATED",
    hint: () => "Remove the constraint that was added to this table, or refresh the stream if its rows were edited.",
  },
  "0A000": {
    code: "PG_BLOCKED_BY_OBJECT",
    hint: () => "If a view or rule depends on the column, drop it, sync, and create it again.",
  },
  "54": { code: "PG_TOO_LARGE", hint: () => "Leave the columns that pass PostgreSQL's limit out of the stream." },
  "55006": { code: "PG_IN_USE", retryable: true, hint: () => "Stop the other program that uses it." },
  "55P03": UNAVAILABLE,
  "58030": AILING,
  "08": UNAVAILABLE,
  "40": UNAVAILABLE,
  "53": UNAVAILABLE,
  "57": UNAVAILABLE,
};

const OTHER: Fault = { code: "PG_ERROR", hint: () => "The message is the server's own; its log may say more." };

/** The SQLSTATE behind an error of a PostgresConnection. */
export function sqlState(error: unknown): string | undefined {
  return error instanceof RowtideError && error.cause instanceof pg.DatabaseError ? error.cause.code : undefined;
}

export function explain(error: unknown, server: ServerSettings, signedIn: boolean = true): RowtideError {
  if (error instanceof RowtideError) return error;
  const where = `PostgreSQL at ${server.host}:${server.port}`;
  if (error instanceof pg.DatabaseError) {
    const state = error.code ?? "";
    // On a full disk, a new session can fail to write its catalog cache, which counts as an internal error.
    const other = !signedIn && state.startsWith("XX") ? AILING : OTHER;
    const fault = FAULTS[state] ?? FAULTS[state.slice(0, 2)] ?? other;
    // The detail of a data error quotes rows, which do not belong in logs.
    const detail = error.detail && !state.startsWith("2") ? ` (${error.detail})` : "";
    return new RowtideError(fault.code, `${where}: ${error.message}${detail}`, {
      hint: fault.hint(server, error.message),
      setting: fault.setting?.(server, error.message),
      retryable: fault.retryable,
      cause: error,
    });
  }
  if (
    /^db\..*\.supabase\.co$/i.test(server.host) &&
    /^(ENOTFOUND|ENETUNREACH|EHOSTUNREACH)$/.test(errorCode(error) ?? "")
  ) {
    const { code, message, hint, retryable } = toRowtideError(error, `Reaching ${where}`);
    const ipv6 = "Supabase's direct host has only an IPv6 address, unless the project has the IPv4 add-on.";
    return new RowtideError(code, message, { hint: `${hint} ${ipv6}`, retryable, cause: error });
  }
  if (errorCode(error) !== undefined && errorCode(error) !== "ENOENT")
    return toRowtideError(error, `Reaching ${where}`);
  // The driver gives no code to a connection that ends or times out, and a missing socket file means the same.
  return new RowtideError("CONNECTION_LOST", `${where} does not answer: ${toRowtideError(error).message}`, {
    hint: "Check the host and port, that the server is running, and that no firewall stands in between.",
    retryable: true,
    cause: error,
  });
}

export function tlsFailure(error: Error, { host, port }: ServerSettings): RowtideError {
  return new RowtideError("PG_TLS_FAILED", `TLS with ${host}:${port} failed: ${tlsReason(error)}`, {
    hint:
      "Check that the server has ssl = on, that the CA certificate is the one that signed the server's, that " +
      "the host is a name on that certificate, and that the server trusts the client certificate, if there is one.",
    cause: error,
  });
}
