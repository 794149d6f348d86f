import type { Condition } from "@rowtide/core";

/** Rows that a stream is to get while its changes go on, read in the order of the key's first column. */
export interface Fill {
  /** The job that asked for it. A signal's has none. */
  readonly job?: string;
  readonly where?: Condition;
  /** The rows up to this value are done. */
  readonly through?: string;
  readonly rows: number;
}

export interface Fills {
  readonly pending: readonly Fill[];
  /** The job that last asked for one. */
  readonly askedBy?: string;
}
