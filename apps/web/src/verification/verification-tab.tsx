import type { Job, JobSummary } from "@rowtide/control/api-types";
import { ScanSearch } from "lucide-react";
import { useSearchParams } from "next/navigation";
import type { ReactNode } from "react";
import { itemPath } from "../api/client.ts";
import { useStored } from "../api/queries.ts";
import { type ConnectionProps, connectionPage, jobPage } from "../connections/addresses.ts";
import { describeCron } from "../connections/schedule.ts";
import { useOpenIncidents } from "../connections/use-open-incidents.ts";
import { useTraits } from "../endpoints/use-traits.ts";
import { isOpen, JOB_TYPES } from "../jobs/status.tsx";
import { useStartJob } from "../jobs/use-start-job.ts";
import { NextTry } from "../live/live-notice.tsx";
import { Button } from "../ui/button.tsx";
import { ConfirmButton } from "../ui/confirm.tsx";
import { Actions, Empty } from "../ui/layout.tsx";
import { Link } from "../ui/link.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { ErrorNotice, Notice } from "../ui/notice.tsx";
import { RelativeTime } from "../ui/relative-time.tsx";
import { useVerifyActions } from "./actions.ts";
import { Result } from "./result.tsx";

function Plan({ connection }: ConnectionProps): ReactNode {
  const { connectionId, verification, nextVerificationAt, status } = connection;
  return (
    <p className="mr-auto text-muted">
      {verification
        ? `${verification.repair ? "Verified and repaired" : "Verified"} on a schedule: ${describeCron(verification.cronExpression)}. `
        : "Verified only when you ask. "}
      {nextVerificationAt && (
        <>
          Next <RelativeTime instant={nextVerificationAt} isAhead />.{" "}
        </>
      )}
      {status === "inactive" && "Nothing is verified until you resume. "}
      <Link href={connectionPage(connectionId, "settings")} className="link">
        {verification ? "Change the schedule" : "Set a schedule"}
      </Link>
    </p>
  );
}

/** A verify or repair that has no result: it is under way, or it failed. */
function Unfinished({ job }: { readonly job: JobSummary }): ReactNode {
  const name = `${JOB_TYPES[job.jobType]} job #${job.jobId}`;
  if (job.error) {
    return (
      <ErrorNotice error={job.error} tone={isOpen(job) ? "warn" : "bad"}>
        <p className="text-muted">{name} has no result.</p>
        <NextTry at={job.nextAttemptAt} />
      </ErrorNotice>
    );
  }
  if (job.status === "cancelled") return <Notice tone="neutral" title={`${name} was cancelled.`} />;
  return (
    <Notice tone="active" title={`${name} is ${job.status === "pending" ? "waiting for its turn" : "under way"}.`}>
      <p className="text-muted">
        Its result will appear here.{" "}
        <Link href={jobPage(job.connectionId, job.jobId)} className="link">
          Follow its progress
        </Link>
      </p>
    </Notice>
  );
}

function StoredResult({ connection, jobId }: ConnectionProps & { readonly jobId: string }): ReactNode {
  return (
    <Loaded query={useStored<Job>(itemPath("/jobs", jobId))}>
      {(job) => <Result key={job.jobId} connection={connection} job={job} />}
    </Loaded>
  );
}

export function VerificationTab({
  connection,
  jobs,
}: ConnectionProps & { readonly jobs: readonly JobSummary[] }): ReactNode {
  const { connectionId, lastVerification, status } = connection;
  const start = useStartJob(connection);
  const [, repair] = useVerifyActions(connection);
  const latest = jobs.find(({ jobType }) => jobType === "verify" || jobType === "repair");
  // The jobs are read more often than the connection.
  const lastId = Math.max(lastVerification?.jobId ?? 0, latest?.verification ? latest.jobId : 0);
  const shownId = useSearchParams().get("job") || (lastId > 0 && `${lastId}`);
  const hasMirror = connection.configurations.streams.some(useTraits(connection).isComparable);
  // The last result cannot tell what is still to be mended, since it may be of one stream only.
  const unmended = useOpenIncidents(connectionId)?.find(({ kind }) => kind === "verification")?.message;
  const disabled = status === "inactive";
  return (
    <>
      {hasMirror && (
        <Actions>
          <Plan connection={connection} />
          <Actions>
            <ConfirmButton {...repair} verb="Repair all" disabled={disabled} />
            <Button
              icon={ScanSearch}
              disabled={disabled}
              busy={start.isPending}
              onClick={() => start.mutate({ jobType: "verify" })}
            >
              Verify now
            </Button>
          </Actions>
        </Actions>
      )}
      <ErrorNotice error={start.error} />
      {latest && !latest.verification && <Unfinished job={latest} />}
      {unmended && lastVerification?.requestedStreams && (
        <Notice tone="warn" title="The last job looked only at some streams, and not all that was found is mended.">
          <p className="text-muted">{unmended}</p>
        </Notice>
      )}
      {lastId > Number(shownId) && (
        <Notice tone="neutral" title="There is a later result than this one.">
          <Link href={connectionPage(connectionId, "verification")} className="link">
            Show the latest
          </Link>
        </Notice>
      )}
      {shownId ? (
        <StoredResult connection={connection} jobId={shownId} />
      ) : (
        <div className="panel">
          <Empty
            icon={ScanSearch}
            title={hasMirror ? "Not verified yet" : "No mirror to verify"}
            description={
              hasMirror
                ? "A verification compares each mirror with its source table, even while that changes, and lists the rows that differ."
                : "Rowtide compares a database's table with its mirror or overwritten copy in another, and this connection has none."
            }
          />
        </div>
      )}
    </>
  );
}
