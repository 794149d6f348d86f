import {
  type ConnectionSettings,
  type Destination,
  type DestinationReader,
  type TableName,
  type TablePreview,
  tableId,
} from "@rowtide/core";
import { Checkpoint } from "../checkpoint.ts";
import { entriesOf, entryPrefix } from "../stream/entries.ts";

/** Some rows of the table that a stream goes to under these settings. Null if it has none at the destination. */
export async function previewStream(
  reader: DestinationReader,
  job: { readonly connection: ConnectionSettings; readonly destination: Destination },
  stream: TableName,
  rows: number,
): Promise<TablePreview | null> {
  // Only the checkpoint knows the name that a table was given. This copy of a part of it is never stored.
  const checkpoint = new Checkpoint(await reader.checkpoint(entryPrefix(stream)));
  const entries = [...entriesOf({ ...job, type: "sync" }, checkpoint)];
  const [entry] = entries.find(([, settings]) => tableId(settings) === tableId(stream))!;
  const { published, target } = checkpoint.streams.get(entry)!;
  return published ? reader.preview(target, rows) : null;
}
