import type { CheckpointEntries } from "./destination.ts";
import { RowtideError } from "./errors.ts";
import type { TableName } from "./table.ts";

export const SHOWN_CHARACTERS = 1000;

/** A value for people to look at: its exact text, null, or the start of a text that is too long to show. */
export type ShownValue = string | null | { readonly startsWith: string };

const SHOWN_START = new RegExp(`^.{0,${SHOWN_CHARACTERS}}`, "su");

/** A text that is itself only a start must have more than SHOWN_CHARACTERS. */
export function shownValue(text: string | null): ShownValue {
  if (text === null || text.length <= SHOWN_CHARACTERS) return text;
  // Joined anew, since a slice would keep the whole text in memory.
  const start = [...SHOWN_START.exec(text)![0]].join("");
  return start.length === text.length ? text : { startsWith: start };
}

/** Some rows of a table or file, as the destination itself spells their values. */
export interface TablePreview {
  /** What it is called there. */
  readonly location: string;
  readonly columns: readonly { readonly name: string; readonly type?: string }[];
  readonly primaryKey: readonly string[];
  readonly order: "highest_key" | "last_written" | "any";
  readonly rows: readonly (readonly ShownValue[])[];
}

/** A look at what one connection has committed. It takes no epoch, and writes nothing. */
export interface DestinationReader {
  /** The entries whose names start like this. */
  checkpoint(prefix: string): Promise<CheckpointEntries>;
  /** At most this many rows, and fewer of large ones. Null if the table is not there. */
  preview(table: TableName, rows: number): Promise<TablePreview | null>;
}

export function previewTimedOut(cause: unknown): RowtideError {
  return new RowtideError("PREVIEW_TIMED_OUT", "The destination did not give the rows in time.", {
    hint: "The table may be locked, as it is while a copy is published or a large commit is made. Try again shortly.",
    cause,
  });
}

/** Lends a reader for a moment. Every wait ends with the signal. */
export type ReadBack = <Result>(
  connectionId: string,
  signal: AbortSignal,
  use: (reader: DestinationReader) => Promise<Result>,
) => Promise<Result>;
