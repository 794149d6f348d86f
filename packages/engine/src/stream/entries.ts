import {
  type ConnectionSettings,
  DEFAULT_SHARD_FIELD,
  type Destination,
  displayName,
  RowtideError,
  type StreamSettings,
  type TableName,
} from "@rowtide/core";
import { BEHIND, type Checkpoint, type StreamState } from "../checkpoint.ts";
import type { Job } from "../job.ts";
import { columnName } from "../target/layout.ts";
import { type NameRequest, type NameSettings, nameStreams, requestName } from "../target/naming.ts";
import { routeTables } from "../target/routes.ts";
import { withLayoutOf } from "../target/shards.ts";

/** The streams that go to one table. Only routes bring several together. */
interface Group {
  readonly request: NameRequest;
  readonly streams: StreamSettings[];
  /** Set for routed streams. */
  readonly id?: string;
  keyField?: string;
}

type Routing = NameSettings & Pick<ConnectionSettings, "streams" | "routes">;

const NO_ROWS = { published: false, mode: null, keepsHistory: false, table: null, live: false, copiedBy: null };

function cannotMerge(problem: string, hint: string): RowtideError {
  return new RowtideError("ROUTE_INVALID", problem, { hint });
}

function groupsOf(connection: Routing, destination: Destination): Group[] {
  const { streams, routes = [] } = connection;
  const routable = streams.filter(({ destinationObjectName }) => !destinationObjectName);
  const routing = new Map(routeTables(routes, routable).map((routed, index) => [routable[index]!, routed]));
  const groups = new Map<unknown, Group>();
  for (const stream of streams) {
    const routed = routing.get(stream);
    const request = requestName(stream, routed, connection, destination);
    const { namespace, name } = request;
    const id = routed && JSON.stringify([namespace || (routed.namespace ?? ""), name]);
    const group = groups.get(id ?? stream) ?? { request, streams: [], id };
    const [first = stream] = group.streams;
    const keyField = (routed && routes[routed.route]!.keyField) || group.keyField;
    const both = `${displayName(first)} and ${displayName(stream)} are both routed to ${displayName(request)}`;
    if (first.syncMode !== stream.syncMode)
      throw cannotMerge(`${both}, as ${first.syncMode} and as ${stream.syncMode}.`, "Give them the same sync mode.");
    if (group.keyField && keyField !== group.keyField)
      throw cannotMerge(`${both}, with different key fields.`, "Give their routes the same keyField.");
    group.streams.push(stream);
    group.keyField = keyField;
    groups.set(id ?? stream, group);
  }
  return [...groups.values()];
}

/** Throws if a connection's routes cannot be followed, or bring together streams that cannot be merged. */
export function checkRoutes(connection: Routing, destination: Destination): void {
  groupsOf(connection, destination);
}

/** A stream's name in the checkpoint. With the requested name in it, a new prefix starts a new table and the old one stays known. */
function entryName(stream: StreamSettings, { request }: Group, ...more: string[]): string {
  return JSON.stringify([stream.namespace, stream.name, request.namespace, request.name, ...more]);
}

/** How the names of all of a stream's entries start. */
export function entryPrefix({ namespace, name }: TableName): string {
  return `${JSON.stringify([namespace, name]).slice(0, -1)},`;
}

export function isEntryOf(entry: string, stream: TableName): boolean {
  return entry.startsWith(entryPrefix(stream));
}

