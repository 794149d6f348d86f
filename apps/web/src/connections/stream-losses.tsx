import type { ReactNode } from "react";
import { differ } from "../differ.ts";
import { hasColumn, listNames, type Selection, type StreamChoice } from "../streams/selection.ts";
import { Notice } from "../ui/notice.tsx";

interface Loss {
  readonly applies: (before: StreamChoice, after: StreamChoice | undefined) => boolean;
  readonly title: (names: string, when: string) => string;
  readonly detail: string;
}

function changing(...settings: (keyof StreamChoice)[]): Loss["applies"] {
  return (before, after) => after !== undefined && settings.some((setting) => differ(before[setting], after[setting]));
}

const LOSSES: readonly Loss[] = [
  {
    applies: (_, after) => !after,
    title: (names) => `No longer synced: ${names}.`,
    detail:
      "What has arrived stays at the destination, and goes stale. Changes from now on are not kept, so selecting a stream again takes a new copy.",
  },
  {
    applies: changing("syncMode", "cursorField"),
    title: (names, when) => `Copied again ${when}, for a new mode or cursor: ${names}.`,
    detail: "Where the new mode would erase appended or soft-deleted rows, the sync stops until you clear that stream.",
  },
  {
    applies: changing("mappers"),
    title: (names) => `Other transforms apply to ${names}.`,
    detail:
      "A mirror whose filter, hashing, masking or exclusions change is copied again, and loses the rows and values that they take out. Appended rows and earlier versions keep theirs until you clear the stream.",
  },
  {
    applies: (before, after) =>
      after?.columns !== undefined && (before.columns?.some((column) => !hasColumn(after, column)) ?? true),
    title: (names) => `Columns are left out of ${names}.`,
    detail: "They keep their present values at the destination, and go stale. To be rid of those, clear the stream.",
  },
  {
    applies: changing("destinationObjectName"),
    title: (names, when) => `Copied again ${when}, under a new name: ${names}.`,
    detail: "The table, file or topic with the old name stays, and is no longer updated.",
  },
];

interface StreamLossesProps {
  readonly stored: Selection;
  readonly selection: Selection;
  /** When the edit takes effect. */
  readonly when: string;
}

/** What saving an edit of the streams would cost. */
export function StreamLosses({ stored, selection, when }: StreamLossesProps): ReactNode {
  const edited = [...stored].filter(([key, before]) => selection.get(key) !== before);
  return LOSSES.map(({ applies, title, detail }) => {
    const streams = edited.filter(([key, before]) => applies(before, selection.get(key))).map(([, before]) => before);
    return (
      streams.length > 0 && (
        <Notice key={detail} tone="warn" title={title(listNames(streams), when)}>
          <p className="text-muted">{detail}</p>
        </Notice>
      )
    );
  });
}
