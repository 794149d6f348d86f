import type { JobSummary } from "@rowtide/control/api-types";
import { ArchiveRestore, ArrowRight, Pause, Play, RefreshCw, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { api } from "../api/client.ts";
import { useChange, useDeletion } from "../api/queries.ts";
import { BackfillDialog } from "../backfill/backfill-dialog.tsx";
import { endpointPage, type RoleProps } from "../endpoints/roles.ts";
import { useTraits } from "../endpoints/use-traits.ts";
import { CancelButton } from "../jobs/cancel-button.tsx";
import { isOpen } from "../jobs/status.tsx";
import { useStartJob } from "../jobs/use-start-job.ts";
import { ActionMenu, type MenuAction } from "../ui/action-menu.tsx";
import { Button } from "../ui/button.tsx";
import { iconOf } from "../ui/connector-icon.ts";
import { DialogButton } from "../ui/dialog-button.tsx";
import { PageHeader } from "../ui/layout.tsx";
import { Link } from "../ui/link.tsx";
import { ErrorNotice } from "../ui/notice.tsx";
import { type ConnectionProps, connectionPath } from "./addresses.ts";
import { useDataActions } from "./data-actions.tsx";
import { StateBadge } from "./state-badge.tsx";

function EndLink({ as: role, connection }: RoleProps & ConnectionProps): ReactNode {
  const Icon = iconOf(connection[`${role}Type`]);
  return (
    <Link
      href={endpointPage(role, connection[`${role}Id`], connection[`${role}Type`])}
      className="flex min-w-0 items-center gap-1.5 rounded hover:text-ink"
    >
      <Icon />
      <span className="truncate">{connection[`${role}Name`]}</span>
    </Link>
  );
}

export function ConnectionHeader({
  connection,
  job,
}: ConnectionProps & { readonly job: JobSummary | undefined }): ReactNode {
  const path = connectionPath(connection.connectionId);
  const isPaused = connection.status === "inactive";
  const { source } = useTraits(connection);
  const start = useStartJob(connection);
  const toggle = useChange(() => api("PATCH", path, { status: isPaused ? "active" : "inactive" }));
  const [latest] = [start, toggle].toSorted((a, b) => b.submittedAt - a.submittedAt);
  const deletion: MenuAction = {
    icon: Trash2,
    verb: "Delete connection",
    title: `Delete ${connection.name}?`,
    consequence:
      "Its timeline, its logs and its place in the source's log are lost, and any slot or publication that Rowtide made for it is removed. Data that was already synced stays where it is.",
    run: useDeletion(path, "/"),
  };
  return (
    <>
      <PageHeader
        title={connection.name}
        parent={{ href: "/", label: "Connections" }}
        badge={<StateBadge connection={connection} job={job} />}
        description={
          <div className="flex items-center gap-2.5">
            <EndLink as="source" connection={connection} />
            <ArrowRight role="img" aria-label="to" />
            <EndLink as="destination" connection={connection} />
          </div>
        }
      >
        {job && isOpen(job) && <CancelButton key={job.jobId} job={job} />}
        {/* Resuming approves a review, so that button stands beside the changes. */}
        {!connection.review && (
          <Button icon={isPaused ? Play : Pause} busy={toggle.isPending} onClick={() => toggle.mutate()}>
            {isPaused ? "Resume" : "Pause"}
          </Button>
        )}
        {source.isQueried && (
          <DialogButton
            icon={ArchiveRestore}
            disabled={isPaused}
            dialog={(closing) => <BackfillDialog connection={connection} {...closing} />}
          >
            <span className="@max-md:sr-only">Backfill</span>
          </DialogButton>
        )}
        <Button
          variant={connection.continuous ? "secondary" : "primary"}
          icon={RefreshCw}
          disabled={isPaused}
          busy={start.isPending}
          onClick={() => start.mutate({ jobType: "sync" })}
        >
          Sync now
        </Button>
        <ActionMenu label="More actions" actions={[...useDataActions(connection), deletion]} />
      </PageHeader>
      <ErrorNotice error={latest?.error} />
    </>
  );
}
