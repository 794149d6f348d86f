import { type ErrorDetails, RowtideError } from "@rowtide/core";

export const TABLE_CHANGED = "DB2_TABLE_CHANGED";

type Fault = ErrorDetails & { readonly code: string };

const CHANGED: Fault = { code: TABLE_CHANGED, hint: "Sync again, which reads the new layout.", retryable: true };
const LOCKED: Fault = {
  code: "DB2_LOCKED",
  hint: "Let the transaction that holds the lock end, and sync again. SYSIBMADM.MON_LOCKWAITS names it.",
  retryable: true,
};
const UNREACHABLE: Fault = {
  code: "DB2_CONNECTION_FAILED",
  hint: "Check the host and port, that Db2 is running, and that the TLS mode is that of the port.",
  retryable: true,
};
const NO_DATABASE: Fault = { code: "DB2_NO_DATABASE", hint: "Check the database's name." };
const DENIED: Fault = {
  code: "DB2_PERMISSION_DENIED",
  hint: "Grant the user CONNECT, and SELECT on the tables, their change tables and the capture schema's IBMSNAP tables.",
};
const OTHER: Fault = { code: "DB2_ERROR", hint: "Look the SQL code up in Db2's message reference." };

const BY_SQLCODE: Readonly<Record<number, Fault>> = {
  [-204]: CHANGED,
  [-206]: CHANGED,
  [-551]: DENIED,
  [-911]: LOCKED,
  [-913]: LOCKED,
  [-1013]: NO_DATABASE,
  [-1060]: DENIED,
  [-1224]: UNREACHABLE,
  [-30061]: NO_DATABASE,
  [-30082]: { code: "DB2_WRONG_PASSWORD", hint: "Check the username and password." },
};

/** The driver rejects with errors and with plain objects. */
export function db2Error(cause: unknown): RowtideError {
  const {
    message,
    sqlcode = 0,
    sqlstate = "",
  } = Object(cause) as { message?: string; sqlcode?: number; sqlstate?: string };
  const { code, ...details } = BY_SQLCODE[sqlcode] ?? (/^(08|40003)/.test(sqlstate) ? UNREACHABLE : OTHER);
  return new RowtideError(code, (message ?? String(cause)).trim(), { ...details, cause });
}

export function tableChanged(message: string): RowtideError {
  return new RowtideError(TABLE_CHANGED, message, CHANGED);
}