/** The connection's streams by their entries in the checkpoint, which get a name at the destination if they are new. */
export function entriesOf(
  job: Pick<Job, "type" | "connection" | "destination">,
  checkpoint: Checkpoint,
): Map<string, StreamSettings> {
  const { connection, destination } = job;
  const states = checkpoint.streams;
  const merged = new Map([...states.values()].flatMap((state) => (state.mergedAs ? [[state.mergedAs, state]] : [])));
  const entryOf = new Map<StreamSettings, string>();
  const placed = groupsOf(connection, destination).map((group) => {
    const { id, streams, keyField, request } = group;
    const merges = id !== undefined && (streams.length > 1 || keyField !== undefined || merged.has(id));
    const holdsTable = (state: StreamState | undefined): boolean =>
      state?.mergedAs || merged.has(id!)
        ? state?.mergedAs === id
        : state?.target.name === destination.naming.legalTableName(request.name);
    for (const stream of streams) {
      const plain = entryName(stream, group);
      entryOf.set(stream, !merges || holdsTable(states.get(plain)) ? plain : entryName(stream, group, id));
    }
    const known = streams.map((stream) => states.get(entryOf.get(stream)!)).find(Boolean);
    return { group, merges, table: (merges && merged.get(id)) || known };
  });

  const entries = new Map(connection.streams.map((stream) => [entryOf.get(stream)!, stream]));
  const heirs = [...entries].flatMap(([entry, stream]) =>
    states.has(entry) ? [] : { entry, ...renamesOf(stream, checkpoint) },
  );
  for (const [entry, { live, staged, parked, mode, target }] of states) {
    // A clear does not move the position.
    if (job.type === "clear" || entries.has(entry) || !(live || staged || parked)) continue;
    // The position moves on without a stream that was taken out. Should an outbox come back, it starts afresh: a copy
    // would send its old rows.
    checkpoint.update(entry, { ...BEHIND, parked: undefined, mode: target.origin?.outbox ? null : mode });
  }
  const names = nameStreams(
    placed.flatMap(({ group, table }) => (table ? [] : group.request)),
    [...states.values()].map((state) => state.target),
    destination.naming,
  );
  for (const { group, merges, table } of placed) {
    const name = table?.target ?? names.shift()!;
    if (merges) enterShards(job, checkpoint, group, name, table, entryOf);
    else if (!table) checkpoint.set(entryOf.get(group.streams[0]!)!, emptyState(name));
  }
  for (const { entry, ...renames } of heirs) checkpoint.update(entry, renames);
  return entries;
}

/** What a stream knew of renamed columns under another destination name. Without it, a hidden one could be missed. */
function renamesOf(stream: TableName, { streams }: Checkpoint): Partial<StreamState> {
  const knowing = [...streams].flatMap(([entry, state]) => (state.bearers && isEntryOf(entry, stream) ? state : []));
  const earlier = knowing.find(({ live }) => live) ?? knowing.at(-1);
  return earlier ? { table: earlier.table, bearers: earlier.bearers, aliases: earlier.aliases } : {};
}

function emptyState({ namespace, name }: TableName): StreamState {
  return { target: { namespace, name, columns: [], kept: [], key: [] }, ...NO_ROWS };
}

function enterShards(
  { destination }: Pick<Job, "destination">,
  checkpoint: Checkpoint,
  { id: mergedAs, streams, keyField }: Group,
  name: TableName,
  table: StreamState | undefined,
  entryOf: ReadonlyMap<StreamSettings, string>,
): void {
  const asked = columnName(keyField ?? DEFAULT_SHARD_FIELD, destination.naming);
  const column = (table?.target.shard ?? table?.joining)?.column ?? asked;
  if (keyField && column !== asked) {
    const hint = `Set the route's keyField back to ${column}, or route the streams to another name.`;
    throw cannotMerge(`The shards of ${displayName(name)} are told apart by ${column} already.`, hint);
  }
  for (const stream of streams) {
    const [entry, shard] = [entryOf.get(stream)!, { column, value: displayName(stream) }];
    const state = checkpoint.streams.get(entry);
    if (state && !state.mergedAs) checkpoint.update(entry, { mergedAs, joining: shard });
    if (state) continue;
    const empty = emptyState(name);
    const own = { ...empty.target, shard };
    const published = table?.published ?? false;
    const target = published && destination.deletion !== null ? withLayoutOf(table!.target, own) : own;
    checkpoint.set(entry, { ...empty, target, published, mergedAs });
  }
}
