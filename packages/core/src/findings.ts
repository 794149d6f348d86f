import { type Offer, toRowtideError } from "./errors.ts";

/** One line of a check: a requirement, and whether it is met. */
export interface Finding {
  readonly status: "passed" | "warning" | "failed";
  readonly code: string;
  readonly message: string;
  /** The remedy in words. Always set unless the status is `passed`. */
  readonly hint?: string;
  /** Statements that mend it, ready to paste. */
  readonly sql?: string;
  /** Where the remedy is no SQL: the lines of an option file, or the command, that the hint speaks of. */
  readonly setting?: string;
  readonly accept?: Offer;
}

export function passed(code: string, message: string): Finding {
  return { status: "passed", code, message };
}

export function failedWith(error: unknown): Finding {
  const { code, message, hint, setting, accept } = toRowtideError(error);
  return { status: "failed", code, message, hint, ...(setting && { setting }), ...(accept && { accept }) };
}

/** A finding's remedy as one text, for an error's hint or a log line. */
export function remedyOf(finding: Pick<Finding, "hint" | "sql">): string {
  return [finding.hint, finding.sql].filter(Boolean).join(" ");
}
