"use client";

import { useQuery } from "@tanstack/react-query";
import { Search } from "lucide-react";
import { type ReactNode, useState } from "react";
import { API_ROOT, api } from "../api/client.ts";
import { matchesSearch, SearchBox } from "../ui/form.tsx";
import { Card, Empty, PageHeader } from "../ui/layout.tsx";
import { Link } from "../ui/link.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { type Operation, operationsOf } from "./openapi.ts";
import { OperationRow } from "./operation-row.tsx";

/** What has a tag to itself, such as `/metrics`, is gathered at the end. */
function groupsOf(operations: readonly Operation[]): [title: string, operations: Operation[]][] {
  const byTag = [...new Set(operations.map(({ tags }) => tags[0]!))]
    .map((tag): [string, Operation[]] => [
      tag[0]!.toUpperCase() + tag.slice(1),
      operations.filter(({ tags }) => tags[0] === tag),
    ])
    .sort(([, a], [, b]) => b.length - a.length);
  return [
    ...byTag.filter(([, group]) => group.length > 1),
    ["Other", byTag.flatMap(([, group]) => (group.length > 1 ? [] : group))],
  ];
}

function Operations({ operations }: { readonly operations: readonly Operation[] }): ReactNode {
  const [search, setSearch] = useState("");
  const fits = ({ method, path, summary }: Operation): boolean => matchesSearch(search, `${method} ${path} ${summary}`);
  return (
    <>
      <SearchBox label="Search operations" value={search} onChange={setSearch} />
      {!operations.some(fits) && <Empty icon={Search} title="No operation fits the search" />}
      {groupsOf(operations)
        .filter(([, group]) => group.some(fits))
        .map(([title, group]) => (
          <Card key={title} title={title}>
            <ul className="divide-y">
              {group.filter(fits).map((operation) => (
                <OperationRow key={operation.operationId} operation={operation} />
              ))}
            </ul>
          </Card>
        ))}
    </>
  );
}

export function ReferencePage(): ReactNode {
  const query = useQuery({
    queryKey: ["operations"],
    queryFn: async () => operationsOf(await api("GET", "/openapi.json")),
  });
  const description = (
    <>
      All that these pages do, a script can do under <code className="text-xs text-ink">{API_ROOT}</code> with{" "}
      <Link href="/settings" className="link">
        a token
      </Link>
      .
    </>
  );
  return (
    <>
      <PageHeader title="API reference" description={description}>
        <a href={`${API_ROOT}/openapi.json`} target="_blank" rel="noreferrer" className="link">
          OpenAPI document
        </a>
      </PageHeader>
      <Loaded query={query}>{(operations) => <Operations operations={operations} />}</Loaded>
    </>
  );
}
