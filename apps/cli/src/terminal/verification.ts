import { displayName } from "@rowtide/core";
import {
  counted,
  type RowDifference,
  type StreamVerification,
  type Verification,
  type VerificationTotals,
} from "@rowtide/engine";
import { EXIT } from "./exit-codes.ts";
import { formatCount } from "./numbers.ts";
import type { Report } from "./reports.ts";
import type { Terminal } from "./terminal.ts";

const ROWS_SHOWN = 20;

export function describeCounts({ missing, extra, different, unverified }: VerificationTotals): string {
  const rest = unverified ? `, and ${counted(unverified, "stream")} not verified` : "";
  return `${formatCount(missing)} missing, ${formatCount(extra)} extra, ${formatCount(different)} different${rest}`;
}

function describeRow({ kind, key, columns }: RowDifference): string {
  const named = Object.entries(key).map(([column, value]) => `${column}=${value ?? "NULL"}`);
  return `    ${kind.padEnd(9)}  ${named.join(", ")}${columns.length > 0 ? `: ${columns.join(", ")}` : ""}`;
}

function describeStream(stream: StreamVerification): string[] {
  const { status, reason, comparedRows, missing, extra, different, rows } = stream;
  const label = `  ${displayName(stream)}`;
  if (status === "unverified") return [`  Not verified: ${reason}`];
  if (status === "equal") return [`${label}: equal, ${counted(comparedRows, "row")}`];
  const shown = rows.slice(0, ROWS_SHOWN).map(describeRow);
  const more = missing + extra + different - shown.length;
  return [
    `${label}: ${status}, ${describeCounts(stream)}`,
    ...(reason ? [`    ${reason}`] : []),
    ...shown,
    ...(more > 0 ? [`    and ${formatCount(more)} more`] : []),
  ];
}

/** A stream that should have been compared, and was not, has not passed. */
export function reportVerification(name: string, verification: Verification, terminal: Terminal): Report {
  const { streams, unverified } = verification;
  terminal.say([`${name}: ${describeCounts(verification)}`, ...streams.flatMap(describeStream)].join("\n"));
  const fails = unverified || streams.some(({ status }) => status === "differs");
  return { name, status: "succeeded", verification, exitCode: fails ? EXIT.found : EXIT.done };
}

/** Where no connection was named, one that has no mirror at all is passed over, unless they are all like that. */
export function excusingUnverifiable(reports: readonly Report[]): readonly Report[] {
  const hasNoMirror = ({ error }: Report): boolean => error?.code === "VERIFY_NOT_POSSIBLE";
  if (reports.every(hasNoMirror)) return reports;
  return reports.map((one) =>
    hasNoMirror(one) ? { name: one.name, status: "skipped", reason: one.error!.message } : one,
  );
}
