import type { Connection, TailedChange } from "@rowtide/control/api-types";
import { Activity, Pause, Play } from "lucide-react";
import { type ReactNode, useCallback, useState } from "react";
import { type ConnectionProps, connectionPath } from "../connections/addresses.ts";
import { formatCount, formatNumber } from "../format.ts";
import { listNames, type Named, streamKey } from "../streams/selection.ts";
import { Button } from "../ui/button.tsx";
import { Copyable } from "../ui/copyable.tsx";
import { Disclosure } from "../ui/disclosure.tsx";
import { Actions, Card, Empty } from "../ui/layout.tsx";
import { Loading } from "../ui/loaded.tsx";
import { ErrorNotice } from "../ui/notice.tsx";
import { Segmented } from "../ui/segmented.tsx";
import { Badge, type Tone } from "../ui/tone.tsx";
import { ChangeRow } from "./change-row.tsx";
import { StreamSelect } from "./stream-select.tsx";
import { type Entry, type Tail, useTail } from "./use-tail.ts";

type Operation = TailedChange["operation"] | undefined;

const FILTERS: readonly { value: Operation; label: string }[] = [
  { value: undefined, label: "All" },
  { value: "insert", label: "Inserts" },
  { value: "update", label: "Updates" },
  { value: "delete", label: "Deletes" },
];
const STATES: Readonly<Record<Tail["state"], { label: string; tone: Tone }>> = {
  connecting: { label: "Connecting", tone: "neutral" },
  watching: { label: "Live", tone: "active" },
  no_worker: { label: "No worker is up", tone: "warn" },
};

export function TailTab({ connection }: ConnectionProps): ReactNode {
  const [stream, setStream] = useState<Named>();
  const [operation, setOperation] = useState<Operation>();
  // The server filters too, so that a busy stream does not use up the sample.
  const query = new URLSearchParams({
    ...(stream && { namespace: stream.namespace, name: stream.name }),
    ...(operation && { operation }),
  });
  const path = `${connectionPath(connection.connectionId)}/tail?${query}`;
  const { entries, state, error } = useTail(path);
  const isWanted = (entry: Entry): boolean =>
    "change" in entry
      ? (!stream || streamKey(stream) === streamKey(entry.change)) &&
        (!operation || operation === entry.change.operation)
      : entry.path === path;

  const [isPaused, setPaused] = useState(false);
  const [held, setHeld] = useState(entries);
  if (!isPaused && held !== entries) setHeld(entries);
  // A row that is being read should not move away.
  const pause = useCallback(() => setPaused(true), []);
  const shown = held.filter(isWanted);
  const waiting = (entries[0]?.id ?? 0) - (held[0]?.id ?? 0);
  const { label, tone } = isPaused ? { label: "Paused", tone: "neutral" as const } : STATES[state];

  const controls = (
    <Actions>
      <span role="status">
        <Badge tone={tone}>{label}</Badge>
      </span>
      <Button icon={isPaused ? Play : Pause} onClick={() => setPaused(!isPaused)}>
        {isPaused ? `Resume${waiting > 0 ? ` (${formatNumber(waiting)} new)` : ""}` : "Pause tail"}
      </Button>
    </Actions>
  );
  return (
    <>
      <ErrorNotice error={error} tone="warn">
        <p className="text-muted">The tail reconnects by itself. Changes in between are synced, but not shown.</p>
      </ErrorNotice>
      <Card title="Live tail" description="Changes as they reach the destination, after transforms." action={controls}>
        <div className="flex flex-wrap items-center justify-between gap-2 border-b px-4 py-2.5">
          <StreamSelect
            streams={connection.configurations.streams}
            value={stream}
            none="All streams"
            onChange={setStream}
          />
          <Segmented label="Operation" options={FILTERS} value={operation} onChange={setOperation} />
        </div>
        {shown.length > 0 ? (
          <ol aria-label="Changes" className="max-h-160 divide-y overflow-y-auto relative">
            {shown.map((entry) =>
              "change" in entry ? (
                <ChangeRow key={entry.id} change={entry.change} onOpen={pause} />
              ) : (
                <li key={entry.id} className="bg-sunken px-4 py-1.5 text-center text-xs text-muted">
                  {formatCount(entry.skipped, "more change")} synced, too many to show
                </li>
              ),
            )}
          </ol>
        ) : state === "connecting" && !error ? (
          <Loading />
        ) : (
          <Empty icon={Activity} title="Waiting for changes" description={whenChangesCome(connection)} />
        )}
      </Card>
      <OldRowAdvice entries={held} />
    </>
  );
}

function whenChangesCome({ status, schedule }: Connection): string {
  if (status !== "active") return "None come while the connection is paused.";
  const when = schedule.scheduleType === "continuous" ? "within moments" : "with the next sync";
  return `Change a row at the source, and it shows here ${when}. Copies of whole tables do not show.`;
}

function OldRowAdvice({ entries }: { readonly entries: readonly Entry[] }): ReactNode {
  const latest = new Map<string, TailedChange>();
  for (const entry of entries.toReversed()) {
    if ("change" in entry && ["update", "delete"].includes(entry.change.operation))
      latest.set(streamKey(entry.change), entry.change);
  }
  const lacking = [...latest.values()].filter(({ oldRowSql }) => oldRowSql);
  if (lacking.length === 0) return null;
  return (
    <Disclosure summary={`The source sends no old rows for ${listNames(lacking)}.`} more="How to get them">
      <Copyable label="SQL" text={lacking.map(({ oldRowSql }) => oldRowSql).join("\n")} />
      <p className="text-muted">
        Run this at the source. It locks the table for a moment, and its updates and deletes then take more log.
      </p>
    </Disclosure>
  );
}
