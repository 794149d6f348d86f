import type { SourceSession, Writer } from "@rowtide/core";
import type { Checkpoint } from "./checkpoint.ts";
import type { Commits } from "./commits.ts";
import type { Job } from "./job.ts";
import type { SourceTables } from "./schema/source-tables.ts";
import type { Stream } from "./stream/stream.ts";
import type { Verifier } from "./verify/verifier.ts";

/** What all steps of one try at a sync work with. */
export interface SyncParts {
  readonly job: Job;
  readonly source: SourceSession;
  readonly writer: Writer;
  readonly checkpoint: Checkpoint;
  readonly commits: Commits;
  readonly streams: readonly Stream[];
  readonly tables: SourceTables;
  /** Set for a `verify` or `repair` job. */
  readonly verifier?: Verifier;
}
