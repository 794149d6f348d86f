import type { TableName } from "@rowtide/core";

/** A stream lists this many of its rows that differ. The counts are of all. */
export const MOST_LISTED_ROWS = 1000;

export const DIFFERENCE_KINDS = ["missing", "extra", "different"] as const;
export type DifferenceKind = (typeof DIFFERENCE_KINDS)[number];

/** Rows that only the source has, that only the destination has, and that both have with other values. */
export type DifferenceCounts = Readonly<Record<DifferenceKind, number>>;

export interface RowDifference {
  readonly kind: DifferenceKind;
  /** The row's key as text, by the destination's names and after the mappers. With no key, all its columns. */
  readonly key: Readonly<Record<string, string | null>>;
  /** For a `different` row, the destination's columns whose values differ. */
  readonly columns: readonly string[];
}

export interface StreamVerification extends TableName, DifferenceCounts {
  /** `repaired`: the counts are what a repair found and mended. `unverified`: nothing is known of its rows. */
  readonly status: "equal" | "differs" | "repaired" | "unverified";
  /** Why it is unverified, or why a full refresh may differ, as a sentence that names it. */
  readonly reason?: string;
  /** It is unverified only because it is no mirror, and the job did not name it. */
  readonly skipped?: boolean;
  /** It is a full refresh, so its differences include the source's changes since its last copy. */
  readonly fullRefresh?: boolean;
  /** The source's rows that were compared. */
  readonly comparedRows: number;
  readonly rows: readonly RowDifference[];
  /** Whether more rows are counted than listed. */
  readonly truncated: boolean;
}

export interface VerificationTotals extends DifferenceCounts {
  /** The streams that should have been compared and were not. Their rows are in no count. Left out if there is none. */
  readonly unverified?: number;
}

export interface Verification extends VerificationTotals {
  /** Each stream that the job concerns. */
  readonly streams: readonly StreamVerification[];
}

export function rowsAtFault({ missing, extra, different }: DifferenceCounts): number {
  return missing + extra + different;
}

export function totalsOf(
  streams: readonly Pick<StreamVerification, DifferenceKind | "status" | "skipped">[],
): VerificationTotals {
  const sum = (kind: DifferenceKind): number => streams.reduce((total, stream) => total + stream[kind], 0);
  const unverified = streams.filter(({ status, skipped }) => status === "unverified" && !skipped).length;
  const counts = { missing: sum("missing"), extra: sum("extra"), different: sum("different") };
  return unverified > 0 ? { ...counts, unverified } : counts;
}
