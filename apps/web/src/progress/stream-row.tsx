import type { StreamProgress } from "@rowtide/control/api-types";
import { Activity, CircleCheck, CircleDashed, CircleSlash, CircleX, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { formatBytes, formatCount } from "../format.ts";
import type { Named } from "../streams/selection.ts";
import { StreamName } from "../streams/stream-name.tsx";
import { Spinner } from "../ui/button.tsx";
import { Link } from "../ui/link.tsx";
import { TONES, type Tone } from "../ui/tone.tsx";
import { CopyBar, TimeLeft } from "./copy-progress.tsx";
import type { Run } from "./run.ts";

/** One stream in a run. It has no progress if the run has left it out, or has not come to it. */
export interface Standing {
  readonly stream: Named;
  readonly progress: StreamProgress | undefined;
  readonly isParked: boolean;
}

function Sign({ icon: Icon, tone, text }: { icon: LucideIcon; tone: Tone; text: string }): ReactNode {
  return (
    <span className="flex items-center gap-2">
      <Icon className={TONES[tone].text} />
      {text}
    </span>
  );
}

function State({ progress, isParked, run }: Standing & { readonly run: Run | undefined }): ReactNode {
  if (isParked) return <Sign icon={CircleX} tone="bad" text="Parked" />;
  if (!run) return <span className="text-muted">Not synced yet</span>;
  if (!progress) return run.isOpen && run.streams.length === 0 && <span className="text-muted">Waiting</span>;
  const { state, rows, resumedRows = 0, copiedRows = resumedRows + rows, estimatedRows } = progress;
  if (state === "gone") return <Sign icon={CircleSlash} tone="warn" text="Table is gone" />;
  if (state === "done" && !run.isContinuous) return <Sign icon={CircleCheck} tone="good" text="Done" />;
  if (!run.isRunning) return <span className="text-muted">{run.standstill}</span>;
  if (state === "done") return <Sign icon={CircleCheck} tone="good" text="Done for now" />;
  if (state === "waiting") return <Sign icon={CircleDashed} tone="neutral" text="Waiting" />;
  if (state === "streaming" && run.isContinuous) return <Sign icon={Activity} tone="good" text="Streaming" />;
  return (
    <>
      <span className="flex items-center gap-2">
        <span className="text-accent">
          <Spinner />
        </span>
        {state === "copying" ? "Copying" : "Reading changes"}
        {state === "copying" && <CopyBar table={progress} {...{ copiedRows, estimatedRows }} />}
      </span>
      {state === "copying" && (
        <span className="block pl-6 text-xs text-muted tabular-nums">
          <TimeLeft {...{ copiedRows, estimatedRows }} />
        </span>
      )}
    </>
  );
}

interface StreamRowProps extends Standing {
  readonly run: Run | undefined;
  /** Where its name leads. */
  readonly href?: string;
  /** Under its name. */
  readonly detail?: string;
  readonly mode?: ReactNode;
  readonly menu?: ReactNode;
}

export function StreamRow({ href, detail, mode, menu, ...standing }: StreamRowProps): ReactNode {
  const { stream, progress, run } = standing;
  const name = <StreamName namespace={stream.namespace} name={stream.name} />;
  const isPartial = run && !run.isOpen && progress?.state !== "done";
  return (
    <li className="grid min-h-11 grid-cols-[minmax(0,1fr)_auto_auto] items-center gap-x-4 py-1 pr-2 pl-4 @4xl:grid-cols-[minmax(0,1fr)_10rem_14rem_11rem_auto] @max-4xl:pb-2.5">
      <span className="py-1">
        {href ? (
          <Link href={href} className="rounded-sm hover:underline">
            {name}
          </Link>
        ) : (
          name
        )}
        <span className="block text-xs text-muted first-letter:uppercase">{detail}</span>
      </span>
      <span className="py-1 text-right text-muted @4xl:text-left @max-4xl:text-xs">{mode}</span>
      <span className="max-w-56 @max-4xl:order-1">
        <State {...standing} />
      </span>
      <span className="text-right tabular-nums @max-4xl:order-1">
        {progress && (
          <>
            {formatCount(isPartial ? progress.committedRows : progress.rows, "row")}{" "}
            <span className="hidden w-14 text-xs text-muted @lg:inline-block">
              {formatBytes(isPartial ? progress.committedBytes : progress.bytes)}
            </span>
          </>
        )}
      </span>
      <span>{menu}</span>
      {progress?.resumedRows ? (
        <p className="order-2 col-span-full pb-1.5 text-xs text-muted">
          The copy went on after {formatCount(progress.resumedRows, "row")} that an earlier job had read.
        </p>
      ) : null}
      {progress && progress.changedValues > 0 && (
        <p className="order-2 col-span-full pb-1.5 text-xs text-warn">
          {formatCount(progress.changedValues, "value")} did not arrive as the log held it. Each is noted in its row's
          _airbyte_meta.
        </p>
      )}
    </li>
  );
}
