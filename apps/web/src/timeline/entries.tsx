import type { Fault, Incident, JobSummary, RoutineSyncs, SchemaChange } from "@rowtide/control/api-types";
import { Bell, CheckCheck, Flag, type LucideIcon, TableProperties } from "lucide-react";
import type { PropsWithChildren, ReactNode } from "react";
import { jobPage } from "../connections/addresses.ts";
import { formatCount, formatDuration } from "../format.ts";
import { JOB_ICONS, JOB_STATUSES, JOB_TYPES, JobBadge, outcomeOf, scopeOf } from "../jobs/status.tsx";
import { NextTry } from "../live/live-notice.tsx";
import { EVENTS } from "../monitoring/events.ts";
import { standingOf } from "../monitoring/incident-standing.ts";
import { Link } from "../ui/link.tsx";
import { Prose } from "../ui/notice.tsx";
import { RelativeTime } from "../ui/relative-time.tsx";
import { Badge, TONES, type Tone } from "../ui/tone.tsx";

interface EntryProps extends PropsWithChildren {
  readonly icon: LucideIcon;
  readonly tone?: Tone;
  readonly title: ReactNode;
  readonly facts?: string;
  readonly badge?: ReactNode;
  readonly time: string;
}

function Entry({ icon: Icon, tone = "neutral", title, facts, badge, time, children }: EntryProps): ReactNode {
  return (
    <li className="relative flex gap-3 px-4 py-2.5 last:rounded-b-xl has-[.row-cover:hover]:bg-sunken/60">
      <span className={`grid size-6 shrink-0 place-items-center rounded-full border ${TONES[tone].wash}`}>
        <Icon className={`size-3.5 ${TONES[tone].text}`} />
      </span>
      <div className="min-w-0 flex-1 space-y-1">
        <div className="flex min-h-6 flex-wrap items-center gap-x-3 gap-y-0.5">
          <span className="min-w-0 font-medium @max-xl:mr-auto first-letter:uppercase">{title}</span>
          <span className="mr-auto min-w-0 text-xs text-muted tabular-nums @max-xl:order-1">{facts}</span>
          {badge}
          <span className="w-full @xl:hidden" />
          <span className="text-right text-xs text-muted @xl:w-26">
            <RelativeTime instant={time} />
          </span>
        </div>
        {children}
      </div>
    </li>
  );
}

/** It lies above its row's link, so that a remedy can be selected and copied. */
function Explanation({ message, hint, code }: Pick<Fault, "message"> & Partial<Fault>): ReactNode {
  return (
    <div className="relative max-w-3xl space-y-0.5 whitespace-pre-line">
      <p>{message}</p>
      {hint && (
        <p className="text-xs text-muted">
          <Prose text={hint} />
        </p>
      )}
      {code && <p className="font-mono text-xs text-muted">{code}</p>}
    </div>
  );
}

export function JobEntry({ job, isBrief }: { readonly job: JobSummary; readonly isBrief: boolean }): ReactNode {
  const { jobId, jobType, status, error, verification } = job;
  const facts = [
    scopeOf(job),
    status !== "pending" && outcomeOf(job),
    status !== "pending" && formatDuration(job.duration),
    job.attempts > 1 && formatCount(job.attempts, "attempt"),
    job.trigger === "schedule" && "scheduled",
  ];
  const hasFound = jobType === "verify" && verification && Object.values(verification).some(Boolean);
  return (
    <Entry
      icon={JOB_ICONS[jobType]}
      tone={hasFound ? "warn" : status === "succeeded" ? "neutral" : JOB_STATUSES[status].tone}
      title={
        <Link href={jobPage(job.connectionId, jobId)} className="row-cover rounded-sm after:absolute after:inset-0">
          {JOB_TYPES[jobType]} <span className="font-normal text-muted">#{jobId}</span>
        </Link>
      }
      facts={facts.filter(Boolean).join(" · ")}
      badge={<JobBadge status={status} />}
      time={job.createdAt}
    >
      {error && <Explanation {...(isBrief ? { message: error.message } : error)} />}
      {!isBrief && <NextTry at={job.nextAttemptAt} />}
    </Entry>
  );
}

export function ChangeEntry({ change }: { readonly change: SchemaChange }): ReactNode {
  const { kind, message, hint, jobId, createdAt } = change;
  return (
    <Entry
      icon={TableProperties}
      tone={hint ? "warn" : "active"}
      title={kind.replaceAll("_", " ")}
      facts={jobId ? `found by job #${jobId}` : undefined}
      time={createdAt}
    >
      <Explanation message={message} hint={hint} />
    </Entry>
  );
}

export function AlertEntry({
  incident,
  isBrief,
}: {
  readonly incident: Incident;
  readonly isBrief: boolean;
}): ReactNode {
  const { kind, message, hint, openedAt, resolvedAt } = incident;
  const { label, tone, lasted } = standingOf(incident);
  return (
    <Entry
      icon={Bell}
      tone={tone}
      title={`Alert: ${EVENTS[kind]}`}
      facts={lasted && `lasted ${lasted}`}
      badge={<Badge tone={tone}>{label}</Badge>}
      time={openedAt}
    >
      <Explanation message={message} hint={resolvedAt || isBrief ? undefined : hint} />
    </Entry>
  );
}

export function RoutineEntry({ syncs, href }: { readonly syncs: RoutineSyncs; readonly href: string }): ReactNode {
  return (
    <Entry
      icon={CheckCheck}
      title={
        <Link href={href} className="row-cover rounded-sm font-normal text-muted after:absolute after:inset-0">
          {formatCount(syncs.count, "scheduled sync")} succeeded
        </Link>
      }
      facts={formatCount(syncs.rows, "row")}
      time={syncs.lastAt}
    />
  );
}

export function CreatedEntry({ time }: { readonly time: string }): ReactNode {
  return <Entry icon={Flag} title="Connection created" time={time} />;
}
