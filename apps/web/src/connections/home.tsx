"use client";

import type { ConnectionOverview } from "@rowtide/control/api-types";
import { Plus, Search } from "lucide-react";
import { useSearchParams } from "next/navigation";
import { type ReactNode, useState } from "react";
import { useConnections } from "../api/queries.ts";
import { Button, LinkButton } from "../ui/button.tsx";
import { matchesSearch, SearchBox } from "../ui/form.tsx";
import { Empty, PageHeader } from "../ui/layout.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { Segmented } from "../ui/segmented.tsx";
import { ConnectionList } from "./connection-list.tsx";
import { StuckCleanups } from "./stuck-cleanups.tsx";
import { HEALTHS, type Health, healthOf } from "./troubles.ts";
import { Verdict } from "./verdict.tsx";
import { Welcome } from "./welcome.tsx";

const FILTERS = {
  All: HEALTHS,
  Attention: ["failing", "at risk"],
  Fine: ["fine"],
  Paused: ["paused"],
} as const;

type Filter = keyof typeof FILTERS;
type ByHealth = Record<Health, ConnectionOverview[]>;

function groupByHealth(connections: readonly ConnectionOverview[]): ByHealth {
  const groups: ByHealth = { failing: [], "at risk": [], fine: [], paused: [] };
  for (const connection of connections) groups[healthOf(connection)].push(connection);
  return groups;
}

/** It is in the address, so that Back from a connection leads to the same list. */
function useFilter(): [Filter, (filter: Filter) => void] {
  const asked = useSearchParams().get("show");
  const filter = (Object.keys(FILTERS) as Filter[]).find((name) => name.toLowerCase() === asked) ?? "All";
  return [filter, (chosen) => history.replaceState(null, "", chosen === "All" ? "/" : `?show=${chosen.toLowerCase()}`)];
}

function FilteredList({ byHealth }: { readonly byHealth: ByHealth }): ReactNode {
  const [search, setSearch] = useState("");
  const [filter, setFilter] = useFilter();
  const within = (chosen: Filter): ConnectionOverview[] => FILTERS[chosen].flatMap((health) => byHealth[health]);
  const found = within(filter).filter(({ name, sourceName, destinationName }) =>
    matchesSearch(search, `${name} ${sourceName} ${destinationName}`),
  );
  const options = (Object.keys(FILTERS) as Filter[]).map((value) => ({
    value,
    label: value,
    count: within(value).length,
  }));
  const showAll = (): void => {
    setSearch("");
    setFilter("All");
  };
  return (
    <div className="panel">
      <div className="flex flex-wrap items-center justify-between gap-3 border-b p-3">
        <Segmented label="Show connections" options={options} value={filter} onChange={setFilter} />
        <div className="grow @2xl:max-w-72">
          <SearchBox label="Search connections" value={search} onChange={setSearch} />
        </div>
      </div>
      {found.length === 0 && (
        <Empty icon={Search} title={`No connection fits the ${search ? "search" : "filter"}`}>
          <Button onClick={showAll}>Show all</Button>
        </Empty>
      )}
      <ConnectionList key={filter + search} connections={found} />
    </div>
  );
}

export function Home(): ReactNode {
  const query = useConnections();
  if (query.data?.length === 0 && !query.isError) {
    return (
      <>
        <StuckCleanups />
        <Welcome />
      </>
    );
  }
  return (
    <>
      <PageHeader title="Connections">
        <LinkButton href="/connections/new" variant="primary" icon={Plus}>
          New connection
        </LinkButton>
      </PageHeader>
      <StuckCleanups />
      <Loaded query={query}>
        {(connections) => {
          const byHealth = groupByHealth(connections);
          return (
            connections.length > 0 && (
              <>
                <Verdict connections={connections} byHealth={byHealth} isOutdated={query.isError} />
                <FilteredList byHealth={byHealth} />
              </>
            )
          );
        }}
      </Loaded>
    </>
  );
}
