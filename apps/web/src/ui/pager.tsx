import { ChevronLeft, ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Paging } from "../api/queries.ts";
import { formatNumber } from "../format.ts";
import { Button } from "./button.tsx";
import { Loaded } from "./loaded.tsx";

interface PagerProps {
  readonly summary: string;
  readonly page: number;
  readonly hasNext: boolean;
  readonly onChange: (page: number) => void;
}

function Pager({ summary, page, hasNext, onChange }: PagerProps): ReactNode {
  if (page === 0 && !hasNext) return null;
  return (
    <div className="flex items-center gap-1 border-t py-1 pr-2 pl-4">
      <span className="flex-1 text-xs text-muted tabular-nums">{summary}</span>
      <Button
        variant="quiet"
        icon={ChevronLeft}
        aria-label="Previous page"
        disabled={page === 0}
        onClick={() => onChange(page - 1)}
      />
      <Button
        variant="quiet"
        icon={ChevronRight}
        aria-label="Next page"
        disabled={!hasNext}
        onClick={() => onChange(page + 1)}
      />
    </div>
  );
}

interface PagedListProps<Item> {
  readonly items: readonly Item[];
  readonly size?: number;
  readonly children: (item: Item) => ReactNode;
}

/** Draws one page of a list, so that thousands of items cost no more than a few. */
export function PagedList<Item>({ items, size = 25, children }: PagedListProps<Item>): ReactNode {
  const [wanted, setWanted] = useState(0);
  const page = wanted * size < items.length ? wanted : 0;
  const start = page * size;
  const end = Math.min(start + size, items.length);
  return (
    <>
      <ul className="divide-y">{items.slice(start, end).map(children)}</ul>
      <Pager
        summary={`${formatNumber(start + 1)}–${formatNumber(end)} of ${formatNumber(items.length)}`}
        page={page}
        hasNext={end < items.length}
        onChange={setWanted}
      />
    </>
  );
}

interface ServerListProps<Item> {
  readonly paging: Paging<Item>;
  readonly empty?: ReactNode;
  readonly children: (item: Item, index: number) => ReactNode;
}

/** A list that the server pages. */
export function ServerList<Item>({ paging, empty, children }: ServerListProps<Item>): ReactNode {
  const { query, page, setPage } = paging;
  return (
    <Loaded query={query}>
      {({ data, next }) => (
        <>
          {data.length === 0 && empty}
          <ul className="divide-y">{data.map(children)}</ul>
          <Pager summary={`Page ${page + 1}`} page={page} hasNext={Boolean(next)} onChange={setPage} />
        </>
      )}
    </Loaded>
  );
}
