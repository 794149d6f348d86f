"use client";

import { Layers, Plus } from "lucide-react";
import type { ReactNode } from "react";
import { formatCount } from "../format.ts";
import { LinkButton } from "../ui/button.tsx";
import { Empty, IconTile, PageHeader } from "../ui/layout.tsx";
import { Link } from "../ui/link.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { Remark } from "../ui/notice.tsx";
import { PagedList } from "../ui/pager.tsx";
import { TwoLines } from "../ui/two-lines.tsx";
import { useViews, type ViewProps, viewPage } from "./addresses.ts";
import { lagOf, ViewBadge } from "./view-state.tsx";

function ViewRow({ view }: ViewProps): ReactNode {
  const { viewId, name, inputs, readers, error, state } = view;
  const lag = lagOf(view);
  const ends = [...readers.connections.map((one) => one.destinationName), ...readers.views.map((one) => one.name)];
  return (
    <li>
      <Link
        href={viewPage(viewId)}
        className="row-link grid grid-cols-2 items-center gap-x-4 gap-y-2 @3xl:grid-cols-[minmax(0,1fr)_9rem_13rem]"
      >
        <span className="flex items-center gap-3 @max-3xl:col-span-2">
          <IconTile icon={Layers} />
          <TwoLines
            first={<b className="font-medium">{name}</b>}
            second={`From ${inputs.map((input) => input.name).join(", ")}`}
          />
          <span className="ml-auto @3xl:mr-4">
            <ViewBadge view={view} />{" "}
          </span>
        </span>
        <TwoLines first={lag ? `Lag ${lag}` : "Lag unknown"} second={formatCount(view.feeds.length, "source")} />
        <TwoLines
          first={ends.length > 0 ? formatCount(ends.length, "reader") : "Not synced"}
          second={ends.join(", ")}
        />
        {error && <Remark tone={state === "paused" ? "bad" : "warn"} text={error.message} />}
      </Link>
    </li>
  );
}

export function ViewsPage(): ReactNode {
  return (
    <>
      <PageHeader title="Views" description="SQL over changing tables, kept current and ready to sync anywhere.">
        <LinkButton href="/views/new" variant="primary" icon={Plus}>
          New view
        </LinkButton>
      </PageHeader>
      <Loaded query={useViews(3000)}>
        {(views) => (
          <div className="panel overflow-hidden">
            {views.length === 0 && (
              <Empty
                icon={Layers}
                title="No views yet"
                description="Write one SELECT that joins or aggregates tables of any CDC sources. Its result follows each change, and syncs like a table."
              />
            )}
            <PagedList items={views}>{(view) => <ViewRow key={view.viewId} view={view} />}</PagedList>
          </div>
        )}
      </Loaded>
    </>
  );
}
