import type { SourceSession, Writer } from "@rowtide/core";
import type { Checkpoint } from "./checkpoint.ts";
import type { Commits } from "./commits.ts";
import type { Job } from "./job.ts";
import type { SourceTables } from "./source-tables.ts";
import type { Stream } from "./stream.ts";

/** What all steps of one try at a sync work with. */
export interface SyncParts {
  readonly job: Job;
  readonly source: SourceSession;
  readonly writer: Writer;
  readonly checkpoint: Checkpoint;
  readonly commits: Commits;
  readonly streams: readonly Stream[];
  readonly tables: SourceTables;
  /**
   * The streams that were filled with values read late. Those came from after the checkpoint, so until the log is read
   * that far, a change cannot take what it leaves out from the destination.
   */
  readonly wantsWholeRows: Set<Stream>;
}
