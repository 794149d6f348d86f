import {
  awaitsChanges,
  type Destination,
  displayName,
  itemsNamed,
  RowtideError,
  type Source,
  type Table,
  tableId,
} from "@rowtide/core";
import { emptyStream, resolveStreams, type StreamRequest } from "@rowtide/engine";

/** A source that a view is to read. */
export interface InputSource {
  readonly name: string;
  readonly source: Source;
  readonly tables: readonly Table[];
  /** Where its feed would write. */
  readonly mirrors: Destination;
}

/** The table that a view's input names. Throws if there is none, or if no feed could mirror it. */
export function findInputTable(request: Pick<StreamRequest, "name" | "namespace">, from: InputSource): Table {
  const { source, tables, mirrors } = from;
  if (!source.readsLog) {
    throw new RowtideError("VIEW_INPUT_NOT_CDC", `${from.name} does not capture changes, so no view can read it.`, {
      hint: "Set its replication method to CDC, or choose another source.",
    });
  }
  // People also type the namespace in front of the name.
  const isBare = itemsNamed(request.name, tables, ({ name }) => [name]).length > 0;
  const qualified =
    request.namespace || isBare ? [] : itemsNamed(request.name, tables, (table) => [displayName(table)]);
  const { name, namespace } = qualified.length === 1 ? qualified[0]! : request;
  const [stream] = resolveStreams(
    [{ name, namespace, syncMode: "incremental_deduped_history" }],
    tables,
    source,
    mirrors,
  );
  const table = tables.find((table) => tableId(table) === tableId(stream!))!;
  if (source.replaysLog && awaitsChanges(table)) throw emptyStream(table, "Make the view after its first change.");
  return table;
}
