import type { TableName } from "./table.ts";

/** A value for a setting that mends a fault once the user has accepted it, such as an SSH server's fingerprint. */
export interface Offer {
  /** Within `configuration`. */
  readonly path: string[];
  readonly value: string;
}

export interface ErrorDetails {
  /** What the user should do: the exact SQL or setting where there is one. */
  readonly hint: string;
  /** True when the fault can pass without anyone acting, such as a dropped connection. */
  readonly retryable?: boolean;
  /** The line that the hint speaks of, by itself, to be copied. */
  readonly setting?: string;
  readonly accept?: Offer;
  readonly cause?: unknown;
}

/** Every fault that Rowtide reports: a stable code, what happened and what to do about it. */
export class RowtideError extends Error {
  override readonly name = "RowtideError";
  readonly code: string;
  readonly hint: string;
  readonly retryable: boolean;
  readonly setting?: string;
  readonly accept?: Offer;
  /** Set where the fault lies with these tables alone, so that other streams can go on. See `blame`. */
  culprits?: { readonly side: "source" | "destination"; readonly tables: readonly TableName[] };

  constructor(code: string, message: string, details: ErrorDetails) {
    super(message, { cause: details.cause });
    this.code = code;
    this.hint = details.hint;
    this.retryable = details.retryable ?? false;
    this.setting = details.setting;
    this.accept = details.accept;
  }
}

const CONNECTION_LOST = {
  code: "CONNECTION_LOST",
  hint: "Check that the server is running and that the network between it and Rowtide is up.",
  retryable: true,
};
const NO_ACCESS = {
  code: "FILE_ACCESS_DENIED",
  hint: "Give the user that runs Rowtide write access to this path, or choose another path.",
  retryable: false,
};
const HOST_UNKNOWN = {
  code: "HOST_NOT_FOUND",
  hint: "Check the spelling of the host. It takes a name or an address alone, with no scheme or port.",
};
const UNREACHABLE = {
  code: "HOST_UNREACHABLE",
  hint: "Check the host and port, and that no firewall stands between Rowtide and the server.",
  retryable: true,
};
const NO_SPACE = { code: "DISK_FULL", hint: "Free some disk space.", retryable: true };

const SYSTEM_FAULTS: Readonly<Record<string, { code: string; hint: string; retryable: boolean }>> = {
  ECONNREFUSED: {
    code: "CONNECTION_REFUSED",
    hint: "Nothing listens there. Check the host and port, and that the server is running and accepts TCP connections.",
    retryable: true,
  },
  ECONNRESET: CONNECTION_LOST,
  EPIPE: CONNECTION_LOST,
  ETIMEDOUT: UNREACHABLE,
  EHOSTUNREACH: UNREACHABLE,
  ENETUNREACH: UNREACHABLE,
  ENOTFOUND: { ...HOST_UNKNOWN, retryable: false },
  EAI_AGAIN: { ...HOST_UNKNOWN, retryable: true },
  ENOSPC: NO_SPACE,
  EDQUOT: NO_SPACE,
  EFBIG: NO_SPACE,
  EACCES: NO_ACCESS,
  EPERM: NO_ACCESS,
  EROFS: NO_ACCESS,
};

/** The `code` that Node and the database drivers put on their errors. */
export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

/** Brings any thrown value into the family. `doing` says what failed, such as "Connecting to db:5432". */
export function toRowtideError(error: unknown, doing?: string): RowtideError {
  if (error instanceof RowtideError) return error;
  const code = errorCode(error);
  // A host with several addresses fails with an AggregateError, whose message is empty.
  const detail = (error instanceof Error ? error.message : String(error)) || code || "unknown error";
  const message = doing ? `${doing} failed: ${detail}` : detail;
  const fault = SYSTEM_FAULTS[code ?? ""];
  if (fault) return new RowtideError(fault.code, message, { ...fault, cause: error });
  return new RowtideError("INTERNAL", message, {
    hint: "Rowtide did not expect this. Please report it, with the job's log.",
    cause: error,
  });
}

/** Lays a fault at the door of some tables, unless those that it lies with are known already. */
export function blame(error: unknown, side: "source" | "destination", tables: readonly TableName[]): unknown {
  if (error instanceof RowtideError && tables.length > 0) error.culprits ??= { side, tables };
  return error;
}

/** The one place that decides whether trying again can help. */
export function isRetryable(error: unknown): boolean {
  return toRowtideError(error).retryable;
}
