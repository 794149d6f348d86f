import type { Connection, Stream } from "@rowtide/control/api-types";
import { ArchiveRestore, Eraser, RotateCw } from "lucide-react";
import { BackfillDialog } from "../backfill/backfill-dialog.tsx";
import { useTakesEvents } from "../endpoints/use-endpoints.ts";
import { useTraits } from "../endpoints/use-traits.ts";
import { useStartJob } from "../jobs/use-start-job.ts";
import { fullName } from "../streams/selection.ts";
import type { MenuAction } from "../ui/action-menu.tsx";
import { useVerifyActions } from "../verification/actions.ts";

export function backfillAction(connection: Connection, stream: Stream): MenuAction {
  return {
    icon: ArchiveRestore,
    verb: "Backfill stream",
    dialog: (closing) => <BackfillDialog connection={connection} stream={stream} {...closing} />,
  };
}

/** Verify and repair where they can work, and refresh and clear, for one stream or for all. */
export function useDataActions(connection: Connection, stream?: Stream): MenuAction[] {
  const { mutateAsync: start } = useStartJob(connection);
  const takesEvents = useTakesEvents(connection.destinationId);
  const streams = stream && [{ name: stream.name, namespace: stream.namespace }];
  const subject = stream ? fullName(stream) : "every stream";
  const scope = stream ? "stream" : "all data";
  const comparing = useVerifyActions(connection, streams);
  const canCompare = (stream ? [stream] : connection.configurations.streams).some(useTraits(connection).isComparable);
  return [
    ...(canCompare ? comparing : []),
    {
      icon: RotateCw,
      verb: `Refresh ${scope}`,
      title: `Refresh ${subject}?`,
      consequence: takesEvents
        ? `Rowtide reads ${subject} again from the source, and sends a message for each row.`
        : `Rowtide copies ${subject} again from the source. A mirror is replaced once the new copy is whole, so edits that were made to it in ${connection.destinationName} are lost. An append stream gets the copy after what it has.`,
      run: () => start({ jobType: "refresh", streams }),
    },
    {
      icon: Eraser,
      verb: `Clear ${scope}`,
      title: `Clear ${subject}?`,
      consequence: takesEvents
        ? `Messages that were sent cannot be taken back. Rowtide starts ${subject} afresh, so changes that it has not sent yet are lost for good. The source is not touched.`
        : `All rows of ${subject} are removed from ${connection.destinationName}. The next sync copies the source as it is then, so earlier versions and deleted rows are lost for good. The source is not touched.`,
      run: () => start({ jobType: "clear", streams }),
    },
  ];
}
