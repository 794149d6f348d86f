import type { StreamProperties, SyncMode } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { formatCount } from "../format.ts";
import { hasLog, isIncremental, MODE_ORDER, MODES } from "./modes.ts";
import type { Selection } from "./selection.ts";

interface ModeLegendProps {
  readonly all: readonly StreamProperties[];
  readonly selection: Selection;
  readonly takesEvents: boolean;
}

/** Says what will happen to the chosen streams, and on request what else could. */
export function ModeLegend({ all, selection, takesEvents }: ModeLegendProps): ReactNode {
  const usesCursors = all.some((table) => table.syncModes.some(isIncremental) && !hasLog(table));
  const isOffered = (mode: SyncMode): boolean => all.some(({ syncModes }) => syncModes.includes(mode));
  const counts = new Map<SyncMode, number>();
  for (const { syncMode } of selection.values()) counts.set(syncMode, (counts.get(syncMode) ?? 0) + 1);
  const others = MODE_ORDER.filter(
    (mode) => !counts.has(mode) && (!takesEvents || MODES[mode].asEvents) && (isIncremental(mode) || isOffered(mode)),
  );
  const explain = (modes: readonly SyncMode[]): ReactNode => (
    <dl className="grid gap-x-6 gap-y-3 empty:hidden @lg:grid-cols-2">
      {modes.map((mode) => (
        <div key={mode}>
          <dt className="font-medium">
            {MODES[mode].label}
            {counts.has(mode) && <span className="text-accent"> · {formatCount(counts.get(mode)!, "stream")}</span>}
          </dt>
          <dd className="text-muted">
            {(usesCursors && MODES[mode].byCursor) || (takesEvents && MODES[mode].asEvents) || MODES[mode].meaning}
            {!isOffered(mode) && MODES[mode].needs && (
              <span className="text-warn"> Not offered here: it needs {MODES[mode].needs}.</span>
            )}
          </dd>
        </div>
      ))}
    </dl>
  );
  return (
    <section aria-label="What the modes do" className="space-y-2 px-1 text-xs">
      {explain(MODE_ORDER.filter((mode) => counts.has(mode)))}
      {others.length > 0 && (
        <details className="open:space-y-2">
          <summary className="w-fit rounded text-muted hover:text-ink">Other modes</summary>
          {explain(others)}
        </details>
      )}
    </section>
  );
}
