import { RowtideError, type StreamSettings, type TableName, tableId } from "@rowtide/core";
import type { ViewDefinition } from "./definition.ts";
import { inputTableName } from "./names.ts";

/** The streams of the feed that mirrors these tables of one source: each once, in an order that depends on no view. */
export function feedStreams(tables: readonly TableName[]): StreamSettings[] {
  const byId = new Map(tables.map((table) => [tableId(table), table]));
  return [...byId.keys()].sort().map((id) => {
    const { namespace, name } = byId.get(id)!;
    const destinationObjectName = inputTableName({ namespace, name });
    return { namespace, name, syncMode: "incremental_deduped_history", destinationObjectName };
  });
}

/** `wanted` and the views that they read at any remove, each after its inputs. Throws if one would read itself. */
export function inDependencyOrder<View extends Pick<ViewDefinition, "id" | "name" | "inputs">>(
  all: readonly View[],
  wanted: readonly View[] = all,
): View[] {
  const byId = new Map(all.map((view) => [view.id, view]));
  const ordered = new Set<View>();
  const visit = (view: View, path: readonly View[]): void => {
    if (ordered.has(view)) return;
    if (path.includes(view)) {
      const circle = [...path.slice(path.indexOf(view)), view].map(({ name }) => name).join(" reads ");
      throw new RowtideError("VIEW_CYCLE", `A view cannot read itself: ${circle}.`, {
        hint: "Take one of these inputs out.",
      });
    }
    for (const input of view.inputs.flatMap(({ sourceId }) => byId.get(sourceId) ?? [])) visit(input, [...path, view]);
    ordered.add(view);
  };
  for (const view of wanted) visit(view, []);
  return [...ordered];
}
