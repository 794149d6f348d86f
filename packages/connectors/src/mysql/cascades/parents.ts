import { isDeepStrictEqual } from "node:util";
import type { Table, TableName } from "@rowtide/core";
import { arrange } from "../ddl/alteration.ts";
import type { Edit } from "../ddl/edits.ts";
import type { Step } from "../ddl/statements.ts";
import { concerns, loggedName } from "../ddl/whereabouts.ts";
import { type CascadeSource, fingerprintOf, sameName } from "../layout.ts";
import type { Server } from "../server.ts";

/**
 * What is known, after a step of DDL, of the tables whose changes cascade to `child`. `widened` is one of them that
 * may now pass on changes which are not watched. Null if the step has no bearing on them.
 */
export function parentsAfter(
  server: Server,
  child: Table,
  step: Step,
): { cascades: CascadeSource[]; widened?: TableName } | null {
  const watched = fingerprintOf(child).cascades;
  const isConcerned = (name: TableName | null): boolean => name !== null && concerns(server, step, name);
  if (watched.length === 0 || ![loggedName(child), ...watched].some(isConcerned)) return null;
  const mayBeMissing = watched.some((source) => isConcerned(source) && source.onUpdateOf === null);
  if (step.action === "create" && step.onlyIfMissing && !mayBeMissing) return null;

  let widened: TableName | undefined;
  const cascades = watched.map((known): CascadeSource => {
    const source = step.action === "alter" && keepsRoutes(known, step.edits) ? known : { ...known, routes: null };
    if (!isConcerned(source)) return source;
    // Foreign keys go with a renamed parent, and wait for a dropped one to be created again.
    if (step.action === "rename" && server.sameTable(step.table, source)) return { ...source, ...step.to };
    const after = step.action === "alter" ? rearranged(source, step.edits) : null;
    if (!after && step.action !== "drop" && step.action !== "drop-database") widened = source;
    return after ?? { ...source, onUpdateOf: null, columns: [], routes: null };
  });
  return { cascades, widened };
}

function keepsRoutes({ routes }: CascadeSource, edits: readonly Edit[]): boolean {
  const links = routes?.flatMap(({ path }) => path.flatMap((link) => [...link.columns, ...link.parentColumns])) ?? [];
  return edits.every((edit) => {
    const renames = edit.action === "rename" || (edit.action === "change" && edit.name !== edit.column.name);
    if (renames) return !links.some((name) => sameName(name, edit.name));
    return !["add-cascade", "drop-constraint", "unknown"].includes(edit.action);
  });
}

function rearranged(source: CascadeSource, edits: readonly Edit[]): CascadeSource | null {
  if (edits.some(({ action }) => action === "add-cascade" || action === "unknown")) return null;
  const { onUpdateOf, columns } = source;
  if (!onUpdateOf) return source;
  const { slots, fits } = arrange(columns, edits);
  const places = slots.flatMap(({ from }, place) => (from !== null && onUpdateOf.includes(from) ? [place] : []));
  return fits ? { ...source, onUpdateOf: places, columns: slots.map(({ name }) => name) } : null;
}

/** Whether going by `watched` was right, now that the foreign keys have turned out to be `actual`. */
export function bearsOut(server: Server, watched: readonly CascadeSource[], actual: readonly CascadeSource[]): boolean {
  const among = (sources: readonly CascadeSource[], name: TableName): CascadeSource | undefined =>
    sources.find((source) => server.sameTable(source, name));
  const ranRightly = (own: CascadeSource): boolean => {
    const real = among(actual, own);
    return !own.routes?.length || isDeepStrictEqual([own.routes, own.columns], [real?.routes, real?.columns]);
  };
  const wasWatched = (real: CascadeSource): boolean => {
    const own = among(watched, real);
    if (!own || (real.onDelete && !own.onDelete)) return false;
    return own.onUpdateOf === null || (real.onUpdateOf?.every((place) => own.onUpdateOf!.includes(place)) ?? false);
  };
  return watched.every(ranRightly) && actual.every(wasWatched);
}
