import type { ConnectionOverview } from "@rowtide/control/api-types";
import { ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import { formatCount } from "../format.ts";
import { iconOf } from "../ui/connector-icon.ts";
import { Link } from "../ui/link.tsx";
import { Remark } from "../ui/notice.tsx";
import { PagedList } from "../ui/pager.tsx";
import { Badge } from "../ui/tone.tsx";
import { TwoLines } from "../ui/two-lines.tsx";
import { connectionPage } from "./addresses.ts";
import { FIGURES, type OverviewProps } from "./connection-figures.tsx";
import { riskOf, stateOf, troubleOf } from "./troubles.ts";

const COLUMNS = "gap-x-3 @4xl:grid-cols-[minmax(0,1fr)_7.75rem_6.75rem_5rem_6rem_5.75rem_5.75rem]";

function Ends({ connection }: OverviewProps): ReactNode {
  const [From, To] = [iconOf(connection.sourceType), iconOf(connection.destinationType)];
  return (
    <span className="flex h-9 shrink-0 items-center rounded-lg border bg-canvas px-1.5 text-muted">
      <From />
      <ChevronRight className="size-2.5" />
      <To />
    </span>
  );
}

function ConnectionRow({ connection }: OverviewProps): ReactNode {
  const { connectionId, name, sourceName, destinationName, streamCount } = connection;
  const route = `${sourceName} → ${destinationName}`;
  const streams = formatCount(streamCount, "stream");
  const { label, tone } = stateOf(connection);
  const [trouble, risk] = [troubleOf(connection), riskOf(connection)];
  return (
    <li className="last:*:rounded-b-xl">
      <Link
        href={connectionPage(connectionId)}
        className={`row-link grid grid-cols-3 items-start gap-y-2.5 @xl:grid-cols-5 ${COLUMNS}`}
      >
        <span className="col-span-full flex items-center justify-between gap-3 @4xl:contents">
          <span className="flex min-w-0 items-center gap-3" title={name}>
            <Ends connection={connection} />
            <TwoLines
              first={<b className="font-medium">{name}</b>}
              second={name === route ? streams : `${route} · ${streams}`}
            />
          </span>
          <span className="flex self-center">
            <Badge tone={tone}>{label}</Badge>{" "}
          </span>
        </span>
        {Object.entries(FIGURES).map(([heading, Figure]) => (
          <span key={heading} className="min-w-0 self-stretch tabular-nums @4xl:content-center">
            <span className="text-xs text-muted @4xl:sr-only">{heading} </span>
            <Figure connection={connection} />
          </span>
        ))}
        {trouble && <Remark tone={tone === "warn" ? tone : "bad"} text={trouble} />}
        {risk && <Remark tone={connection.sourceLog?.level === "critical" ? "bad" : "warn"} text={risk} />}
      </Link>
    </li>
  );
}

export function ConnectionList({ connections }: { readonly connections: readonly ConnectionOverview[] }): ReactNode {
  if (connections.length === 0) return null;
  return (
    <>
      {/* Each row repeats these for screen readers and narrow screens. */}
      <div
        aria-hidden
        className={`hidden border-b bg-canvas px-4 py-2 text-xs font-medium text-muted @4xl:grid ${COLUMNS}`}
      >
        {["Connection", "State", ...Object.keys(FIGURES)].map((heading) => (
          <span key={heading}>{heading}</span>
        ))}
      </div>
      <PagedList items={connections}>
        {(connection) => <ConnectionRow key={connection.connectionId} connection={connection} />}
      </PagedList>
    </>
  );
}
