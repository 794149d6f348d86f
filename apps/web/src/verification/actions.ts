import type { Connection } from "@rowtide/control/api-types";
import { ScanSearch, Wrench } from "lucide-react";
import { formatCount } from "../format.ts";
import { useStartJob } from "../jobs/use-start-job.ts";
import { fullName, type Named } from "../streams/selection.ts";
import type { ConfirmedAction } from "../ui/action-menu.tsx";

/** Verify and repair, for some streams or for all. */
export function useVerifyActions(connection: Connection, only?: readonly Named[]): [ConfirmedAction, ConfirmedAction] {
  const { mutateAsync: start } = useStartJob(connection);
  const streams = only?.map(({ name, namespace }) => ({ name, namespace }));
  const several = only ? formatCount(only.length, "stream") : "every mirror";
  const subject = only?.length === 1 ? fullName(only[0]!) : several;
  const scope = only ? "stream" : "all mirrors";
  return [
    {
      icon: ScanSearch,
      verb: `Verify ${scope}`,
      title: `Verify ${subject}?`,
      consequence: `Rowtide syncs, then reads ${subject} at both ends and lists the rows that differ. It mends nothing, and the source may go on changing.`,
      isHarmless: true,
      run: () => start({ jobType: "verify", streams }),
    },
    {
      icon: Wrench,
      verb: `Repair ${scope}`,
      title: `Repair ${subject}?`,
      consequence: `Rowtide compares ${subject} afresh. In ${connection.destinationName} it then adds the missing rows, overwrites the different ones and deletes the extra ones, so edits that were made there are lost. The source is not touched.`,
      run: () => start({ jobType: "repair", streams }),
    },
  ];
}
