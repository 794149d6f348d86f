import type { JobStatus, JobSummary, JobType } from "@rowtide/control/api-types";
import { ArchiveRestore, Eraser, type LucideIcon, RefreshCw, RotateCw, ScanSearch, Wrench } from "lucide-react";
import type { ReactNode } from "react";
import { formatCount, formatNumber } from "../format.ts";
import { fullName } from "../streams/selection.ts";
import { Badge, type Tone } from "../ui/tone.tsx";
import { totalOf } from "../verification/differences.ts";

export const JOB_STATUSES: Readonly<Record<JobStatus, { label: string; tone: Tone }>> = {
  pending: { label: "Waiting", tone: "neutral" },
  running: { label: "Running", tone: "active" },
  incomplete: { label: "Retrying", tone: "warn" },
  succeeded: { label: "Succeeded", tone: "good" },
  failed: { label: "Failed", tone: "bad" },
  cancelled: { label: "Cancelled", tone: "neutral" },
};

export const JOB_TYPES: Readonly<Record<JobType, string>> = {
  sync: "Sync",
  refresh: "Refresh",
  backfill: "Backfill",
  clear: "Clear",
  reset: "Clear",
  verify: "Verify",
  repair: "Repair",
};

export const JOB_ICONS: Readonly<Record<JobType, LucideIcon>> = {
  sync: RefreshCw,
  refresh: RotateCw,
  backfill: ArchiveRestore,
  clear: Eraser,
  reset: Eraser,
  verify: ScanSearch,
  repair: Wrench,
};

export function isOpen({ status }: JobSummary): boolean {
  return status === "pending" || status === "running" || status === "incomplete";
}

/** What it was narrowed to, if it was. */
export function scopeOf({ requestedStreams: streams }: JobSummary): string | undefined {
  return streams && (streams.length === 1 ? fullName(streams[0]!) : formatCount(streams.length, "stream"));
}

/** What came of a job, in a word or two. */
export function outcomeOf({ jobType, verification, rowsSynced }: JobSummary): string {
  if (!verification) return formatCount(rowsSynced, "row");
  const total = totalOf(verification);
  const found = jobType === "repair" ? `${formatNumber(total)} mended` : formatCount(total, "difference");
  return verification.unverified ? `${found}, ${formatCount(verification.unverified, "stream")} not verified` : found;
}

export function JobBadge({ status }: { readonly status: JobStatus }): ReactNode {
  return <Badge tone={JOB_STATUSES[status].tone}>{JOB_STATUSES[status].label}</Badge>;
}
