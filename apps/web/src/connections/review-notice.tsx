import { Play } from "lucide-react";
import type { PropsWithChildren, ReactNode } from "react";
import { api } from "../api/client.ts";
import { useChange } from "../api/queries.ts";
import { formatCount } from "../format.ts";
import { Button } from "../ui/button.tsx";
import { ErrorNotice, Notice } from "../ui/notice.tsx";
import { type ConnectionProps, connectionPath } from "./addresses.ts";

/** What a connection was paused for. Nothing, unless it was. */
export function ReviewNotice({ connection, children }: PropsWithChildren<ConnectionProps>): ReactNode {
  const { connectionId, review } = connection;
  const approve = useChange(async () => {
    await api("PATCH", connectionPath(connectionId), { status: "active" });
    await api("POST", "/jobs", { connectionId, jobType: "sync" });
  });
  if (!review) return null;
  return (
    <>
      <Notice
        tone="warn"
        title={`Paused until you review ${formatCount(review.changes.length, "change")} at the source.`}
        action={
          <Button variant="primary" icon={Play} busy={approve.isPending} onClick={() => approve.mutate()}>
            Approve and resume
          </Button>
        }
      >
        <ul aria-label="Changes to review" className="max-h-60 list-disc pl-5 space-y-0.5 overflow-y-auto">
          {review.changes.map(({ message }, index) => (
            <li key={index}>{message}</li>
          ))}
        </ul>
        <p className="text-muted">
          Approving starts a sync that follows these changes. A column or table that was dropped stays at the
          destination.
        </p>
        {children}
      </Notice>
      <ErrorNotice error={approve.error} />
    </>
  );
}
