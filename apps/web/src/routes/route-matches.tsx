import type { RoutePreview } from "@rowtide/control/api-types";
import { ArrowRight } from "lucide-react";
import type { ReactNode } from "react";
import { formatCount } from "../format.ts";
import { fullName, listNames } from "../streams/selection.ts";
import { Badge } from "../ui/tone.tsx";

const MOST_TARGETS = 50;
const MOST_NAMES = 12;

type Routed = RoutePreview["data"][number];

/** The tables that go to each name. Several routes may lead to one. */
function byTarget({ data }: RoutePreview): Map<string, Routed[]> {
  const targets = new Map<string, Routed[]>();
  for (const table of data) {
    if (!table.target) continue;
    const name = fullName({ namespace: "", ...table.target });
    if (!targets.has(name)) targets.set(name, []);
    targets.get(name)!.push(table);
  }
  return targets;
}

export function RouteMatches({
  preview,
  route,
}: {
  readonly preview: RoutePreview;
  readonly route: number;
}): ReactNode {
  const isOwn = (table: Routed): boolean => table.route === route;
  const targets = [...byTarget(preview)].filter(([, tables]) => tables.some(isOwn));
  return (
    <div role="status" className="space-y-1.5 border-t pt-2.5 text-xs">
      {targets.length === 0 ? (
        <p className="font-medium text-warn">
          It matches none of the chosen tables{route > 0 && " that earlier routes leave"}.
        </p>
      ) : (
        <p className="text-muted">It matches {formatCount(preview.data.filter(isOwn).length, "table")}:</p>
      )}
      <ul className="space-y-1.5">
        {targets.slice(0, MOST_TARGETS).map(([name, tables]) => (
          <li key={name} className="flex flex-wrap items-center gap-x-2 gap-y-1 wrap-anywhere">
            <span>{listNames(tables.filter(isOwn), MOST_NAMES)}</span>
            <ArrowRight role="img" aria-label="to" className="size-3.5 text-muted" />
            <b className="font-medium">{name}</b>
            {tables.length > 1 && <Badge tone="good">{formatCount(tables.length, "shard")} merged</Badge>}
          </li>
        ))}
        {targets.length > MOST_TARGETS && (
          <li className="text-muted">and {formatCount(targets.length - MOST_TARGETS, "more name")}</li>
        )}
      </ul>
    </div>
  );
}
