import type { StreamProperties } from "@rowtide/control/api-types";
import { type UseQueryOptions, type UseQueryResult, useQuery } from "@tanstack/react-query";
import { RefreshCw, Table2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api } from "../api/client.ts";
import { useTakesEvents } from "../endpoints/use-endpoints.ts";
import { formatCount, formatNumber } from "../format.ts";
import { Button } from "../ui/button.tsx";
import { matchesSearch, SearchBox } from "../ui/form.tsx";
import { Empty } from "../ui/layout.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { LongList } from "../ui/long-list.tsx";
import { Notice } from "../ui/notice.tsx";
import { Segmented } from "../ui/segmented.tsx";
import { BulkEdit } from "./bulk-edit.tsx";
import { ModeLegend } from "./mode-legend.tsx";
import {
  defaultChoice,
  fullName,
  keyOf,
  listNames,
  nameOf,
  type Selection,
  type StreamChoice,
  streamKey,
} from "./selection.ts";
import { type Panel, StreamRow } from "./stream-row.tsx";

/** Discovery costs the source work, so it runs once for each visit unless the user asks again. */
export function tablesQuery(ends: { sourceId: string; destinationId?: string }): UseQueryOptions<StreamProperties[]> {
  return {
    queryKey: ["tables", ends],
    queryFn: () => api<StreamProperties[]>("GET", `/streams?${new URLSearchParams(ends)}`),
    staleTime: Number.POSITIVE_INFINITY,
    gcTime: 0,
  };
}

export function useTables(
  sourceId: string,
  destinationId: string,
  enabled: boolean,
): UseQueryResult<StreamProperties[]> {
  return useQuery({ ...tablesQuery({ sourceId, destinationId }), enabled });
}

interface StreamPickerProps {
  readonly tables: UseQueryResult<StreamProperties[]>;
  readonly destinationId: string;
  readonly selection: Selection;
  readonly onChange: (selection: Selection) => void;
}

type Edit = (table: StreamProperties, choice: StreamChoice | undefined) => StreamChoice | undefined;

const ROW_HEIGHT = 49;

const FILTERS = {
  All: () => true,
  Selected: (table, selection) => selection.has(keyOf(table)),
  "Left out": (table, selection) => !selection.has(keyOf(table)),
  "No CDC": ({ captureObstacle }) => Boolean(captureObstacle),
} satisfies Record<string, (table: StreamProperties, selection: Selection) => boolean>;
type Filter = keyof typeof FILTERS;

export function StreamPicker(props: StreamPickerProps): ReactNode {
  const takesEvents = useTakesEvents(props.destinationId);
  return (
    <Loaded query={props.tables} label="Reading the source's tables">
      {(all) => (
        <>
          <VanishedStreams all={all} {...props} />
          <ModeLegend all={all} selection={props.selection} takesEvents={takesEvents} />
          <TableList all={all} takesEvents={takesEvents} {...props} />
        </>
      )}
    </Loaded>
  );
}

interface Events {
  readonly takesEvents: boolean;
}

interface Discovered {
  readonly all: readonly StreamProperties[];
}

function TableList({
  all,
  tables,
  takesEvents,
  selection,
  onChange,
}: StreamPickerProps & Discovered & Events): ReactNode {
  const [search, setSearch] = useState("");
  // It filters by the selection as it was, so that a row does not vanish under the hand that unticks it.
  const [{ filter, basis }, setFilter] = useState({ filter: "All" as Filter, basis: selection });
  // A row that is scrolled away is not drawn, and could not remember this.
  const [panels, setPanels] = useState<Readonly<Record<string, readonly Panel[]>>>({});
  const found = all.filter((table) => FILTERS[filter](table, basis) && matchesSearch(search, fullName(nameOf(table))));
  const selected = all.filter((table) => FILTERS.Selected(table, selection));
  const rows = selected.reduce((sum, { estimatedRows = 0 }) => sum + estimatedRows, 0);
  const filters = (Object.keys(FILTERS) as Filter[]).filter((name) => name !== "No CDC" || all.some(FILTERS[name]));
  const chosen = found.filter((table) => selection.has(keyOf(table)));
  const hasAll = found.length > 0 && chosen.length === found.length;

  function apply(targets: readonly StreamProperties[], edit: Edit): void {
    const next = new Map(selection);
    for (const table of targets) {
      const choice = edit(table, selection.get(keyOf(table)));
      if (choice) next.set(keyOf(table), choice);
      else next.delete(keyOf(table));
    }
    onChange(next);
  }

  return (
    <div className="panel">
      <div className="flex flex-wrap items-center gap-2 border-b px-4 py-3">
        <SearchBox label="Search tables" value={search} onChange={setSearch} />
        <Segmented
          label="Show"
          options={filters.map((value) => ({ value, label: value }))}
          value={filter}
          onChange={(value) => setFilter({ filter: value, basis: selection })}
        />
        <Button icon={RefreshCw} busy={tables.isFetching} onClick={() => tables.refetch()}>
          Reload
        </Button>
      </div>
      <div className="flex flex-wrap items-center gap-3 border-b bg-sunken/60 px-4 py-2.5">
        <label className="flex cursor-pointer items-center gap-3 font-medium">
          <input
            type="checkbox"
            ref={(box) => {
              if (box) box.indeterminate = chosen.length > 0 && !hasAll;
            }}
            checked={hasAll}
            onChange={() => apply(found, (table, choice) => (hasAll ? undefined : (choice ?? defaultChoice(table))))}
          />
          {search.trim() || filter !== "All" ? "Select all found" : "Select all"}
        </label>
        <span role="status" className="mr-auto text-xs text-muted tabular-nums">
          {formatNumber(selected.length)} of {formatNumber(all.length)} selected
          {rows > 0 && ` · about ${formatCount(rows, "row")}`}
        </span>
        <BulkEdit tables={chosen} onEdit={(edit) => apply(chosen, (table, choice) => edit(table, choice!))} />
      </div>
      {found.length === 0 && (
        <Empty
          icon={Table2}
          title={all.length > 0 ? "No table fits the search" : "The source has no tables"}
          description={all.length === 0 && "Check its database and schemas, and that its user may read the tables."}
        />
      )}
      <LongList key={filter + search} label="Tables" items={found} keyOf={keyOf} rowHeight={ROW_HEIGHT}>
        {(table, tabIndex) => (
          <StreamRow
            {...{ table, takesEvents, tabIndex }}
            panels={panels[keyOf(table)] ?? []}
            onPanels={(open) => setPanels({ ...panels, [keyOf(table)]: open })}
            choice={selection.get(keyOf(table))}
            onChange={(choice) => apply([table], () => choice)}
          />
        )}
      </LongList>
    </div>
  );
}

function VanishedStreams({ all, selection, onChange }: StreamPickerProps & Discovered): ReactNode {
  const present = new Set(all.map(keyOf));
  const vanished = [...selection.values()].filter((choice) => !present.has(streamKey(choice)));
  if (vanished.length === 0) return null;
  const deselect = (): void => onChange(new Map([...selection].filter(([key]) => present.has(key))));
  return (
    <Notice
      tone="warn"
      title={`The source no longer has ${listNames(vanished)}.`}
      action={<Button onClick={deselect}>Deselect</Button>}
    >
      <p className="text-muted">
        What was already synced stays at the destination. A stream whose table was renamed goes on following it, unless
        you deselect it.
      </p>
    </Notice>
  );
}
