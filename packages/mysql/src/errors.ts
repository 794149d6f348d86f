import { errorCode, RowtideError, tlsReason, toRowtideError } from "@rowtide/core";
import mysql from "mysql2";
import { quoteName } from "./names.ts";
import type { ServerSettings } from "./settings.ts";

/** The server's error numbers that Rowtide acts on. */
export const Errno = {
  DatabaseDenied: 1044,
  AccessDenied: 1045,
  UnknownDatabase: 1049,
  TableDenied: 1142,
  ColumnDenied: 1143,
  NoSuchTable: 1146,
  LockWaitTimeout: 1205,
  Deadlock: 1213,
  PrivilegeMissing: 1227,
  BinlogUnreadable: 1236,
} as const;

const DENIALS: readonly number[] = [
  Errno.DatabaseDenied,
  Errno.AccessDenied,
  Errno.TableDenied,
  Errno.ColumnDenied,
  Errno.PrivilegeMissing,
];

interface Fault {
  readonly errnos: readonly number[];
  readonly code: string;
  readonly hint: string;
  readonly retryable?: boolean;
}

const FAULTS: readonly Fault[] = [
  {
    errnos: [Errno.AccessDenied, 1698],
    code: "MYSQL_WRONG_PASSWORD",
    hint:
      "Check the username and password, that the account admits Rowtide's host (or the SSH server's), and " +
      "whether it requires TLS or a client certificate.",
  },
  {
    errnos: [1129, 1130, 1820, 1862, 3118, 3955, 4151],
    code: "MYSQL_ACCESS_DENIED",
    hint: "Create or unlock the account for Rowtide's host, or renew its password, with CREATE USER or ALTER USER.",
  },
  { errnos: [3159], code: "MYSQL_TLS_REQUIRED", hint: "Choose a TLS mode other than disabled." },
  {
    errnos: [Errno.UnknownDatabase, 1102],
    code: "MYSQL_NO_DATABASE",
    hint: "Check the database's name; on most servers its letter case matters.",
  },
  {
    errnos: DENIALS,
    code: "MYSQL_PERMISSION_DENIED",
    hint: "Test the source or destination: the check lists the statements that grant what is missing.",
  },
  {
    errnos: [1040, 1203, 1226],
    code: "MYSQL_TOO_MANY_CONNECTIONS",
    retryable: true,
    hint: "Close idle sessions, or raise max_connections or the account's own limits. A sync takes up to five.",
  },
  {
    errnos: [Errno.LockWaitTimeout, Errno.Deadlock],
    code: "MYSQL_LOCKED",
    retryable: true,
    hint: "Another session holds a lock. SHOW PROCESSLIST names it; let it finish or end it.",
  },
  {
    errnos: [1054, Errno.NoSuchTable, 1412],
    code: "MYSQL_TABLE_CHANGED",
    retryable: true,
    hint: "A table was altered while it was in use. Sync again.",
  },
  {
    errnos: [Errno.BinlogUnreadable, 1373],
    code: "MYSQL_BINLOG_UNREADABLE",
    retryable: true,
    hint: "Sync again: that finds out whether the binlog was purged or reset.",
  },
  {
    errnos: [1290, 1792, 1836],
    code: "MYSQL_READ_ONLY",
    retryable: true,
    hint: "Connect to the primary server, or run: SET GLOBAL read_only = OFF;",
  },
  { errnos: [3, 1021, 1114], code: "DISK_FULL", retryable: true, hint: "Free some disk space on that server." },
  {
    errnos: [1053, 1152, 1158, 1159, 1160, 1161, 1317, 1927, 4031],
    code: "MYSQL_UNAVAILABLE",
    retryable: true,
    hint: "The server is restarting or ended the session. If this lasts, look at its log.",
  },
];

const OTHER: Fault = {
  errnos: [],
  code: "MYSQL_ERROR",
  hint: "The message is the server's own; its log may say more.",
};

/** The server's error number behind an error, if the server raised it. */
export function errnoOf(error: unknown): number | undefined {
  const original = error instanceof RowtideError ? error.cause : error;
  if (!(original instanceof Error && "sqlState" in original && "errno" in original)) return undefined;
  return Number(original.errno);
}

export function isDenial(error: unknown): boolean {
  return DENIALS.includes(errnoOf(error) ?? 0);
}

/** Once signed in, the server uses the number of a wrong password for some missing privileges too. */
export function explain(error: unknown, settings: ServerSettings, signedIn: boolean): RowtideError {
  if (error instanceof RowtideError) return error;
  const where = `MySQL at ${settings.host}:${settings.port}`;
  const { message } = toRowtideError(error);
  const errno = errnoOf(error);
  if (errno !== undefined) {
    const meant = signedIn && errno === Errno.AccessDenied ? Errno.PrivilegeMissing : errno;
    const fault = FAULTS.find(({ errnos }) => errnos.includes(meant)) ?? OTHER;
    const grant = `GRANT SELECT ON ${quoteName(settings.database)}.* TO ${mysql.escape(settings.username)};`;
    const hint = errno === Errno.DatabaseDenied ? `Run, adding the account's host if it has one: ${grant}` : fault.hint;
    return new RowtideError(fault.code, `${where}: ${message}`, { ...fault, hint, cause: error });
  }
  const code = errorCode(error) ?? "";
  if (error instanceof Error && /^(HANDSHAKE_(NO_)?SSL|ERR_(O?SSL|TLS)_)/.test(code)) {
    // The driver also gives its code to a handshake that the network cut off, which these fields of Node's tell apart.
    const isCutOff = "syscall" in error || "localAddress" in error;
    return isCutOff ? connectionLost(`${where} broke off: ${message}`, error) : tlsFailure(error, settings);
  }
  if (code === "AUTH_SWITCH_PLUGIN_ERROR" || code === "MYSQL_CLEAR_PASSWORD_NOT_ENABLED") {
    return new RowtideError("MYSQL_SIGN_IN_UNSUPPORTED", `${where}: ${message}`, {
      hint: "Give Rowtide an account that signs in with caching_sha2_password or mysql_native_password.",
      cause: error,
    });
  }
  if (code === "" || code.startsWith("PROTOCOL_")) return connectionLost(`${where} does not answer: ${message}`, error);
  return toRowtideError(error, `Reaching ${where}`);
}

export function connectionLost(message: string, cause?: unknown): RowtideError {
  return new RowtideError("CONNECTION_LOST", message, {
    hint: "Check the host and port, that the server is running, and that no firewall stands in between.",
    retryable: true,
    cause,
  });
}

export function tlsFailure(error: Error, { host, port }: ServerSettings): RowtideError {
  return new RowtideError("MYSQL_TLS_FAILED", `TLS with MySQL at ${host}:${port} failed: ${tlsReason(error)}`, {
    hint:
      "Check that the server has ssl_cert and ssl_key set, that the CA certificate is the one that signed the " +
      "server's, that the host is a name on that certificate, and that the server trusts the client certificate, " +
      "if there is one.",
    cause: error,
  });
}
