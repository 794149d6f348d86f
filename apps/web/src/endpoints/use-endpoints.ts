import type { Destination, Source } from "@rowtide/control/api-types";
import type { UseQueryResult } from "@tanstack/react-query";
import { useDefinitions, useList } from "../api/queries.ts";
import { placeOf } from "./places.ts";
import { type Endpoint, ROLES, type Role } from "./roles.ts";

export function useEndpoints(role: Role): UseQueryResult<(Source | Destination)[]> {
  return useList(ROLES[role].path);
}

/** Gives a line such as "PostgreSQL · db.internal:5432/shop". */
export function useEndpointSummary(role: Role): (endpoint: Endpoint) => string {
  const { data } = useDefinitions();
  return (endpoint) => {
    const definition = data?.[ROLES[role].definitions].find(({ type }) => type === endpoint.type);
    return data && definition ? `${definition.title} · ${placeOf(endpoint, data.localRoot)}` : endpoint.type;
  };
}
