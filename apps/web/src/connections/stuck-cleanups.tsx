import type { Cleanup } from "@rowtide/control/api-types";
import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api, itemPath } from "../api/client.ts";
import { useChange, useList } from "../api/queries.ts";
import { DeleteButton } from "../ui/confirm.tsx";
import { Notice } from "../ui/notice.tsx";

export function useCleanups(): UseQueryResult<Cleanup[]> {
  return useList<Cleanup>("/cleanups", { refetchInterval: 10_000 });
}

export function isStuck({ lastError }: Cleanup): boolean {
  return Boolean(lastError);
}

/** A slot that outlives its connection fills the source's disk, so a failure to remove one must be seen. */
export function StuckCleanups(): ReactNode {
  const cleanups = useCleanups();
  const giveUp = useChange((id: string) => api("DELETE", itemPath("/cleanups", id)));
  return cleanups.data?.filter(isStuck).map(({ cleanupId, server, lastError }) => (
    <Notice
      key={cleanupId}
      tone="warn"
      title={`A replication slot may be left on ${server}, keeping its log on disk.`}
      action={
        <DeleteButton
          verb="Give up"
          title={`Give up on ${server}?`}
          consequence="Rowtide stops trying to remove the slot. If that server still runs, its disk fills until you drop the slot yourself."
          run={() => giveUp.mutateAsync(cleanupId)}
        />
      }
    >
      <p className="text-muted">Rowtide keeps trying to remove it. The last try failed: {lastError}</p>
    </Notice>
  ));
}
