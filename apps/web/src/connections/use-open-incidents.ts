import type { Incident } from "@rowtide/control/api-types";
import { useList } from "../api/queries.ts";
import { openIncidentsPath } from "./addresses.ts";

/** Undefined until they are read. */
export function useOpenIncidents(connectionId: string): Incident[] | undefined {
  return useList<Incident>(openIncidentsPath(connectionId), { refetchInterval: 3000 }).data;
}
