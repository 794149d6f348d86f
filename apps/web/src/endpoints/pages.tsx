"use client";

import type { CheckResult, Destination, Source } from "@rowtide/control/api-types";
import { useQueryClient } from "@tanstack/react-query";
import { ChevronRight, Plus } from "lucide-react";
import Link from "next/link";
import { useRouter } from "next/navigation";
import type { ReactNode } from "react";
import { useConnections, useDefinitions, useDeletion, useStored } from "../api/queries.ts";
import { ConnectionList } from "../connections/connection-list.tsx";
import { formatCount } from "../format.ts";
import { LinkButton } from "../ui/button.tsx";
import { DeleteButton } from "../ui/confirm.tsx";
import { ItemPage, useItemId } from "../ui/item-page.tsx";
import { Card, Empty, IconTile, PageHeader } from "../ui/layout.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { ErrorNotice, Notice } from "../ui/notice.tsx";
import { PagedList } from "../ui/pager.tsx";
import { EndpointForm } from "./endpoint-form.tsx";
import { NewEndpoint } from "./new-endpoint.tsx";
import { type Endpoint, endpointPage, endpointPath, iconOf, ROLES, type RoleProps, toEndpoint, VIEW } from "./roles.ts";
import { useEndpointSummary, useEndpoints } from "./use-endpoints.ts";

/** Carries the check that preceded a creation over to the next page. */
const firstCheckKey = (id: string): string[] => ["first check", id];

export function EndpointsPage({ as: role }: RoleProps): ReactNode {
  const { path, plural, purpose, icon } = ROLES[role];
  const summaryOf = useEndpointSummary(role);
  return (
    <>
      <PageHeader title={plural} description={purpose}>
        <LinkButton href={`${path}/new`} variant="primary" icon={Plus}>
          New {role}
        </LinkButton>
      </PageHeader>
      <Loaded query={useEndpoints(role)}>
        {(stored) => {
          const endpoints = stored.map(toEndpoint).filter(({ type }) => type !== VIEW);
          return (
            <div className="panel overflow-hidden">
              {endpoints.length === 0 && (
                <Empty
                  icon={icon}
                  title={`No ${role}s yet`}
                  description="Add one, and Rowtide tests it before saving."
                />
              )}
              <PagedList items={endpoints}>
                {(endpoint) => (
                  <li key={endpoint.id}>
                    <Link href={endpointPage(role, endpoint.id)} className="row-link flex items-center gap-3">
                      <IconTile icon={iconOf(endpoint.type)} />
                      <span className="min-w-0 flex-1 *:block *:truncate">
                        <span className="font-medium">{endpoint.name}</span>{" "}
                        <span className="text-xs text-muted">{summaryOf(endpoint)}</span>
                      </span>
                      <ChevronRight className="text-muted" />
                    </Link>
                  </li>
                )}
              </PagedList>
            </div>
          );
        }}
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
  const connections = useConnections().data?.filter((connection) => connection[`${role}Id`] === endpoint.id);
  const dependants = connections ? formatCount(connections.length, "connection") : "connections";
  const loss = connections?.length === 0 ? "" : `, and so are its ${dependants} and their job history`;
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
        {({ [ROLES[role].definitions]: definitions, unavailable }) => {
          const definition = definitions.find(({ type }) => type === endpoint.type);
          const fault = unavailable.find(({ type }) => type === endpoint.type);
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
