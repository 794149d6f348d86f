"use client";

import type { View, ViewPreview } from "@rowtide/control/api-types";
import { useQuery } from "@tanstack/react-query";
import { Pencil, RefreshCw, RotateCw, Waypoints } from "lucide-react";
import type { ReactNode } from "react";
import { api } from "../api/client.ts";
import { useChange, useDeletion, useStored } from "../api/queries.ts";
import { formatBinaryBytes, formatRate } from "../format.ts";
import { LiveNotice } from "../live/live-notice.tsx";
import { LogCard } from "../logs/log-card.tsx";
import { LEVEL_TONES } from "../monitoring/source-log.tsx";
import { Button, LinkButton } from "../ui/button.tsx";
import { DeleteButton } from "../ui/confirm.tsx";
import { Copyable } from "../ui/copyable.tsx";
import { ItemPage, useItemId } from "../ui/item-page.tsx";
import { Card, PageHeader } from "../ui/layout.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { ErrorNotice, Notice } from "../ui/notice.tsx";
import { Vital, VitalRow } from "../ui/vital.tsx";
import { editPage, syncPage, VIEWS, type ViewProps, viewPath } from "./addresses.ts";
import { tableKey } from "./inputs.ts";
import { ResultTable } from "./result-table.tsx";
import { ViewFlow } from "./view-flow.tsx";
import { lagOf, stateOf, ViewBadge } from "./view-state.tsx";

function lossOf({ readers: { connections, views } }: View): string {
  const names = (readers: readonly { name: string }[]): string => readers.map(({ name }) => name).join(", ");
  if (views.length > 0) return `It cannot be deleted while other views read it: ${names(views)}. Change those first.`;
  const more =
    connections.length > 0 ? `, and so are these connections and their job history: ${names(connections)}` : "";
  return `Its SQL and its result are lost${more}. Slots and copies of tables that no other view needs are removed. The sources, and data that was already synced, stay as they are.`;
}

function Troubles({ view }: ViewProps): ReactNode {
  const { viewId, state, error, feeds, inputs } = view;
  const retry = useChange(() => api("POST", `${viewPath(viewId)}/retry`));
  const retryButton = (
    <Button icon={RotateCw} busy={retry.isPending} onClick={() => retry.mutate()}>
      Retry now
    </Button>
  );
  const halted = feeds.find((feed) => feed.state === "waiting" || (feed.error && feed.error.code !== error?.code));
  const stopped = inputs.filter((input) => input.error && (state !== "paused" || input.error.code !== error?.code));
  return (
    <>
      {state === "paused" && (
        <ErrorNotice error={error} action={retryButton}>
          <p className="text-muted">Meanwhile its result, and what was synced of it, stays as it last was.</p>
        </ErrorNotice>
      )}
      <ErrorNotice error={retry.error} />
      {stopped.map((input) => (
        <ErrorNotice key={tableKey(input)} error={input.error} />
      ))}
      {halted && <LiveNotice live={halted} />}
      {feeds.map(({ sourceId, sourceLog }) => (
        <ErrorNotice key={sourceId} error={sourceLog?.warning} tone={LEVEL_TONES[sourceLog?.level ?? "ok"]} />
      ))}
      {stateOf(view).tone === "active" && (
        <Notice tone="active" title="A new result appears once all inputs are copied and the view is built." />
      )}
    </>
  );
}

function Vitals({ view }: ViewProps): ReactNode {
  const { feeds, primaryKey, keyIsInferred } = view;
  const retained = feeds.flatMap(({ sourceLog }) => sourceLog?.retainedBytes ?? []);
  const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);
  return (
    <VitalRow>
      <Vital label="Lag" detail={feeds.length > 1 ? "Behind its slowest source" : "Behind its source"}>
        {lagOf(view) ?? "–"}
      </Vital>
      <Vital label="Changes coming in" detail={`For all views of ${feeds.map((feed) => feed.sourceName).join(", ")}`}>
        {formatRate(sum(feeds.map((feed) => feed.rowsPerSecond)))}
      </Vital>
      <Vital label="Key" detail={primaryKey.length === 0 ? "Rows may repeat" : keyIsInferred ? "Inferred" : "Chosen"}>
        <code className="inline-block max-w-full text-sm wrap-anywhere">{primaryKey.join(", ") || "None"}</code>
      </Vital>
      <Vital label="Retained WAL" detail="Views over one source share its slot">
        {retained.length > 0 ? formatBinaryBytes(sum(retained)) : "–"}
      </Vital>
    </VitalRow>
  );
}

function Result({ view: { viewId, sql, inputs, primaryKey, keyIsInferred } }: ViewProps): ReactNode {
  const draft = { viewId, sql, inputs, primaryKey: keyIsInferred ? undefined : primaryKey };
  const query = useQuery({
    queryKey: ["view preview", viewId, sql],
    queryFn: () => api<ViewPreview>("POST", "/views/preview", draft),
    // It runs the whole query, so once for each visit unless the user asks again.
    staleTime: Number.POSITIVE_INFINITY,
    gcTime: 0,
  });
  const reload = (
    <Button icon={RefreshCw} busy={query.isFetching} onClick={() => query.refetch()}>
      Reload
    </Button>
  );
  return (
    <Card title="Preview" action={reload}>
      <Loaded query={query}>{(preview) => <ResultTable preview={preview} />}</Loaded>
    </Card>
  );
}

function Details({ view }: ViewProps): ReactNode {
  const { viewId, name } = view;
  return (
    <>
      <PageHeader title={name} parent={VIEWS} badge={<ViewBadge view={view} />}>
        <DeleteButton
          verb="Delete"
          title={`Delete ${name}?`}
          consequence={lossOf(view)}
          isBlocked={view.readers.views.length > 0}
          run={useDeletion(viewPath(viewId), VIEWS.href)}
        />
        <LinkButton href={editPage(viewId)} icon={Pencil}>
          Edit
        </LinkButton>
        <LinkButton href={syncPage(viewId)} variant="primary" icon={Waypoints}>
          Sync this view to…
        </LinkButton>
      </PageHeader>
      <Troubles view={view} />
      <Vitals view={view} />
      <ViewFlow view={view} />
      {view.state === "live" && <Result view={view} />}
      <Card title="SQL">
        <div className="p-4">
          <Copyable label="SQL" text={view.sql} />
        </div>
      </Card>
      {view.feeds.map(({ connectionId, sourceName }) => (
        <LogCard key={connectionId} title={`Log: ${sourceName}`} connectionId={connectionId} />
      ))}
    </>
  );
}

export function ViewPage(): ReactNode {
  const query = useStored<View>(viewPath(useItemId()), {
    refetchInterval: ({ state }) => state.data !== undefined && 1000,
  });
  return (
    <ItemPage noun="view" parent={VIEWS} query={query}>
      {(view) => <Details key={view.viewId} view={view} />}
    </ItemPage>
  );
}
