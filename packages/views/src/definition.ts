import type { Batch, Column, ShownValue, Table, TableName } from "@rowtide/core";

export interface ViewInput extends TableName {
  /** For another view, that view's id. */
  readonly sourceId: string;
  readonly isView: boolean;
  /** What the SQL calls it, if not by its name. */
  readonly as?: string;
}

export interface ViewDefinition {
  /** A UUID. */
  readonly id: string;
  /** The name of its stream and of its result table: at most 63 bytes, and no other view's. */
  readonly name: string;
  readonly sql: string;
  /** Without it, the key is inferred. */
  readonly primaryKey?: readonly string[];
  readonly inputs: readonly ViewInput[];
}

/** An input as its source describes it. */
export type InputLayout = Pick<Table, "columns" | "key" | "keyMayBeNull">;

export interface ViewShape {
  /** Each type is spelt as PostgreSQL does. */
  readonly columns: readonly { readonly name: string; readonly type: string }[];
  /** Empty when rows may repeat. */
  readonly key: readonly string[];
  readonly keyMayBeNull: boolean;
}

export interface ViewFault {
  readonly code: string;
  readonly message: string;
  readonly hint: string;
}

export interface ViewStatus {
  readonly id: string;
  /**
   * `waiting`: for a copy of an input, or for `keep` to build it. `live`: the result is that of the inputs' mirrors as
   * they stand. `paused`: its last build failed. Until it is live again, a result stays as it last was.
   */
  readonly state: "waiting" | "live" | "paused";
  /** That of its result table. Null until its first result. */
  readonly shape: ViewShape | null;
  readonly fault: ViewFault | null;
}

export interface Preview {
  readonly shape: ViewShape;
  /** Each value as PostgreSQL prints it. */
  readonly rows: readonly (readonly ShownValue[])[];
  /** The inputs that are not mirrored yet, and of which only some rows were read. */
  readonly sampled: readonly ViewInput[];
}

/** Reads an input at its source. The reader stops early. */
export type Sampler = (input: ViewInput, columns: readonly Column[]) => AsyncIterable<Batch>;
