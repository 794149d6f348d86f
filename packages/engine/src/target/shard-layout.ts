import type { NamingRules, Target } from "@rowtide/core";
import { storedColumns } from "@rowtide/core";
import {
  commonColumn,
  completePlan,
  type LayoutRequest,
  nameClaimer,
  type PlacedColumn,
  type Plan,
  wishOf,
} from "./layout.ts";

const NUMBERS = ["integer", "decimal"];

function sharedColumn(stored: PlacedColumn, wanted: PlacedColumn): PlacedColumn | null {
  const areNumbers = [stored, wanted].every(({ type }) => NUMBERS.includes(type.kind));
  // Another shard may have widened the column to a type of another kind.
  const wider = commonColumn(wanted, stored);
  return (
    commonColumn(stored, wanted) ??
    (wider && { ...wanted, type: wider.type, postgresType: undefined }) ??
    (areNumbers ? { ...wanted, type: { kind: "decimal" }, postgresType: undefined } : null)
  );
}

/**
 * The target that one shard's columns need in a table that others write to as well. Shards change at different times,
 * so columns go by their names, and are only ever added or widened. A type that does not fit gets a column of its own.
 */
export function layOutShard(request: LayoutRequest, stored: Target, rules: NamingRules): Plan {
  const free = new Set<PlacedColumn>(storedColumns(stored).filter(({ name }) => name !== stored.shard!.column));
  const { claim } = nameClaimer(storedColumns(stored), rules);
  const columns = request.columns.map((column): PlacedColumn => {
    const own = request.renames ? undefined : [...free].find(({ source }) => source === column.name);
    for (let wish = wishOf(column, rules); ; wish = `${wish}_${column.type.kind}`) {
      const match = own && free.has(own) ? own : [...free].find(({ as, name }) => (as ?? name) === wish);
      const name = match?.name ?? claim(wish, wish);
      const placed = { ...column, name, source: column.name, as: match ? match.as : wish };
      if (!match) return placed;
      free.delete(match);
      const shared = sharedColumn(match, placed);
      if (shared) return shared;
    }
  });
  const isLeft = ({ name, source }: PlacedColumn): boolean =>
    source !== null && !columns.some((column) => column.name === name && column.source === source);
  // The copy that follows must not carry over what is now hidden from the column that it had.
  const disowned = (column: PlacedColumn): PlacedColumn =>
    !request.keepsRows && request.hidden.includes(column.source!) ? { ...column, foreign: true } : column;
  const kept = [...stored.kept, ...stored.columns.filter(isLeft).map(disowned)];
  const before = { ...stored, columns: stored.columns.filter((column) => !isLeft(column)), kept };
  return completePlan(request, columns, { before, successions: [], renames: new Map(), after: before }, rules);
}
