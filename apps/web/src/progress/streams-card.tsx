import type { ContinuousDetail, Job, JobSummary, Stream } from "@rowtide/control/api-types";
import { Table2 } from "lucide-react";
import type { ReactNode } from "react";
import { type ConnectionProps, jobPage, previewPage } from "../connections/addresses.ts";
import { backfillAction, useDataActions } from "../connections/data-actions.tsx";
import { useTraits } from "../endpoints/use-traits.ts";
import { JOB_TYPES } from "../jobs/status.tsx";
import { useJobStreams } from "../jobs/use-latest-jobs.ts";
import { cursorOf, MODES } from "../streams/modes.ts";
import { fullName, optionsOf, streamKey } from "../streams/selection.ts";
import { ActionMenu } from "../ui/action-menu.tsx";
import { Card, Empty } from "../ui/layout.tsx";
import { Link } from "../ui/link.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { jobRun, liveRun, type Run } from "./run.ts";
import { StreamList } from "./stream-list.tsx";
import { StreamRow } from "./stream-row.tsx";

function Mode({ stream }: { readonly stream: Stream }): ReactNode {
  const { label, meaning, byCursor } = MODES[stream.syncMode];
  const cursor = cursorOf(stream);
  return (
    <span title={cursor ? byCursor : meaning}>
      {label}
      {cursor && <span className="block text-xs">Cursor: {cursor}</span>}
    </span>
  );
}

function Menu({ connection, stream }: ConnectionProps & { readonly stream: Stream }): ReactNode {
  const backfill = useTraits(connection).source.isQueried ? [backfillAction(connection, stream)] : [];
  const actions = [...backfill, ...useDataActions(connection, stream)];
  return <ActionMenu variant="quiet" label={`Actions for ${fullName(stream)}`} actions={actions} />;
}

function ChosenStreams({ connection, run }: ConnectionProps & { readonly run: Run | undefined }): ReactNode {
  const progresses = new Map(run?.streams.map((stream) => [streamKey(stream), stream]));
  const parked = new Set(connection.parkedStreams.map(streamKey));
  const items = connection.configurations.streams.map((stream) => {
    const progress = progresses.get(streamKey(stream));
    const isMoving = run?.isRunning && (progress?.state === "copying" || progress?.state === "done");
    return { stream, progress, isParked: progress?.state === "parked" || (!isMoving && parked.has(streamKey(stream))) };
  });
  if (items.length === 0) return <Empty icon={Table2} title="No streams" />;
  return (
    <StreamList items={items} run={run}>
      {(item) => (
        <StreamRow
          key={streamKey(item.stream)}
          {...item}
          run={run}
          href={previewPage(connection.connectionId, item.stream)}
          detail={optionsOf(item.stream).join(" · ")}
          mode={<Mode stream={item.stream} />}
          menu={<Menu connection={connection} stream={item.stream} />}
        />
      )}
    </StreamList>
  );
}

interface StreamsCardProps extends ConnectionProps {
  readonly job: JobSummary | undefined;
  readonly live: ContinuousDetail | undefined;
}

/** A connection's streams, as its continuous sync or else its current job has them. */
export function StreamsCard({ connection, job, live }: StreamsCardProps): ReactNode {
  const query = useJobStreams(live ? undefined : job);
  if (live || !job) {
    return (
      <Card title="Streams" action={live && <span className="text-xs text-muted">Counts are totals</span>}>
        <ChosenStreams connection={connection} run={live && liveRun(live)} />
      </Card>
    );
  }
  const { jobId, jobType } = query.data ?? job;
  const caption = (
    <span className="text-xs text-muted">
      Counts are of{" "}
      <Link href={jobPage(connection.connectionId, jobId)} className="link underline">
        {JOB_TYPES[jobType].toLowerCase()} #{jobId}
      </Link>
    </span>
  );
  return (
    <Card title="Streams" action={caption}>
      <Loaded query={query}>{(loaded) => <ChosenStreams connection={connection} run={jobRun(loaded)} />}</Loaded>
    </Card>
  );
}

/** The streams of one job, also those that the connection no longer has. */
export function JobStreams({ job }: { readonly job: Job }): ReactNode {
  const run = jobRun(job);
  const items = job.streams.map((progress) => ({ stream: progress, progress, isParked: progress.state === "parked" }));
  return (
    <Card title="Streams">
      <StreamList items={items} run={run}>
        {(item) => <StreamRow key={streamKey(item.stream)} {...item} run={run} detail={item.progress.error?.message} />}
      </StreamList>
    </Card>
  );
}
