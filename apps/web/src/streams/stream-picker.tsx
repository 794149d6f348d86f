import type { StreamProperties, SyncMode } from "@rowtide/control/api-types";
import { type UseQueryOptions, type UseQueryResult, useQuery } from "@tanstack/react-query";
import { RefreshCw, Table2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api } from "../api/client.ts";
import { useTakesEvents } from "../endpoints/use-endpoints.ts";
import { formatNumber } from "../format.ts";
import { Button } from "../ui/button.tsx";
import { matchesSearch, SearchBox } from "../ui/form.tsx";
import { Empty } from "../ui/layout.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { Notice } from "../ui/notice.tsx";
import { PagedList } from "../ui/pager.tsx";
import { BulkEdit } from "./bulk-edit.tsx";
import { hasLog, isIncremental, MODE_ORDER, MODES } from "./modes.ts";
import { defaultChoice, fullName, nameOf, type Selection, type StreamChoice, streamKey } from "./selection.ts";
import { StreamRow } from "./stream-row.tsx";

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

const keyOf = (table: StreamProperties): string => streamKey(nameOf(table));

export function StreamPicker(props: StreamPickerProps): ReactNode {
  const takesEvents = useTakesEvents(props.destinationId);
  return (
    <Loaded query={props.tables} label="Reading the source's tables">
      {(all) => (
        <>
          <VanishedStreams all={all} {...props} />
          <TableList all={all} takesEvents={takesEvents} {...props} />
          <ModeLegend all={all} takesEvents={takesEvents} />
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
  const found = all.filter((table) => matchesSearch(search, fullName(nameOf(table))));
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
      <div className="flex gap-2 border-b px-4 py-3">
        <SearchBox label="Search tables" value={search} onChange={setSearch} />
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
          {search.trim() ? "Select all found" : "Select all"}
        </label>
        <span role="status" className="mr-auto text-xs text-muted tabular-nums">
          {formatNumber(all.filter((table) => selection.has(keyOf(table))).length)} of {formatNumber(all.length)}{" "}
          selected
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
      <PagedList key={search} items={found}>
        {(table) => (
          <StreamRow
            key={keyOf(table)}
            table={table}
            takesEvents={takesEvents}
            choice={selection.get(keyOf(table))}
            onChange={(choice) => apply([table], () => choice)}
          />
        )}
      </PagedList>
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
      title={`The source no longer has ${vanished.map(fullName).join(", ")}.`}
      action={<Button onClick={deselect}>Deselect</Button>}
    >
      <p className="text-muted">
        What was already synced stays at the destination. A stream whose table was renamed goes on following it, unless
        you deselect it.
      </p>
    </Notice>
  );
}

function ModeLegend({ all, takesEvents }: Discovered & Events): ReactNode {
  const usesCursors = all.some((table) => table.syncModes.some(isIncremental) && !hasLog(table));
  const isOffered = (mode: SyncMode): boolean => all.some(({ syncModes }) => syncModes.includes(mode));
  const explained = MODE_ORDER.filter(
    (mode) => (!takesEvents || MODES[mode].asEvents) && (isIncremental(mode) || isOffered(mode)),
  );
  return (
    <dl className="grid gap-x-6 gap-y-3 px-1 text-xs @lg:grid-cols-2 @3xl:grid-cols-3">
      {explained.map((mode) => (
        <div key={mode}>
          <dt className="font-medium">{MODES[mode].label}</dt>
          <dd className="text-muted">
            {(usesCursors && MODES[mode].byCursor) || (takesEvents && MODES[mode].asEvents) || MODES[mode].meaning}
            {!isOffered(mode) && <span className="text-warn"> Not offered here: it needs {MODES[mode].needs}.</span>}
          </dd>
        </div>
      ))}
    </dl>
  );
}
