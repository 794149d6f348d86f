import {
  blame,
  CHANGE_PREFIX,
  displayName,
  RowtideError,
  type Shard,
  type StreamSettings,
  sameType,
  storedColumns,
  type Target,
  tableId,
  type Writer,
} from "@rowtide/core";
import { BEHIND, type Checkpoint, EMPTIED, type StreamState, unpublished } from "../checkpoint.ts";
import { type PlacedColumn, shardColumn } from "./layout.ts";

/** The entries that write to one table, also those of streams that were taken out. */
function membersOf(checkpoint: Checkpoint, target: Target): [string, StreamState][] {
  return [...checkpoint.streams].filter(([, state]) => tableId(state.target) === tableId(target));
}

function sameTable(a: Target, b: Target): boolean {
  const [columns, others] = [storedColumns(a), new Map(storedColumns(b).map((column) => [column.name, column]))];
  return (
    JSON.stringify([a.key, a.keyMayBeNull, a.keyedFrom]) === JSON.stringify([b.key, b.keyMayBeNull, b.keyedFrom]) &&
    columns.length === others.size &&
    columns.every((column) => others.has(column.name) && sameType(column, others.get(column.name)!))
  );
}

/** A shard's view of its table, once another shard has given the table this layout. */
export function withLayoutOf(table: Target, own: Target): Target {
  const unclaimed = new Map<string, PlacedColumn>(storedColumns(table).map((column) => [column.name, column]));
  const follow = (column: PlacedColumn): PlacedColumn => {
    const { type, postgresType, overflows } = unclaimed.get(column.name) ?? column;
    unclaimed.delete(column.name);
    return { ...column, type, postgresType, overflows };
  };
  const [columns, kept] = [own.columns.map(follow), own.kept.map(follow)];
  const foreign = [...unclaimed.values()].map((column) => ({ ...column, source: null, foreign: true }));
  const { key, keyMayBeNull, keyedFrom, versioned } = table;
  return { ...own, columns, kept: [...kept, ...foreign], key, keyMayBeNull, keyedFrom, versioned };
}

/** Tells the other shards what one has done to their table. Only a `typed` destination has a layout to share. */
export function shareLayout(checkpoint: Checkpoint, entry: string, earlier: StreamState, typed: boolean): void {
  const { target, published } = checkpoint.streams.get(entry)!;
  if (!target.shard || !published || (earlier.published && (!typed || sameTable(earlier.target, target)))) return;
  for (const [other, state] of membersOf(checkpoint, target)) {
    if (other === entry) continue;
    const isOutgrown = typed && state.staged && !sameTable(state.staged.target, target);
    const layout = typed && { target: withLayoutOf(target, state.target) };
    checkpoint.update(other, { published, ...layout, ...(isOutgrown && BEHIND) });
  }
}

/** For a table that is gone. Shards that are taken out or parked would go on claiming its key and columns. */
export function forgetShards(checkpoint: Checkpoint, table: Target): void {
  for (const [entry, { target }] of membersOf(checkpoint, table)) {
    checkpoint.update(entry, { ...EMPTIED, ...unpublished(target) });
  }
}

/** Throws if a shard needs another key than that by which the other shards' rows are stored. */
export function requireCommonKey(checkpoint: Checkpoint, stream: StreamSettings, stored: Target, next: Target): void {
  if (!stored.shard || JSON.stringify(stored.key) === JSON.stringify(next.key)) return;
  const isOther = ({ target }: StreamState): boolean => target.shard?.value !== stored.shard!.value;
  if (!membersOf(checkpoint, stored).some(([, state]) => isOther(state) && state.mode === stream.syncMode)) return;
  const describe = ({ key }: Target): string =>
    key.length > 0 ? `the key (${key.slice(0, -1).join(", ")})` : "no key";
  const problem = `${displayName(stream)} needs ${describe(next)}, but the other shards of ${displayName(stored)} have ${describe(stored)}.`;
  const hint = "Give all shards a key of the same names and types and clear their streams, or route this one apart.";
  throw blame(new RowtideError("SHARDS_DIFFER", problem, { hint }), "source", [stream]);
}

function asShard(target: Target, shard: Shard): Target {
  const isStamp = ({ name }: PlacedColumn): boolean => name.startsWith(CHANGE_PREFIX);
  const columns = [...target.columns.filter((column) => !isStamp(column)), shardColumn(shard, storedColumns(target))];
  const key = target.key.length > 0 ? [...target.key, shard.column] : [];
  return { ...target, shard, key, columns: [...columns, ...target.columns.filter(isStamp)] };
}

/** Makes the rows of a table that has had one stream so far into that stream's shard. */
export async function openToShards(
  checkpoint: Checkpoint,
  writer: Writer,
  table: Target,
  typed: boolean,
): Promise<void> {
  for (const [entry, state] of checkpoint.streams) {
    const { target: before, joining: shard, published, staged } = state;
    if (!shard || tableId(before) !== tableId(table)) continue;
    if (writer.hasStaged(before)) await writer.discardStaged(before);
    const exists = published && writer.owner(before) === "this connection";
    const target = exists ? asShard(before, shard) : { ...before, shard };
    if (exists) await writer.alter(target, { before, successions: [], renames: new Map(), after: before });
    checkpoint.update(entry, { target, joining: undefined, ...(staged && BEHIND) });
    if (exists) shareLayout(checkpoint, entry, { ...state, published: false }, typed);
    // A snapshot waits for its server's open transactions, and the destination may be on that server.
    await writer.commit(checkpoint.takeChanges());
  }
}
