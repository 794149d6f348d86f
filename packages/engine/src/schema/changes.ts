import { displayName, RowtideError, shortHash, type Table, type TableName, tableId } from "@rowtide/core";
import type { Transition } from "./lineage.ts";

export const SCHEMA_CHANGE_KINDS = [
  "column_added",
  "column_dropped",
  "column_renamed",
  "column_retyped",
  "key_changed",
  "table_added",
  "table_dropped",
  "table_renamed",
  "table_replaced",
  "table_truncated",
] as const;

/** Something that was done to a stream's table at the source. */
export interface SchemaChange extends TableName {
  readonly kind: (typeof SCHEMA_CHANGE_KINDS)[number];
  /** A sentence that names the stream. */
  readonly message: string;
  /** For `table_renamed`. */
  readonly renamedTo?: TableName;
}

export function schemaChange({ namespace, name }: TableName, kind: SchemaChange["kind"], what: string): SchemaChange {
  return { namespace, name, kind, message: `${displayName({ namespace, name })}: ${what}.` };
}

export function describeTransition(stream: TableName, transition: Transition): SchemaChange[] {
  const { from, to } = transition;
  const changes: SchemaChange[] = [];
  const note = (kind: SchemaChange["kind"], what: string): void => void changes.push(schemaChange(stream, kind, what));
  const types = new Map(from.columns.map(({ name, sourceType }) => [name, sourceType]));
  for (const { name } of from.columns) {
    if (transition.successorOf(name)) continue;
    note("column_dropped", `the column ${name} is gone from the source. What was synced of it stays`);
  }
  for (const { name, sourceType } of to.columns) {
    const origin = transition.originOf(name);
    if (origin === undefined) note("column_added", `the column ${name} (${sourceType}) is new`);
    else if (origin !== name) note("column_renamed", `the column ${origin} was renamed to ${name}`);
    if (origin !== undefined && types.get(origin) !== sourceType) {
      note("column_retyped", `the column ${name} changed from ${types.get(origin)} to ${sourceType}`);
    }
  }
  if (JSON.stringify(from.key.map((name) => transition.successorOf(name))) !== JSON.stringify(to.key)) {
    const list = (key: readonly string[]): string => (key.length > 0 ? `(${key.join(", ")})` : "none");
    note("key_changed", `the key changed from ${list(from.key)} to ${list(to.key)}`);
  }
  return changes;
}

/** What a user agrees to: the stream's table as it is now, by whatever steps the sync then gets there. */
export function layoutToken(stream: TableName, table: Table | undefined): string {
  const layout = table && [tableId(table), table.key, table.columns.map(({ name, sourceType }) => [name, sourceType])];
  return shortHash(JSON.stringify([tableId(stream), layout]));
}

const CHANGES_QUOTED = 5;

/** Under `disable_connection`. With `layouts` among the connection's `approvedLayouts`, the next sync goes on. */
export class ReviewNeeded extends RowtideError {
  readonly changes: readonly SchemaChange[];
  readonly layouts: readonly string[];

  constructor(changes: readonly SchemaChange[], layouts: readonly string[]) {
    const quoted = changes.slice(0, CHANGES_QUOTED).map(({ message }) => message);
    if (changes.length > CHANGES_QUOTED) quoted.push(`And ${changes.length - CHANGES_QUOTED} more.`);
    super("SCHEMA_CHANGE_NEEDS_REVIEW", `The source's schema has changed. ${quoted.join(" ")}`, {
      hint: "Review the changes, then resume the connection to apply them.",
    });
    this.changes = changes;
    this.layouts = layouts;
  }
}
