"use client";

import type { CheckResult, ConnectionOverview, Destination, Source } from "@rowtide/control/api-types";
import { useQueryClient } from "@tanstack/react-query";
import { ChevronRight, Plus } from "lucide-react";
import { useRouter } from "next/navigation";
import { type ReactNode, useState } from "react";
import { useConnections, useDefinitions, useDeletion, useStored } from "../api/queries.ts";
import { ConnectionList } from "../connections/connection-list.tsx";
import { formatCount } from "../format.ts";
import { listNames } from "../streams/selection.ts";
import { LinkButton } from "../ui/button.tsx";
import { DeleteButton } from "../ui/confirm.tsx";
import { iconOf } from "../ui/connector-icon.ts";
import { matchesSearch, SearchBox } from "../ui/form.tsx";
import { ItemPage, useItemId } from "../ui/item-page.tsx";
import { Card, Empty, IconTile, PageHeader } from "../ui/layout.tsx";
import { Link } from "../ui/link.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { ErrorNotice, Notice } from "../ui/notice.tsx";
import { PagedList } from "../ui/pager.tsx";
import { EndpointForm } from "./endpoint-form.tsx";
import { NewEndpoint } from "./new-endpoint.tsx";
import {
  type Endpoint,
  endpointPage,
  endpointPath,
  ROLES,
  type Role,
  type RoleProps,
  toEndpoint,
  VIEW,
} from "./roles.ts";
import { useEndpointSummary, useEndpoints } from "./use-endpoints.ts";
import { definitionIn } from "./use-traits.ts";

/** A list of no more than these needs no search. */
const FEW = 8;

/** Carries the check that preceded a creation over to the next page. */
const firstCheckKey = (id: string): string[] => ["first check", id];

function usersOf(connections: readonly ConnectionOverview[], role: Role, { id }: Endpoint): ConnectionOverview[] {
  return connections.filter((connection) => connection[`${role}Id`] === id);
}

function EndpointList({ as: role, endpoints }: RoleProps & { readonly endpoints: readonly Endpoint[] }): ReactNode {
  const { icon, path } = ROLES[role];
  const [search, setSearch] = useState("");
  const summaryOf = useEndpointSummary(role);
  const connections = useConnections().data;
  const found = endpoints.filter((endpoint) => matchesSearch(search, `${endpoint.name} ${summaryOf(endpoint)}`));
  const usage = (count: number): string => (count === 0 ? "Not in use" : formatCount(count, "connection"));
  return (
    <div className="panel overflow-hidden">
      {endpoints.length > FEW && (
        <div className="flex border-b px-4 py-3">
          <SearchBox label={`Search ${role}s`} value={search} onChange={setSearch} />
        </div>
      )}
      {endpoints.length === 0 ? (
        <Empty icon={icon} title={`No ${role}s yet`} description="Paste a URL, and Rowtide tests it before saving.">
          <LinkButton href={`${path}/new`}>Add a {role}</LinkButton>
        </Empty>
      ) : (
        found.length === 0 && <Empty icon={icon} title={`No ${role} fits the search`} />
      )}
      <PagedList key={search} items={found}>
        {(endpoint) => (
          <li key={endpoint.id}>
            <Link href={endpointPage(role, endpoint.id)} className="row-link flex items-center gap-3">
              <IconTile icon={iconOf(endpoint.type)} />
              <span className="min-w-0 flex-1 *:block *:truncate">
                <span className="font-medium">{endpoint.name}</span>{" "}
                <span className="text-xs text-muted">{summaryOf(endpoint)}</span>
              </span>
              <span className="text-xs text-muted @max-md:hidden">
                {connections && usage(usersOf(connections, role, endpoint).length)}
              </span>
              <ChevronRight className="text-muted" />
            </Link>
          </li>
        )}
      </PagedList>
    </div>
  );
}

export function EndpointsPage({ as: role }: RoleProps): ReactNode {
  const { path, plural, purpose } = ROLES[role];
  return (
    <>
      <PageHeader title={plural} description={purpose}>
        <LinkButton href={`${path}/new`} variant="primary" icon={Plus}>
          New {role}
        </LinkButton>
      </PageHeader>
      <Loaded query={useEndpoints(role)}>
        {(stored) => <EndpointList as={role} endpoints={stored.map(toEndpoint).filter(({ type }) => type !== VIEW)} />}
      </Loaded>
    </>
  );
}

export function NewEndpointPage({ as: role }: RoleProps): ReactNode {
  const client = useQueryClient();
  const router = useRouter();
  const { path, plural } = ROLES[role];
  return (
    <>
      <PageHeader title={`New ${role}`} parent={{ href: path, label: plural }} />
      <NewEndpoint
        as={role}
        onSaved={({ id }, result) => {
          client.setQueryData(firstCheckKey(id), result);
          router.replace(endpointPage(role, id));
        }}
      />
    </>
  );
}

export function EndpointPage({ as: role }: RoleProps): ReactNode {
  const query = useStored<Source | Destination>(endpointPath(role, useItemId()));
  return (
    <ItemPage noun={role} parent={{ href: ROLES[role].path, label: ROLES[role].plural }} query={query}>
      {(stored) => <EndpointDetails key={toEndpoint(stored).id} as={role} endpoint={toEndpoint(stored)} />}
    </ItemPage>
  );
}

function EndpointDetails({ as: role, endpoint }: RoleProps & { readonly endpoint: Endpoint }): ReactNode {
  const { path, plural } = ROLES[role];
  const client = useQueryClient();
  const summaryOf = useEndpointSummary(role);
  const all = useConnections().data;
  const connections = all && usersOf(all, role, endpoint);
  const names = listNames(connections?.map(({ name }) => ({ namespace: "", name })) ?? []);
  const dependants = connections ? `${formatCount(connections.length, "connection")} (${names})` : "connections";
  const loss =
    connections?.length === 0
      ? ""
      : `, and so are its ${dependants}, with the job history and the place in the source's log`;
  return (
    <>
      <PageHeader title={endpoint.name} description={summaryOf(endpoint)} parent={{ href: path, label: plural }}>
        <DeleteButton
          verb="Delete"
          title={`Delete ${endpoint.name}?`}
          consequence={`Its settings and stored credentials are lost${loss}. Data that was already synced stays where it is.`}
          run={useDeletion(endpointPath(role, endpoint.id), path)}
        />
        <LinkButton href={`/connections/new?${role}Id=${endpoint.id}`} icon={Plus}>
          New connection
        </LinkButton>
      </PageHeader>
      <Loaded query={useDefinitions()}>
        {(definitions) => {
          const definition = definitionIn(definitions, role, endpoint.type);
          const fault = definitions.unavailable.find(({ type }) => type === endpoint.type);
          if (fault) return <ErrorNotice error={fault} tone="warn" />;
          if (!definition) return <Notice tone="warn" title={`This Rowtide has no ${endpoint.type} connector.`} />;
          return (
            <EndpointForm
              as={role}
              definition={definition}
              stored={endpoint}
              earlierResult={client.getQueryData<CheckResult>(firstCheckKey(endpoint.id))}
              onSaved={() => client.removeQueries({ queryKey: firstCheckKey(endpoint.id) })}
            />
          );
        }}
      </Loaded>
      {connections && connections.length > 0 && (
        <Card title="Connections">
          <ConnectionList connections={connections} />
        </Card>
      )}
    </>
  );
}
