import type { Batch } from "./batch.ts";
import type { Position, SourceSession } from "./source.ts";
import type { Column, Table } from "./table.ts";

/** The reason in a row's notes for a value that its table has no column for. The note holds the value. */
export const UNDECLARED_FIELD = "UNDECLARED_FIELD";

export interface PulledStream {
  readonly table: Table;
  /** The columns of its batches. */
  readonly columns: readonly Column[];
  readonly isIncremental: boolean;
  readonly cursorField?: string;
  /** What identifies a row at the destination. Empty if rows are only appended. */
  readonly key: readonly string[];
  /** Whether its rows are changes, which get ordinals and times. Others are `Read`, or `Delete` if there is a key. */
  readonly isChanges: boolean;
  /** Whether values that have no column may be noted on their rows. */
  readonly notesUndeclared: boolean;
  /** See the destination's. */
  readonly takesAnyNumber: boolean;
  /** The last that was stored with its rows. Without one it is read from the start. */
  readonly place?: string;
}

export interface PullRequest {
  /** If there is a `position`, all incremental streams are among them, since it moves for all. */
  readonly streams: readonly PulledStream[];
  readonly position: Position | null;
  readonly signal: AbortSignal;
}

export type PullEvent =
  | { readonly kind: "batch"; readonly stream: PulledStream; readonly batch: Batch }
  /** A pull from these places, and this position if there is one, yields the rows of these streams that follow. */
  | { readonly kind: "places"; readonly places: ReadonlyMap<PulledStream, string>; readonly position?: Position }
  /** The stream has all its rows, whatever becomes of the others. */
  | { readonly kind: "complete"; readonly stream: PulledStream };

/** The session of a source that `pulls`. It has no log and no snapshots, and is never asked for them. */
export function pullSession(own: Required<Pick<SourceSession, "describe" | "pull">>): SourceSession {
  const none = (): never => {
    throw new Error("This source is only pulled");
  };
  return {
    ...{ follow: none, currentPosition: none, bytesAfter: none, snapshot: none, changes: none },
    logColumns: [],
    copiesAgainOnLostLog: true,
    doubtBetween: () => null,
    acknowledge: async () => {},
    close: async () => {},
    ...own,
  };
}
