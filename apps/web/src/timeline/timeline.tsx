import type { TimelineEntry, TimelineFilter } from "@rowtide/control/api-types";
import { History } from "lucide-react";
import { useRouter, useSearchParams } from "next/navigation";
import { Fragment, type ReactNode } from "react";
import { type Paging, usePages } from "../api/queries.ts";
import { connectionPage, timelinePage, timelinePath } from "../connections/addresses.ts";
import { isOpen } from "../jobs/status.tsx";
import { Card, Empty } from "../ui/layout.tsx";
import { Link } from "../ui/link.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { ServerList } from "../ui/pager.tsx";
import { Segmented } from "../ui/segmented.tsx";
import { AlertEntry, ChangeEntry, CreatedEntry, JobEntry, RoutineEntry } from "./entries.tsx";

const FILTERS: readonly { value: TimelineFilter; label: string; none: string }[] = [
  { value: "all", label: "All", none: "Nothing is left on this page" },
  { value: "jobs", label: "Jobs", none: "No jobs yet" },
  { value: "failures", label: "Failures", none: "No job has failed" },
  { value: "schema_changes", label: "Schema changes", none: "No table has changed" },
  { value: "alerts", label: "Alerts", none: "No alert was raised" },
];

const [PAGE_SIZE, RECENT_SIZE] = [25, 5];

interface TimelineProps {
  readonly connectionId: string;
}

/** A job that starts or ends has it read at once (`useLatestJobs`), so it need not ask often. */
function useTimeline(connectionId: string, show: TimelineFilter, size: number): Paging<TimelineEntry> {
  return usePages<TimelineEntry>(timelinePath(connectionId), { show }, size, {
    refetchInterval: ({ state }) =>
      state.data?.data.some((entry) => entry.kind === "job" && isOpen(entry.job)) ? 1000 : 5000,
  });
}

function EntryRow({ entry, isBrief }: { readonly entry: TimelineEntry; readonly isBrief: boolean }): ReactNode {
  if (entry.kind === "job") return <JobEntry job={entry.job} isBrief={isBrief} />;
  if (entry.kind === "schema_change") return <ChangeEntry change={entry.schemaChange} />;
  if (entry.kind === "alert") return <AlertEntry incident={entry.incident} isBrief={isBrief} />;
  return <CreatedEntry time={entry.time} />;
}

function keyOf(entry: TimelineEntry): string {
  if (entry.kind === "job") return `job ${entry.job.jobId}`;
  if (entry.kind === "schema_change") return `change ${entry.schemaChange.id}`;
  return entry.kind === "alert" ? `alert ${entry.incident.incidentId}` : entry.kind;
}

function drawEntry(connectionId: string, entry: TimelineEntry, isBrief: boolean): ReactNode {
  return (
    <Fragment key={keyOf(entry)}>
      {entry.routineSyncs && <RoutineEntry syncs={entry.routineSyncs} href={timelinePage(connectionId, "jobs")} />}
      <EntryRow entry={entry} isBrief={isBrief} />
    </Fragment>
  );
}

export function Timeline({ connectionId }: TimelineProps): ReactNode {
  const router = useRouter();
  const asked = useSearchParams().get("show");
  const filter = FILTERS.find(({ value }) => value === asked) ?? FILTERS[0]!;
  const paging = useTimeline(connectionId, filter.value, PAGE_SIZE);
  const choose = (show: TimelineFilter): void => router.replace(timelinePage(connectionId, show), { scroll: false });
  return (
    <Card title="Timeline" action={<Segmented label="Show" options={FILTERS} value={filter.value} onChange={choose} />}>
      <ServerList paging={paging} empty={<Empty icon={History} title={filter.none} />}>
        {(entry) => drawEntry(connectionId, entry, false)}
      </ServerList>
    </Card>
  );
}

/** Its top, for the overview, which gives the remedies of present troubles itself. */
export function RecentTimeline({ connectionId }: TimelineProps): ReactNode {
  const { query } = useTimeline(connectionId, "all", RECENT_SIZE);
  const more = (
    <Link href={connectionPage(connectionId, "timeline")} className="link">
      Show all
    </Link>
  );
  return (
    <Card title="Timeline" action={more}>
      <Loaded query={query}>
        {({ data }) => <ul className="divide-y">{data.map((entry) => drawEntry(connectionId, entry, true))}</ul>}
      </Loaded>
    </Card>
  );
}
