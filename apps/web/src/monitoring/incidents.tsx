import type { Incident } from "@rowtide/control/api-types";
import { CircleCheck } from "lucide-react";
import { type ReactNode, useState } from "react";
import { usePages } from "../api/queries.ts";
import { connectionPage } from "../connections/addresses.ts";
import { Card, Empty } from "../ui/layout.tsx";
import { Link } from "../ui/link.tsx";
import { Prose } from "../ui/notice.tsx";
import { ServerList } from "../ui/pager.tsx";
import { RelativeTime } from "../ui/relative-time.tsx";
import { Segmented } from "../ui/segmented.tsx";
import { Badge, TONES } from "../ui/tone.tsx";
import { EVENTS } from "./events.ts";
import { standingOf } from "./incident-standing.ts";

const FILTERS = [
  { value: "", label: "All" },
  { value: "open", label: "Open" },
  { value: "resolved", label: "Resolved" },
];
const POLLING = { refetchInterval: 3000 };

function IncidentRow({ incident }: { readonly incident: Incident }): ReactNode {
  const { kind, connectionId, connectionName, message, hint, openedAt, resolvedAt } = incident;
  const { label, tone, lasted } = standingOf(incident);
  const { icon: Icon, text } = TONES[tone];
  return (
    <li className="relative space-y-1 py-3 pr-4 pl-11">
      <Icon className={`absolute top-3.5 left-4 ${text}`} />
      <div className="flex flex-wrap items-center gap-x-3 gap-y-1">
        <p className="mr-auto min-w-0 font-medium">
          {EVENTS[kind]}
          {" · "}
          <Link href={connectionPage(connectionId, kind === "verification" ? kind : undefined)} className="link">
            {connectionName}
          </Link>
        </p>
        <p className="flex items-center gap-3 text-xs text-muted">
          <span>
            <RelativeTime instant={openedAt} />
            {lasted && `, for ${lasted}`}
          </span>
          <Badge tone={tone}>{label}</Badge>
        </p>
      </div>
      <p className={resolvedAt ? "text-muted" : ""}>{message}</p>
      {!resolvedAt && (
        <p className="text-xs whitespace-pre-line text-muted">
          <Prose text={hint} />
        </p>
      )}
    </li>
  );
}

export function AllIncidents(): ReactNode {
  const [status, setStatus] = useState("");
  const paging = usePages<Incident>("/incidents", status ? { status } : {}, 10, POLLING);
  const empty = (
    <Empty
      icon={CircleCheck}
      title={status ? `No ${status} incidents` : "No incidents"}
      description="One opens when a connection fails, falls behind, holds too much of the source's log or no longer matches it."
    />
  );
  return (
    <Card
      title="Incidents"
      action={<Segmented label="Show incidents" options={FILTERS} value={status} onChange={setStatus} />}
    >
      <ServerList paging={paging} empty={empty}>
        {(incident) => <IncidentRow key={incident.incidentId} incident={incident} />}
      </ServerList>
    </Card>
  );
}
