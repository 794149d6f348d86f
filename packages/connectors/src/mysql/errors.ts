import { RowtideError } from "@rowtide/core";

export function tableChanged(message: string): RowtideError {
  return new RowtideError("MYSQL_TABLE_CHANGED", message, { hint: "Sync again.", retryable: true });
}

export function isUnreadableBinlog(error: unknown): error is RowtideError {
  return error instanceof RowtideError && ["MYSQL_BINLOG_DAMAGED", "MYSQL_BINLOG_UNREADABLE"].includes(error.code);
}

export function damagedBinlog(detail: string, cause?: unknown): RowtideError {
  return new RowtideError("MYSQL_BINLOG_DAMAGED", `The binlog cannot be read: ${detail}.`, {
    hint: "Run FLUSH BINARY LOGS, so that the server begins a new file, and refresh the connection.",
    cause,
  });
}
