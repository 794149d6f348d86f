import { Search } from "lucide-react";
import { type ReactNode, useState } from "react";
import { formatNumber } from "../format.ts";
import { fullName } from "../streams/selection.ts";
import { matchesSearch, SearchBox } from "../ui/form.tsx";
import { Empty } from "../ui/layout.tsx";
import { PagedList } from "../ui/pager.tsx";
import { Segmented } from "../ui/segmented.tsx";
import type { Run } from "./run.ts";
import type { Standing } from "./stream-row.tsx";

const PAGE_SIZE = 12;

/** In the order in which a long list shows them. */
const GROUPS = ["Stopped", "Copying", "Waiting", "Synced"] as const;
type Group = (typeof GROUPS)[number];

function groupOf({ progress, isParked }: Standing, run: Run | undefined): Group | undefined {
  if (isParked || progress?.state === "gone") return "Stopped";
  if (!progress) return undefined;
  if (progress.state === "copying" && run?.isRunning) return "Copying";
  const isSynced = progress.state === "done" || (progress.state === "streaming" && run?.isContinuous && run.isRunning);
  return isSynced ? "Synced" : "Waiting";
}

interface StreamListProps<Item> {
  readonly items: readonly Item[];
  readonly run: Run | undefined;
  readonly children: (item: Item) => ReactNode;
}

/** A few streams keep their order. Of many, those that need a look come first, and the rest are found by search. */
export function StreamList<Item extends Standing>({ items, run, children }: StreamListProps<Item>): ReactNode {
  const [search, setSearch] = useState("");
  const [chosen, setChosen] = useState<Group>();
  if (items.length <= PAGE_SIZE) return <ul className="divide-y">{items.map(children)}</ul>;
  // While counts grow, ordering by them would make the rows jump.
  const ordered = run?.isOpen ? items : items.toSorted((a, b) => (b.progress?.rows ?? 0) - (a.progress?.rows ?? 0));
  const groups = new Map(
    [...GROUPS, undefined].map((group) => [group, ordered.filter((item) => groupOf(item, run) === group)]),
  );
  const countOf = (group: Group): number => groups.get(group)!.length;
  const found = (chosen ? groups.get(chosen)! : [...groups.values()].flat()).filter(({ stream }) =>
    matchesSearch(search, fullName(stream)),
  );
  const options = GROUPS.filter((group) => countOf(group) > 0 || group === chosen).map((group) => ({
    value: group,
    label: group,
    count: countOf(group),
  }));
  const synced = countOf("Synced");
  const total = run?.streams.length ?? 0;
  return (
    <>
      <div className="flex flex-wrap items-center gap-2 border-b px-4 py-2.5">
        <SearchBox label="Find a stream" value={search} onChange={setSearch} />
        {options.length > 0 && (
          <Segmented
            label="Show streams"
            options={[{ value: undefined, label: "All", count: items.length }, ...options]}
            value={chosen}
            onChange={setChosen}
          />
        )}
      </div>
      {countOf("Copying") > 0 && (
        <p className="flex items-center gap-3 border-b px-4 py-2 text-xs text-muted tabular-nums">
          {formatNumber(synced)} of {formatNumber(total)} streams
          <progress aria-label="Streams that are synced" value={synced} max={total} className="h-1.5 min-w-0 flex-1" />
        </p>
      )}
      {found.length === 0 && <Empty icon={Search} title="No stream fits these filters" />}
      <PagedList key={`${chosen} ${search}`} items={found} size={PAGE_SIZE}>
        {children}
      </PagedList>
    </>
  );
}
