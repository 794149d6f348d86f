import type { StreamPreview } from "@rowtide/control/api-types";
import { useQuery } from "@tanstack/react-query";
import { RefreshCw, Send, Table2 } from "lucide-react";
import { useRouter, useSearchParams } from "next/navigation";
import type { ReactNode } from "react";
import { api } from "../api/client.ts";
import { type ConnectionProps, connectionPath, previewPage } from "../connections/addresses.ts";
import { Landing } from "../connections/landing.tsx";
import { formatCount } from "../format.ts";
import type { Named } from "../streams/selection.ts";
import { Button } from "../ui/button.tsx";
import { Actions, Card, Empty } from "../ui/layout.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { RowTable } from "../ui/row-table.tsx";
import { StreamSelect } from "./stream-select.tsx";

const ORDERS = { highest_key: ", highest key first", last_written: ", last written first", any: "" };

const queryOf = ({ namespace, name }: Named): string => `${new URLSearchParams({ namespace, name })}`;

export function PreviewTab({ connection }: ConnectionProps): ReactNode {
  const { connectionId } = connection;
  const { streams } = connection.configurations;
  const router = useRouter();
  const asked = useSearchParams();
  const isAsked = ({ namespace, name }: Named): boolean =>
    name === asked.get("name") && namespace === (asked.get("namespace") ?? namespace);
  const stream = streams.find(isAsked) ?? streams[0];
  const path = stream && `${connectionPath(connectionId)}/preview?${queryOf(stream)}`;
  const query = useQuery({
    queryKey: ["preview", path],
    queryFn: () => api<StreamPreview>("GET", path!),
    enabled: path !== undefined,
    // Each read costs the destination something, and one stream's rows must never stand under another's name.
    refetchOnWindowFocus: false,
    placeholderData: undefined,
    gcTime: 0,
  });
  const show = (next: Named | undefined): void => router.replace(previewPage(connectionId, next!), { scroll: false });
  const controls = stream && query.data?.state !== "unreadable" && (
    <Actions>
      <StreamSelect streams={streams} value={stream} onChange={show} />
      <Button icon={RefreshCw} busy={query.isFetching} onClick={() => query.refetch()}>
        Read again
      </Button>
    </Actions>
  );
  return (
    <>
      <Card title="Preview" description="Rows as they are in the destination." action={controls}>
        {stream ? (
          <Loaded query={query}>{(preview) => <Rows preview={preview} />}</Loaded>
        ) : (
          <Empty icon={Table2} title="No streams" description="Choose some on the Streams tab." />
        )}
      </Card>
      <Landing connection={connection} />
    </>
  );
}

function Rows({ preview: { state, table } }: { readonly preview: StreamPreview }): ReactNode {
  if (state === "unreadable") {
    const description = "Rowtide sends to it, and cannot ask what it holds. The live tail shows changes as they go.";
    return <Empty icon={Send} title="This destination cannot be read back" description={description} />;
  }
  if (!table) {
    const description = "Its rows appear once a sync has copied it.";
    return <Empty icon={Table2} title="This stream is not in the destination" description={description} />;
  }
  return (
    <>
      {table.columns.length > 0 && <RowTable {...table} />}
      {table.rows.length === 0 && <Empty icon={Table2} title="No rows" />}
      <p className="border-t px-4 py-2.5 text-xs text-muted wrap-anywhere">
        {formatCount(table.rows.length, "row")} of <code className="text-ink">{table.location}</code>
        {ORDERS[table.order]}.
      </p>
    </>
  );
}
