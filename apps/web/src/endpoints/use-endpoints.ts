import type { Destination, Source } from "@rowtide/control/api-types";
import type { UseQueryResult } from "@tanstack/react-query";
import { useDefinitions, useList, useStored } from "../api/queries.ts";
import { placeOf } from "./places.ts";
import { type Endpoint, endpointPath, ROLES, type Role, VIEW } from "./roles.ts";
import { definitionIn } from "./use-traits.ts";

export function useEndpoints(role: Role): UseQueryResult<(Source | Destination)[]> {
  return useList(ROLES[role].path);
}

/** Gives a line such as "PostgreSQL · db.internal:5432/shop". */
export function useEndpointSummary(role: Role): (endpoint: Endpoint) => string {
  const { data } = useDefinitions();
  return (endpoint) => {
    if (endpoint.type === VIEW) return "A live SQL view";
    const definition = definitionIn(data, role, endpoint.type);
    if (!data || !definition) return endpoint.type;
    return `${definition.title} · ${definition.installed ? "Airbyte connector" : placeOf(endpoint, data.localRoot)}`;
  };
}

/** Whether the destination is sent messages, as opposed to holding rows. */
export function useTakesEvents(destinationId: string): boolean {
  return (
    useStored<Destination>(endpointPath("destination", destinationId), { refetchOnMount: false }).data?.takesEvents ??
    false
  );
}
