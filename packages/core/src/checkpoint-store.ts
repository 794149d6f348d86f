import type { CheckpointEntries } from "./destination.ts";
import { RowtideError } from "./errors.ts";

/** Holds the checkpoints of destinations that cannot, such as Kafka. They are stored after delivery. */
export interface CheckpointStore {
  /** Takes the connection's next epoch, which shuts out every earlier holder. */
  open(connectionId: string): Promise<HeldCheckpoint>;
}

export interface HeldCheckpoint {
  readonly entries: CheckpointEntries;
  /**
   * Replaces the entries of these names, atomically and durably. Fails with TAKEN_OVER once there is a later holder.
   * With no entries it checks only that, and may be called while another save is under way.
   */
  save(entries: CheckpointEntries): Promise<void>;
  close(): Promise<void>;
}

export function takenOver(): RowtideError {
  return new RowtideError("TAKEN_OVER", "A later attempt of this connection has taken over the destination.", {
    hint: "Nothing is lost: the later attempt does the work.",
    retryable: true,
  });
}
