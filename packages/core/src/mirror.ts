import type { Batch } from "./batch.ts";
import type { BinaryRows } from "./binary-rows.ts";
import type { Condition } from "./condition.ts";
import type { Column } from "./table.ts";
import type { Target } from "./target.ts";

/** Which of a target's rows to read back. Those of other shards are never among them. */
export interface MirrorRead {
  readonly columns: readonly Column[];
  /** Whether to leave out the rows that are marked as deleted. */
  readonly liveOnly: boolean;
  /** Comparisons of integers. */
  readonly where?: Condition;
}

/** What a database holds of one target. */
export interface Mirror {
  /** The target that takes the rows which `read` gives or `conform` has seen. */
  readonly target: Target;
  /** Turns a stamped batch's values, in place, into what the table would hold. */
  conform(batch: Batch): void;
  /** Canonical texts, though a number may be spelled otherwise. Each row has its notes, and more columns may follow. */
  read(request: MirrorRead): AsyncIterable<Batch>;
  /** Set where PostgreSQL holds the source's values untouched. Each column comes as its `postgresType`. */
  readBinary?(request: MirrorRead): AsyncIterable<BinaryRows>;
}

/** A database's side of verifying and adopting. These read what is committed, so the writer must have nothing else. */
export interface Mirrors {
  open(target: Target): Mirror;
  /** As a source's `identify`, for a database that could be the source too. */
  identify?(): Promise<string>;
  /**
   * Makes the table under the target's name this connection's, with the next commit. It gets the columns and key that
   * it lacks, and loses the rows that the key has no place for. Returns the target as that table holds it.
   */
  adopt(target: Target, softDelete: boolean): Promise<Target>;
}
