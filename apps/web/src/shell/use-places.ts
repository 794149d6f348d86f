import { Layers, type LucideIcon, Plus, Waypoints } from "lucide-react";
import { useConnections } from "../api/queries.ts";
import { connectionPage } from "../connections/addresses.ts";
import { stateOf } from "../connections/troubles.ts";
import { endpointPage, type Role, toEndpoint, VIEW } from "../endpoints/roles.ts";
import { useEndpoints } from "../endpoints/use-endpoints.ts";
import { iconOf } from "../ui/connector-icon.ts";
import { useViews, viewPage } from "../views/addresses.ts";
import { SECTIONS } from "./sections.ts";

interface Place {
  readonly href: string;
  readonly label: string;
  readonly icon: LucideIcon;
  readonly detail?: string;
}

interface Places {
  /** By their headings. */
  readonly groups: Readonly<Record<string, readonly Place[] | undefined>>;
  readonly isLoading: boolean;
  readonly error: Error | undefined;
}

const NEW_ITEMS = ["connection", "source", "destination", "view"].map((noun) => ({
  href: `/${noun}s/new`,
  label: `New ${noun}`,
  icon: Plus,
}));

/** Everything that has a page. */
export function usePlaces(): Places {
  const [connections, views] = [useConnections(), useViews()];
  const endpoints = { source: useEndpoints("source"), destination: useEndpoints("destination") };
  const queries = [connections, views, endpoints.source, endpoints.destination];
  const endpointsOf = (role: Role): Place[] | undefined =>
    endpoints[role].data
      ?.map(toEndpoint)
      .filter(({ type }) => type !== VIEW)
      .map(({ id, name, type }) => ({ href: endpointPage(role, id), label: name, icon: iconOf(type) }));
  return {
    groups: {
      Pages: SECTIONS,
      Connections: connections.data?.map((connection) => ({
        href: connectionPage(connection.connectionId),
        label: connection.name,
        icon: Waypoints,
        detail: stateOf(connection).label,
      })),
      Sources: endpointsOf("source"),
      Destinations: endpointsOf("destination"),
      Views: views.data?.map(({ viewId, name }) => ({ href: viewPage(viewId), label: name, icon: Layers })),
      Create: NEW_ITEMS,
    },
    isLoading: queries.some(({ isPending }) => isPending),
    error: queries.find(({ error }) => error)?.error ?? undefined,
  };
}
