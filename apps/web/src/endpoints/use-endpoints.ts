import type { Definition, Destination, Source } from "@rowtide/control/api-types";
import type { UseQueryResult } from "@tanstack/react-query";
import { useDefinitions, useList } from "../api/queries.ts";
import { type Endpoint, ROLES, type Role } from "./roles.ts";

export function useEndpoints(role: Role): UseQueryResult<(Source | Destination)[]> {
  return useList(ROLES[role].path);
}

/** Gives a line such as "PostgreSQL · db.internal:5432/shop". */
export function useEndpointSummary(role: Role): (endpoint: Endpoint) => string {
  const definitions: readonly Definition[] | undefined = useDefinitions().data?.[ROLES[role].definitions];
  return ({ type, configuration: { host, port, database, destination_path: path } }) => {
    const title = definitions?.find((definition) => definition.type === type)?.title ?? type;
    // A host that is a path is the folder of a Unix socket, which says little.
    const place = host ? (String(host).startsWith("/") ? database : `${host}:${port}/${database}`) : path;
    return place ? `${title} · ${place}` : title;
  };
}
