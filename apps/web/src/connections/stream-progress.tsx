import type { ContinuousDetail, ContinuousProgress, Job, Stream } from "@rowtide/control/api-types";
import { Activity, CircleCheck, CircleDashed, CircleSlash, CircleX, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { formatBytes, formatCount } from "../format.ts";
import { isOpen, JOB_TYPES } from "../jobs/status.tsx";
import { isRunning } from "../live/states.ts";
import { cursorOf, isQueried, MODES } from "../streams/modes.ts";
import { fullName, type Named, optionsOf, streamKey } from "../streams/selection.ts";
import { StreamName } from "../streams/stream-name.tsx";
import { ActionMenu } from "../ui/action-menu.tsx";
import { Spinner } from "../ui/button.tsx";
import { Card } from "../ui/layout.tsx";
import { PagedList } from "../ui/pager.tsx";
import { TONES, type Tone } from "../ui/tone.tsx";
import type { ConnectionProps } from "./addresses.ts";
import { backfillAction, useDataActions } from "./data-actions.tsx";

/** The job or the continuous sync that the card tells of. */
interface Run {
  readonly streams: readonly ContinuousProgress[];
  readonly caption: string;
  readonly isContinuous: boolean;
  readonly isRunning: boolean;
  /** It runs, or will again. */
  readonly isOpen: boolean;
  /** What an unfinished stream says while it does not run. */
  readonly standstill: string;
}

function runOf(job: Job | undefined, live: ContinuousDetail | undefined): Run | undefined {
  if (live) {
    const { streams, state } = live;
    const standstill = state === "paused" ? "Paused" : "Waiting";
    return {
      streams,
      caption: "Counts are totals",
      isContinuous: true,
      isRunning: isRunning(live),
      isOpen: isRunning(live),
      standstill,
    };
  }
  return (
    job && {
      streams: job.streams,
      caption: `Counts are of ${JOB_TYPES[job.jobType].toLowerCase()} #${job.jobId}`,
      isContinuous: false,
      isRunning: job.status === "running",
      isOpen: isOpen(job),
      standstill: isOpen(job) ? "Waiting" : "Not finished",
    }
  );
}

function Sign({ icon: Icon, tone, text }: { icon: LucideIcon; tone: Tone; text: string }): ReactNode {
  return (
    <>
      <Icon className={TONES[tone].text} />
      {text}
    </>
  );
}

export function CopyBar(props: { table: Named; copiedRows: number; estimatedRows: number | undefined }): ReactNode {
  const { table, copiedRows, estimatedRows } = props;
  if (!estimatedRows) return null;
  return (
    <progress
      aria-label={`Copy of ${fullName(table)}`}
      // The size is only an estimate, so the bar is not full until the copy is.
      value={Math.min(copiedRows / estimatedRows, 0.97)}
      className="h-1.5 min-w-0 flex-1"
    />
  );
}

const PARKED = <Sign icon={CircleX} tone="bad" text="Parked" />;

function State({ progress, run }: { readonly progress: ContinuousProgress; readonly run: Run }): ReactNode {
  const { state, rows, resumedRows = 0, copiedRows = resumedRows + rows, estimatedRows } = progress;
  if (state === "parked") return PARKED;
  if (state === "gone") return <Sign icon={CircleSlash} tone="warn" text="Table is gone" />;
  if (state === "done" && !run.isContinuous) return <Sign icon={CircleCheck} tone="good" text="Done" />;
  if (!run.isRunning) return <span className="text-muted">{run.standstill}</span>;
  if (state === "done") return <Sign icon={CircleCheck} tone="good" text="Done for now" />;
  if (state === "waiting") return <Sign icon={CircleDashed} tone="neutral" text="Waiting" />;
  if (state === "streaming" && run.isContinuous) return <Sign icon={Activity} tone="good" text="Streaming" />;
  return (
    <>
      <span className="text-accent">
        <Spinner />
      </span>
      {state === "copying" ? "Copying" : "Reading changes"}
      {state === "copying" && <CopyBar table={progress} {...{ copiedRows, estimatedRows }} />}
    </>
  );
}

interface RowProps extends ConnectionProps {
  readonly stream: Stream;
  readonly run: Run | undefined;
  readonly progress: ContinuousProgress | undefined;
}

function Row({ connection, stream, run, progress }: RowProps): ReactNode {
  const isPartial = run && !run.isOpen && progress?.state !== "done";
  const isMoving = run?.isRunning && (progress?.state === "copying" || progress?.state === "done");
  const isParked = !isMoving && connection.parkedStreams.some((parked) => streamKey(parked) === streamKey(stream));
  const { label, meaning, byCursor } = MODES[stream.syncMode];
  const cursor = cursorOf(stream);
  return (
    <li className="grid grid-cols-[minmax(0,1fr)_auto_auto] items-center gap-x-4 py-1 pr-2 pl-4 @3xl:grid-cols-[minmax(0,1fr)_11rem_10rem_12rem_auto] @max-3xl:pb-2.5">
      <span className="py-1">
        <StreamName {...stream} />
        <span className="block text-xs text-muted first-letter:uppercase">{optionsOf(stream).join(" · ")}</span>
      </span>
      <span className="py-1 text-right text-muted @3xl:text-left @max-3xl:text-xs" title={cursor ? byCursor : meaning}>
        {label}
        {cursor && <span className="block text-xs">Cursor: {cursor}</span>}
      </span>
      <span className="flex items-center gap-2 @max-3xl:order-1">
        {isParked ? PARKED : run && progress && <State progress={progress} run={run} />}
        {!isParked && run?.isOpen && run.streams.length === 0 && (
          <span className="text-muted">Waiting: see the log</span>
        )}
      </span>
      <span className="text-right tabular-nums @max-3xl:order-1">
        {progress && (
          <>
            {formatCount(isPartial ? progress.committedRows : progress.rows, "row")}{" "}
            <span className="hidden w-14 text-xs text-muted @lg:inline-block">
              {formatBytes(isPartial ? progress.committedBytes : progress.bytes)}
            </span>
          </>
        )}
      </span>
      <ActionMenu
        variant="quiet"
        label={`Actions for ${fullName(stream)}`}
        actions={[
          ...(isQueried(connection) ? [backfillAction(connection, stream)] : []),
          ...useDataActions(connection, stream),
        ]}
      />
      {progress?.resumedRows && (
        <p className="order-2 col-span-full pb-1.5 text-xs text-muted">
          The copy went on after {formatCount(progress.resumedRows, "row")} that an earlier job had read.
        </p>
      )}
      {progress && progress.changedValues > 0 && (
        <p className="order-2 col-span-full pb-1.5 text-xs text-warn">
          {formatCount(progress.changedValues, "value")} did not arrive as the log held it. Each is noted in its row's
          _airbyte_meta.
        </p>
      )}
    </li>
  );
}

interface StreamsCardProps extends ConnectionProps {
  readonly job: Job | undefined;
  readonly live: ContinuousDetail | undefined;
}

export function StreamsCard({ connection, job, live }: StreamsCardProps): ReactNode {
  const run = runOf(job, live);
  const progress = new Map(run?.streams.map((stream) => [streamKey(stream), stream]));
  return (
    <Card title="Streams" action={run && <span className="text-xs text-muted">{run.caption}</span>}>
      <PagedList items={connection.configurations.streams}>
        {(stream) => (
          <Row key={streamKey(stream)} {...{ connection, stream, run }} progress={progress.get(streamKey(stream))} />
        )}
      </PagedList>
    </Card>
  );
}
