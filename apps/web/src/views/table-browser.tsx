import { Database, Layers, RefreshCw } from "lucide-react";
import { type ReactNode, useState } from "react";
import { formatCount, formatNumber } from "../format.ts";
import { fullName } from "../streams/selection.ts";
import { StreamName } from "../streams/stream-name.tsx";
import { Button, LinkButton } from "../ui/button.tsx";
import { matchesSearch, SearchBox } from "../ui/form.tsx";
import { Card, Empty } from "../ui/layout.tsx";
import { ErrorNotice } from "../ui/notice.tsx";
import { type Table, tableKey } from "./inputs.ts";
import type { Catalog, SourceTables } from "./use-catalog.ts";

const MOST_SHOWN = 50;

interface Browsing {
  readonly search: string;
  readonly onInsert: (table: Table) => void;
}

function Tables({ tables, search, onInsert }: Browsing & { readonly tables: readonly Table[] }): ReactNode {
  const found = tables.filter((table) => matchesSearch(search, fullName(table)));
  return (
    <ul>
      {found.slice(0, MOST_SHOWN).map((table) => (
        <li key={tableKey(table)}>
          <button
            type="button"
            title={table.columns.map(({ name }) => name).join(", ")}
            className="relative flex w-full items-center justify-between gap-2 rounded-lg py-1 pr-2 pl-8 text-left -outline-offset-2 hover:bg-sunken"
            onClick={() => onInsert(table)}
          >
            <span className="sr-only">Insert </span>
            <StreamName {...table} />{" "}
            <span className="shrink-0 text-xs text-muted">{formatCount(table.columns.length, "column")}</span>
          </button>
        </li>
      ))}
      {found.length > MOST_SHOWN && (
        <li className="py-1 pl-8 text-xs text-muted">Search to find {formatNumber(found.length - MOST_SHOWN)} more.</li>
      )}
    </ul>
  );
}

function Shortfall({ query, tables }: SourceTables): ReactNode {
  const leftOut = (query.data?.length ?? 0) - tables.length;
  const words =
    (query.isLoading && "Reading its tables…") ||
    query.error?.message ||
    (leftOut > 0 && `${formatCount(leftOut, "table")} without CDC cannot feed a view.`) ||
    (tables.length === 0 && "It has no tables.");
  return words && <p className={`py-1 pr-2 pl-8 text-xs ${query.error ? "text-bad" : "text-muted"}`}>{words}</p>;
}

export function TableBrowser({ catalog, onInsert }: Pick<Browsing, "onInsert"> & { catalog: Catalog }): ReactNode {
  const [search, setSearch] = useState("");
  const { sources, views, isLoading, error, tick } = catalog;
  const ticked = sources.filter(({ isTicked }) => isTicked);
  if (error && sources.length === 0) return <ErrorNotice error={error} />;
  return (
    <Card title="Tables">
      {sources.length === 0 && !isLoading ? (
        <Empty icon={Database} title="No source yet" description="A view reads the tables of sources with CDC.">
          <LinkButton href="/sources/new">New source</LinkButton>
        </Empty>
      ) : (
        <>
          <div className="flex gap-2 border-b p-3">
            <SearchBox label="Search tables" value={search} onChange={setSearch} />
            <Button
              icon={RefreshCw}
              aria-label="Reload the tables"
              busy={isLoading || ticked.some(({ query }) => query.isFetching)}
              onClick={() => Promise.all(ticked.map(({ query }) => query.refetch()))}
            />
          </div>
          <div className="max-h-72 space-y-2 overflow-y-auto p-2">
            {sources.map((found) => (
              <div key={found.source.id}>
                <label className="flex cursor-pointer items-center gap-2 px-2 py-1 font-medium">
                  <input
                    type="checkbox"
                    checked={found.isTicked}
                    onChange={({ target }) => tick(found.source.id, target.checked)}
                  />
                  <span className="truncate">{found.source.name}</span>
                </label>
                <Tables tables={found.tables} search={search} onInsert={onInsert} />
                {found.isTicked && <Shortfall {...found} />}
              </div>
            ))}
            {views.length > 0 && (
              <div>
                <p className="flex items-center gap-2 px-2 py-1 font-medium">
                  <Layers className="text-muted" />
                  Views
                </p>
                <Tables tables={views} search={search} onInsert={onInsert} />
              </div>
            )}
          </div>
        </>
      )}
    </Card>
  );
}
