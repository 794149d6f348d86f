import type { ConnectionOverview, View } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { useStored } from "../api/queries.ts";
import { formatCount, formatNumber } from "../format.ts";
import { Link } from "../ui/link.tsx";
import { ErrorNotice } from "../ui/notice.tsx";
import { Sparkline } from "../ui/sparkline.tsx";
import { TONES, type Tone } from "../ui/tone.tsx";
import { useViews, viewPage } from "../views/addresses.ts";
import { stateOf } from "../views/view-state.tsx";
import { isStuck, useCleanups } from "./stuck-cleanups.tsx";
import type { Health } from "./troubles.ts";

interface VerdictProps {
  readonly connections: readonly ConnectionOverview[];
  readonly byHealth: Readonly<Record<Health, readonly unknown[]>>;
  /** The connections are as they were before a request failed. */
  readonly isOutdated: boolean;
}

/** What is known of all that is not a connection. */
interface Surroundings {
  readonly isHalted: boolean;
  readonly troubledViews: number;
  readonly stuckSlots: number;
  readonly isLoading: boolean;
  readonly isUnreadable: boolean;
}

function judge({ connections, byHealth, isOutdated }: VerdictProps, around: Surroundings): [Tone, string] {
  if (isOutdated) return ["neutral", "This is the last known state"];
  if (around.isHalted) return ["bad", "Nothing can sync now"];
  const troubled = Object.entries({
    connection: byHealth.failing.length + byHealth["at risk"].length,
    view: around.troubledViews,
    "replication slot": around.stuckSlots,
  }).filter(([, count]) => count > 0);
  if (troubled.length > 0) {
    const subjects = troubled.map(([noun, count]) => formatCount(count, noun)).join(" and ");
    const verb = troubled.length === 1 && troubled[0]![1] === 1 ? "needs" : "need";
    return [byHealth.failing.length > 0 ? "bad" : "warn", `${subjects} ${verb} attention`];
  }
  if (around.isUnreadable) return ["warn", "Not everything could be checked"];
  if (around.isLoading) return ["neutral", "Checking…"];
  if (byHealth.paused.length === connections.length) return ["neutral", "Every connection is paused"];
  return ["good", "Everything is fine"];
}

/** A view that is live can still hold too much of its source's log. */
function troubleOfView(view: View): string | undefined {
  const { label, tone } = stateOf(view);
  if (tone === "warn" || tone === "bad") return view.error?.message ?? label;
  return view.feeds.map(({ sourceLog }) => sourceLog?.warning?.message).find(Boolean);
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

/** The answer to "is everything fine?", which takes in the workers, the views and left-over slots as well. */
export function Verdict(props: VerdictProps): ReactNode {
  const { connections, byHealth, isOutdated } = props;
  const health = useStored("/health", { refetchInterval: 5000 });
  const [allViews, cleanups] = [useViews(5000), useCleanups()];
  const views = allViews.data?.filter(troubleOfView) ?? [];
  const error = health.error ?? allViews.error ?? cleanups.error;
  const [tone, verdict] = judge(props, {
    isHalted: health.isError,
    troubledViews: views.length,
    stuckSlots: cleanups.data?.filter(isStuck).length ?? 0,
    isLoading: health.isPending || allViews.isPending || cleanups.isPending,
    isUnreadable: Boolean(error),
  });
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
              : {troubleOfView(view)}
            </p>
          ))}
        </div>
        <LastHour connections={connections} />
      </div>
      {!isOutdated && <ErrorNotice error={error} />}
    </>
  );
}
