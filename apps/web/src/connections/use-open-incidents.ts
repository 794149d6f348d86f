import type { Incident } from "@rowtide/control/api-types";
import { useList } from "../api/queries.ts";

export function useOpenIncidents(connectionId: string): Incident[] {
  return useList<Incident>(`/incidents?status=open&connectionId=${connectionId}`, { refetchInterval: 3000 }).data ?? [];
}
