import type { ConnectionSummary, SourceLog } from "@rowtide/control/api-types";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api } from "../api/client.ts";
import { type ConnectionProps, connectionPage, connectionPath } from "../connections/addresses.ts";
import { useTraits } from "../endpoints/use-traits.ts";
import { formatBinaryBytes, formatInstant, formatSpan } from "../format.ts";
import { readsLog } from "../streams/modes.ts";
import { Link } from "../ui/link.tsx";
import { ErrorNotice } from "../ui/notice.tsx";
import { TONES, type Tone } from "../ui/tone.tsx";
import { TwoLines } from "../ui/two-lines.tsx";
import { Vital } from "../ui/vital.tsx";

export const LEVEL_TONES: Readonly<Record<SourceLog["level"], Tone>> = {
  ok: "neutral",
  warning: "warn",
  critical: "bad",
};

const MEASURING_DELAY_MS = 400;

interface Reading {
  readonly label: string;
  readonly value: string;
  readonly detail: string;
  /** The label and the detail in a word or two. */
  readonly brief: string;
}

function readingOf(log: SourceLog | null): Reading | undefined {
  const { retainedBytes, budgetBytes = 0, slot, givenUpAt, remainingSeconds, retentionSeconds } = log ?? {};
  if (typeof retainedBytes === "number") {
    const [value, budget] = [retainedBytes, budgetBytes].map(formatBinaryBytes);
    return {
      label: "Retained WAL",
      value: value!,
      detail: `Budget ${budget} · slot ${slot}`,
      brief: `of ${budget}`,
    };
  }
  if (givenUpAt) {
    return {
      label: "Retained WAL",
      value: "Slot given up",
      detail: "The next sync copies again",
      brief: "Copies again",
    };
  }
  if (retentionSeconds === undefined) return undefined;
  const detail = retentionSeconds
    ? `The server keeps it for ${formatSpan(retentionSeconds)}`
    : "The server never purges it by age";
  if (typeof remainingSeconds !== "number") {
    const value = retentionSeconds ? formatSpan(retentionSeconds) : "No limit";
    return { label: "Binlog retention", value, detail, brief: "of binlog kept" };
  }
  const value = remainingSeconds > 0 ? formatSpan(remainingSeconds) : "None";
  return { label: "Binlog time left", value, detail, brief: "of binlog left" };
}

function colourOf(log: SourceLog | null): string {
  return log && log.level !== "ok" ? TONES[LEVEL_TONES[log.level]].text : "";
}

/** For a list of connections. */
export function SourceLogBrief({ connection: { sourceLog } }: { readonly connection: ConnectionSummary }): ReactNode {
  const reading = readingOf(sourceLog);
  return (
    <TwoLines
      first={<span className={reading ? colourOf(sourceLog) : "text-muted"}>{reading?.value ?? "–"}</span>}
      second={sourceLog?.error && reading ? "Outdated" : reading?.brief}
    />
  );
}

/** What the connection costs the source's log, or how long that log waits for it. */
export function SourceLogVital({
  connection,
  endedJobId,
}: ConnectionProps & { readonly endedJobId?: number }): ReactNode {
  const { connectionId, continuous, sourceLog } = connection;
  const { hasSlot } = useTraits(connection).source;
  // Each job that ends moves the slot, and so does catching up. The new measurement comes with the connection.
  const measuring = useQuery({
    queryKey: ["log status", connectionId, endedJobId, continuous?.state === "streaming"],
    async queryFn() {
      // While there is a figure to show, the rest of the page goes first.
      if (sourceLog) await new Promise((resolve) => setTimeout(resolve, MEASURING_DELAY_MS));
      return api<SourceLog>("GET", `${connectionPath(connectionId)}/log-status`);
    },
  });
  const reading = readingOf(sourceLog);
  if (reading) {
    const { error, measuredAt } = sourceLog!;
    const outdated = error && measuredAt && `As of ${formatInstant(measuredAt)}. ${error.message}`;
    return (
      <Vital label={reading.label} detail={outdated || reading.detail}>
        <span className={colourOf(sourceLog)}>{reading.value}</span>
      </Vital>
    );
  }
  const error = sourceLog ? sourceLog.error : measuring.error;
  const [state, detail] = !readsLog(connection)
    ? ["Not used", "No stream reads it"]
    : error
      ? ["Unknown", error.message]
      : sourceLog && !hasSlot
        ? ["Nothing held", "The source decides how long it keeps changes"]
        : sourceLog
          ? ["Nothing held", continuous ? "The slot is made at the start" : "The next sync makes the slot"]
          : ["…"];
  return (
    <Vital label="Source log" detail={detail}>
      {state}
    </Vital>
  );
}

export function SourceLogWarning({ connection }: ConnectionProps): ReactNode {
  const { sourceLog: log, connectionId } = connection;
  return (
    <ErrorNotice error={log?.warning} tone={LEVEL_TONES[log?.level ?? "ok"]}>
      {log?.slot && (
        <Link href={connectionPage(connectionId, "settings")} className="link">
          Change the budget
        </Link>
      )}
    </ErrorNotice>
  );
}
