import type { ContinuousStatus } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { ErrorNotice, Notice, Prose } from "../ui/notice.tsx";
import { RelativeTime } from "../ui/relative-time.tsx";

/** Why a continuous connection that is not paused does not flow. Nothing, while it does. */
export function LiveNotice({ live }: { readonly live: ContinuousStatus }): ReactNode {
  if (live.state === "waiting") {
    return (
      <Notice tone="warn" title="No worker is running, so nothing is synced.">
        <p className="text-muted">
          <Prose text="Start one with `rowtide worker`. The connection then goes on from where it stopped." />
        </p>
      </Notice>
    );
  }
  return (
    <ErrorNotice error={live.error} tone="warn">
      <NextTry at={live.nextAttemptAt} otherwise="Rowtide is trying again now." />
    </ErrorNotice>
  );
}

export function NextTry({ at, otherwise }: { readonly at?: string; readonly otherwise?: string }): ReactNode {
  if (!at) return otherwise && <p className="text-muted">{otherwise}</p>;
  return (
    <p className="text-muted">
      Rowtide tries again <RelativeTime instant={at} isAhead />.
    </p>
  );
}
