import type { ConnectionSummary, JobSummary } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { Badge } from "../ui/tone.tsx";
import { stateOf } from "./troubles.ts";
import { useOpenIncidents } from "./use-open-incidents.ts";

interface StateBadgeProps {
  readonly connection: ConnectionSummary;
  readonly job: JobSummary | null | undefined;
}

/** For a page of one connection: it asks for that connection's incidents. */
export function StateBadge({ connection, job }: StateBadgeProps): ReactNode {
  const incidents = useOpenIncidents(connection.connectionId);
  const { label, tone } = stateOf({ ...connection, lastJob: job ?? null, incidents: incidents ?? [] });
  // Only the incidents can tell that all is well.
  if (tone === "good" && !incidents) return null;
  return <Badge tone={tone}>{label}</Badge>;
}
