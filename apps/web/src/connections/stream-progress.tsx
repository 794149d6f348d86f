import type { Job, Stream, StreamProgress } from "@rowtide/control/api-types";
import { CircleCheck, CircleDashed, CircleX } from "lucide-react";
import type { ReactNode } from "react";
import { formatBytes, formatCount } from "../format.ts";
import { isOpen, JOB_TYPES } from "../jobs/status.tsx";
import { cursorOf, MODES } from "../streams/modes.ts";
import { fullName, streamKey } from "../streams/selection.ts";
import { StreamName } from "../streams/stream-name.tsx";
import { ActionMenu } from "../ui/action-menu.tsx";
import { Spinner } from "../ui/button.tsx";
import { Card } from "../ui/layout.tsx";
import { PagedList } from "../ui/pager.tsx";
import type { ConnectionProps } from "./addresses.ts";
import { useDataActions } from "./data-actions.ts";

const DOING = { waiting: "Waiting", copying: "Copying", streaming: "Reading changes" };

function Parked(): ReactNode {
  return (
    <>
      <CircleX className="text-bad" />
      Parked
    </>
  );
}

function State({ progress, job }: { readonly progress: StreamProgress; readonly job: Job }): ReactNode {
  const { state, rows, resumedRows = 0, estimatedRows } = progress;
  if (state === "parked") return <Parked />;
  if (state === "done") {
    return (
      <>
        <CircleCheck className="text-good" />
        Done
      </>
    );
  }
  if (job.status !== "running") return <span className="text-muted">{isOpen(job) ? "Waiting" : "Not finished"}</span>;
  return (
    <>
      {state === "waiting" ? (
        <CircleDashed className="text-muted" />
      ) : (
        <span className="text-accent">
          <Spinner />
        </span>
      )}
      {DOING[state]}
      {state === "copying" && Boolean(estimatedRows) && (
        <progress
          aria-label={`Copy of ${fullName(progress)}`}
          // The size is only an estimate, so the bar is not full until the copy is.
          value={Math.min((resumedRows + rows) / estimatedRows!, 0.97)}
          className="h-1.5 min-w-0 flex-1"
        />
      )}
    </>
  );
}

interface RowProps extends ConnectionProps {
  readonly stream: Stream;
  readonly job: Job | undefined;
  readonly progress: StreamProgress | undefined;
}

function Row({ connection, stream, job, progress }: RowProps): ReactNode {
  const isPartial = job && !isOpen(job) && progress?.state !== "done";
  const isMoving = job?.status === "running" && (progress?.state === "copying" || progress?.state === "done");
  const isParked = !isMoving && connection.parkedStreams.some((parked) => streamKey(parked) === streamKey(stream));
  const { label, meaning, byCursor } = MODES[stream.syncMode];
  const cursor = cursorOf(stream);
  return (
    <li className="grid grid-cols-[minmax(0,1fr)_auto_auto] items-center gap-x-4 py-1 pr-2 pl-4 @3xl:grid-cols-[minmax(0,1fr)_11rem_10rem_12rem_auto] @max-3xl:pb-2.5">
      <span className="py-1">
        <StreamName {...stream} />
      </span>
      <span className="py-1 text-right text-muted @3xl:text-left @max-3xl:text-xs" title={cursor ? byCursor : meaning}>
        {label}
        {cursor && <span className="block text-xs">Cursor: {cursor}</span>}
      </span>
      <span className="flex items-center gap-2 @max-3xl:order-1">
        {isParked ? <Parked /> : job && progress && <State progress={progress} job={job} />}
        {!isParked && job && isOpen(job) && job.streams.length === 0 && (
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
        actions={useDataActions(connection, stream)}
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

export function StreamsCard({ connection, job }: ConnectionProps & { readonly job: Job | undefined }): ReactNode {
  const progress = new Map(job?.streams.map((stream) => [streamKey(stream), stream]));
  return (
    <Card
      title="Streams"
      action={
        job && (
          <span className="text-xs text-muted">{`Counts are of ${JOB_TYPES[job.jobType].toLowerCase()} #${job.jobId}`}</span>
        )
      }
    >
      <PagedList items={connection.configurations.streams}>
        {(stream) => (
          <Row key={streamKey(stream)} {...{ connection, stream, job }} progress={progress.get(streamKey(stream))} />
        )}
      </PagedList>
    </Card>
  );
}
