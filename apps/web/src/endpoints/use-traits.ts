import type { Connection, Definition, Definitions, Stream, Traits } from "@rowtide/control/api-types";
import { useDefinitions } from "../api/queries.ts";
import { MIRROR } from "../streams/modes.ts";
import { ROLES, type Role, VIEW } from "./roles.ts";

export function definitionIn(definitions: Definitions | undefined, role: Role, type: string): Definition | undefined {
  return definitions?.[ROLES[role].definitions].find((definition) => definition.type === type);
}

export interface EndTraits {
  readonly source: Traits;
  readonly destination: Traits;
  /** Whether the destination holds a table that is meant to equal the source's, and both can be read. */
  readonly isComparable: (stream: Pick<Stream, "syncMode">) => boolean;
}

/** What the API says of a connection's two connectors. Until it has answered, they have no traits. */
export function useTraits(ends: Pick<Connection, "sourceType" | "destinationType">): EndTraits {
  const { data } = useDefinitions();
  const traitsOf = (role: Role): Traits => {
    const type = ends[`${role}Type`];
    return (type === VIEW ? data?.viewTraits : definitionIn(data, role, type)?.traits) ?? {};
  };
  const [source, destination] = [traitsOf("source"), traitsOf("destination")];
  const areQueried = Boolean(source.isQueried && destination.isQueried);
  return {
    source,
    destination,
    isComparable: ({ syncMode }) => areQueried && (syncMode === MIRROR || syncMode === "full_refresh_overwrite"),
  };
}
