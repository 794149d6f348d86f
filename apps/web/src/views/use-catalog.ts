import type { StreamProperties, View } from "@rowtide/control/api-types";
import { type UseQueryResult, useQueries } from "@tanstack/react-query";
import { useState } from "react";
import { useDefinitions } from "../api/queries.ts";
import { type Endpoint, toEndpoint, VIEW } from "../endpoints/roles.ts";
import { useEndpoints } from "../endpoints/use-endpoints.ts";
import { hasLog } from "../streams/modes.ts";
import { nameOf } from "../streams/selection.ts";
import { tablesQuery } from "../streams/stream-picker.tsx";
import { useViews } from "./addresses.ts";
import type { Table } from "./inputs.ts";

/** With more sources than this, only those that the user ticks are asked for their tables. */
const FEW_SOURCES = 5;

export interface SourceTables {
  readonly source: Endpoint;
  readonly isTicked: boolean;
  readonly query: UseQueryResult<StreamProperties[]>;
  readonly tables: readonly Table[];
}

export interface Catalog {
  readonly sources: readonly SourceTables[];
  readonly views: readonly Table[];
  readonly tables: readonly Table[];
  readonly isLoading: boolean;
  readonly error: Error | null;
  readonly tick: (sourceId: string, isTicked: boolean) => void;
}

function tablesOf({ id, name, type }: Endpoint, streams: readonly StreamProperties[] = []): Table[] {
  const source = { sourceId: id, sourceName: name, sourceType: type };
  return streams.filter(hasLog).map((stream) => ({ ...source, ...nameOf(stream), columns: stream.columns }));
}

function resultOf({ sourceId, namespace, name, columns }: View): Table {
  return { sourceId, sourceName: "View", sourceType: VIEW, namespace, name, columns };
}

/** What a view can read: the ticked sources' tables whose changes can be captured, and the other views. */
export function useCatalog(stored: View | undefined): Catalog {
  const [endpoints, allViews, definitions] = [useEndpoints("source"), useViews(), useDefinitions()];
  const [ticks, setTicks] = useState<Readonly<Record<string, boolean>>>({});
  const native = definitions.data?.sources.filter(({ installed }) => !installed).map(({ type }) => type);
  const offered = (endpoints.data ?? []).map(toEndpoint).filter(({ type }) => native?.includes(type));
  const isTicked = ({ id }: Endpoint): boolean =>
    ticks[id] ?? (offered.length <= FEW_SOURCES || Boolean(stored?.inputs.some(({ sourceId }) => sourceId === id)));
  const queries = useQueries({
    queries: offered.map((source) => ({ ...tablesQuery({ sourceId: source.id }), enabled: isTicked(source) })),
  });
  const sources = offered.map((source, index) => {
    const query = queries[index]!;
    return { source, query, isTicked: isTicked(source), tables: isTicked(source) ? tablesOf(source, query.data) : [] };
  });
  const views = (allViews.data ?? []).filter(({ viewId }) => viewId !== stored?.viewId).map(resultOf);
  return {
    sources,
    views,
    tables: [...sources.flatMap(({ tables }) => tables), ...views],
    isLoading: [endpoints, allViews, definitions, ...queries].some(({ isLoading }) => isLoading),
    error: endpoints.error ?? definitions.error ?? allViews.error,
    tick: (sourceId, isOn) => setTicks({ ...ticks, [sourceId]: isOn }),
  };
}
