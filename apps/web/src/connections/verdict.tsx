import type { ConnectionOverview } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { useStored } from "../api/queries.ts";
import { formatCount, formatNumber } from "../format.ts";
import { Link } from "../ui/link.tsx";
import { ErrorNotice } from "../ui/notice.tsx";
import { Sparkline } from "../ui/sparkline.tsx";
import { TONES, type Tone } from "../ui/tone.tsx";
import { useViews, viewPage } from "../views/addresses.ts";
import { stateOf } from "../views/view-state.tsx";
import type { Health } from "./troubles.ts";

interface VerdictProps {
  readonly connections: readonly ConnectionOverview[];
  readonly byHealth: Readonly<Record<Health, readonly unknown[]>>;
  /** The connections are as they were before a request failed. */
  readonly isOutdated: boolean;
}

function judge({ connections, byHealth, isOutdated }: VerdictProps, views: number, isHalted: boolean): [Tone, string] {
  const troubled = byHealth.failing.length + byHealth["at risk"].length;
  if (isOutdated) return ["neutral", "This is the last known state"];
  if (isHalted) return ["bad", "Nothing can sync now"];
  if (troubled + views > 0) {
    const subjects = [troubled && formatCount(troubled, "connection"), views && formatCount(views, "view")];
    const verb = troubled + views === 1 ? "needs" : "need";
    return [
      byHealth.failing.length > 0 ? "bad" : "warn",
      `${subjects.filter(Boolean).join(" and ")} ${verb} attention`,
    ];
  }
  if (byHealth.paused.length === connections.length) return ["neutral", "Every connection is paused"];
  return ["good", "Everything is fine"];
}

function LastHour({ connections }: Pick<VerdictProps, "connections">): ReactNode {
  const minutes = connections[0]!.recentRows.map((_, minute) =>
    connections.reduce((sum, { recentRows }) => sum + recentRows[minute]!, 0),
  );
  return (
    <div className="flex items-end gap-5 @max-2xl:w-full">
      <p className="shrink-0 text-xs text-muted @2xl:text-right">
        <b className="block text-lg font-semibold tracking-tight text-ink tabular-nums">
          {formatNumber(minutes.reduce((sum, rows) => sum + rows, 0))}
        </b>{" "}
        rows in the last hour
      </p>
      <Sparkline counts={minutes} stepsInBar={2} className="mb-1 h-9 min-w-0 flex-1 @2xl:w-48 @2xl:flex-none" />
    </div>
  );
}

/** The answer to "is everything fine?", which takes in the workers and the views as well. */
export function Verdict(props: VerdictProps): ReactNode {
  const { connections, byHealth, isOutdated } = props;
  const halt = useStored("/health", { refetchInterval: 5000 }).error;
  const views = useViews(5000).data?.filter((view) => ["warn", "bad"].includes(stateOf(view).tone)) ?? [];
  const [tone, verdict] = judge(props, views.length, Boolean(halt));
  const { icon: Icon, text, wash } = TONES[tone];
  const counts = [
    formatCount(connections.length, "connection"),
    `${byHealth.failing.length || "none"} failing`,
    ...(["at risk", "paused"] as const).flatMap((health) =>
      byHealth[health].length > 0 ? `${byHealth[health].length} ${health}` : [],
    ),
  ];
  return (
    <>
      <div className="panel flex flex-wrap items-center gap-4 p-4 @2xl:p-5">
        <span className={`grid size-11 shrink-0 place-items-center rounded-full border ${text} ${wash}`}>
          <Icon className="size-5" />
        </span>
        <div className="min-w-0 flex-1">
          <h2 aria-live="polite" className="text-base @lg:text-lg font-semibold tracking-tight">
            {verdict}
          </h2>
          <p className="text-muted">{counts.join(", ")}.</p>
          {views.map((view) => (
            <p key={view.viewId} className="text-muted">
              <Link href={viewPage(view.viewId)} className="link">
                {view.name}
              </Link>
              : {view.error?.message ?? stateOf(view).label}
            </p>
          ))}
        </div>
        <LastHour connections={connections} />
      </div>
      {!isOutdated && <ErrorNotice error={halt} />}
    </>
  );
}
