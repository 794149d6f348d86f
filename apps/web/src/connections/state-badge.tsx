import type { ConnectionSummary, Incident, JobSummary } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { useList } from "../api/queries.ts";
import { Badge } from "../ui/tone.tsx";
import { stateOf } from "./troubles.ts";

interface StateBadgeProps {
  readonly connection: ConnectionSummary;
  readonly job: JobSummary | null | undefined;
}

/** For a page of one connection: it asks for that connection's incidents. */
export function StateBadge({ connection, job }: StateBadgeProps): ReactNode {
  const path = `/incidents?status=open&connectionId=${connection.connectionId}`;
  const incidents = useList<Incident>(path, { refetchInterval: 3000 }).data ?? [];
  const { label, tone } = stateOf({ ...connection, lastJob: job ?? null, incidents });
  return <Badge tone={tone}>{label}</Badge>;
}
