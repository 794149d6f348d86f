import type { Job, VerifiedStream } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import type { ConnectionProps } from "../connections/addresses.ts";
import { useTraits } from "../endpoints/use-traits.ts";
import { formatCount, formatDuration, formatNumber } from "../format.ts";
import { fullName, streamKey } from "../streams/selection.ts";
import { StreamName } from "../streams/stream-name.tsx";
import { ActionMenu } from "../ui/action-menu.tsx";
import { ConfirmButton } from "../ui/confirm.tsx";
import { Card } from "../ui/layout.tsx";
import { Notice, Prose } from "../ui/notice.tsx";
import { PagedList } from "../ui/pager.tsx";
import { RelativeTime } from "../ui/relative-time.tsx";
import { Badge, type Tone } from "../ui/tone.tsx";
import { Vital, VitalRow } from "../ui/vital.tsx";
import { useVerifyActions } from "./actions.ts";
import { DifferenceList } from "./difference-list.tsx";
import { describeCounts, KIND_ORDER, KINDS, totalOf } from "./differences.ts";

const STATUSES: Readonly<Record<VerifiedStream["status"], { label: string; tone: Tone }>> = {
  differs: { label: "Differs", tone: "bad" },
  repaired: { label: "Repaired", tone: "good" },
  unverified: { label: "Not verified", tone: "warn" },
  equal: { label: "Equal", tone: "good" },
};
const NEWS_FIRST = Object.keys(STATUSES);

/** A full refresh may differ only because its source has changed since the copy. */
function toneOf({ status, fullRefresh }: VerifiedStream): Tone {
  return status === "differs" && fullRefresh ? "warn" : STATUSES[status].tone;
}

function verdictOf(streams: readonly VerifiedStream[]): { tone: Tone; title: string } {
  const having = (status: VerifiedStream["status"]): number => streams.filter((one) => one.status === status).length;
  const count = (status: VerifiedStream["status"]): string => formatCount(having(status), "stream");
  const rest = having("unverified") > 0 ? ` ${count("unverified")} could not be compared.` : "";
  const tone = rest ? "warn" : "good";
  if (having("differs") > 0) {
    const isSure = streams.some((stream) => toneOf(stream) === "bad");
    return { tone: isSure ? "bad" : "warn", title: `Rows differ in ${count("differs")}.${rest}` };
  }
  if (having("repaired") > 0) return { tone, title: `Rows were mended in ${count("repaired")}.${rest}` };
  if (having("equal") > 0) return { tone, title: `No row differs in ${count("equal")}.${rest}` };
  return { tone: "warn", title: "No stream could be compared." };
}

/** Only the streams that differ are read again. */
function RepairButton({ connection, streams }: ConnectionProps & { readonly streams: VerifiedStream[] }): ReactNode {
  const [, repair] = useVerifyActions(connection, streams);
  const verb = `Repair ${formatCount(streams.length, "stream")}`;
  return <ConfirmButton {...repair} verb={verb} disabled={connection.status === "inactive"} />;
}

interface StreamRowProps extends ConnectionProps {
  readonly stream: VerifiedStream;
  readonly isStillSynced: boolean;
}

function StreamRow({ connection, stream, isStillSynced }: StreamRowProps): ReactNode {
  const actions = useVerifyActions(connection, [stream]);
  const compared = `${formatCount(stream.comparedRows, "row")} compared`;
  return (
    <li className="grid grid-cols-[minmax(0,1fr)_auto_2.25rem] items-center gap-x-3 py-2 pr-2 pl-4">
      <span>
        <StreamName {...stream} />
        <span className="block text-xs text-muted">
          <Prose text={stream.reason ?? [describeCounts(stream), compared].filter(Boolean).join(" · ")} />
        </span>
      </span>
      <Badge tone={toneOf(stream)}>{STATUSES[stream.status].label}</Badge>
      {isStillSynced && <ActionMenu variant="quiet" label={`Actions for ${fullName(stream)}`} actions={actions} />}
    </li>
  );
}

/** What a verify or a repair found. */
export function Result({ connection, job }: ConnectionProps & { readonly job: Job }): ReactNode {
  const { jobId, jobType, verification, verifiedStreams, requestedStreams } = job;
  const { isComparable } = useTraits(connection);
  if (!verification || !verifiedStreams || job.connectionId !== connection.connectionId) {
    return <Notice tone="neutral" title={`Job #${jobId} is not a finished verification of this connection.`} />;
  }
  const streams = verifiedStreams.toSorted((a, b) => NEWS_FIRST.indexOf(a.status) - NEWS_FIRST.indexOf(b.status));
  const affected = streams.filter((stream) => totalOf(stream) > 0);
  const isRepair = jobType === "repair";
  const synced = new Set(connection.configurations.streams.filter(isComparable).map(streamKey));
  const differing = streams.filter((stream) => stream.status === "differs" && synced.has(streamKey(stream)));
  const repair = differing.length > 0 && <RepairButton connection={connection} streams={differing} />;
  return (
    <>
      <Notice {...verdictOf(streams)} action={repair}>
        <p className="text-muted">
          {isRepair ? "Repair" : "Verification"} #{jobId} ended <RelativeTime instant={job.lastUpdatedAt} />.
          {requestedStreams && " It looked only at the streams below."}
        </p>
      </Notice>
      <VitalRow>
        {KIND_ORDER.map((kind) => (
          <Vital
            key={kind}
            label={KINDS[kind].label}
            detail={isRepair && verification[kind] > 0 ? "Now mended" : KINDS[kind].meaning}
          >
            {formatNumber(verification[kind])}
          </Vital>
        ))}
        <Vital label="Rows compared" detail={`Took ${formatDuration(job.duration)}`}>
          {formatNumber(streams.reduce((sum, { comparedRows }) => sum + comparedRows, 0))}
        </Vital>
      </VitalRow>
      {affected.length > 0 && <DifferenceList isRepair={isRepair} jobId={jobId} streams={affected} />}
      <Card title="By stream">
        <PagedList items={streams}>
          {(stream) => (
            <StreamRow
              key={streamKey(stream)}
              connection={connection}
              stream={stream}
              isStillSynced={synced.has(streamKey(stream))}
            />
          )}
        </PagedList>
      </Card>
    </>
  );
}
