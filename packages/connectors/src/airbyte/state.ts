import { descriptorOf, type Message, RawJson, type StreamDescriptor } from "@rowtide/airbyte";
import {
  displayName,
  formatTooNew,
  type Position,
  type PullEvent,
  type PulledStream,
  type PullRequest,
  RowtideError,
  tableId,
} from "@rowtide/core";

/**
 * The state that streams share. Like a stream's place it is the connector's own JSON text, digit for digit.
 * A legacy state is one object for all `streams`. Of a global one, they are those that it lists.
 */
type Shared = Position & {
  readonly kind: "stream" | "global" | "legacy";
  readonly json: string;
  readonly streams: readonly string[];
};

const NO_STATE = "null";
/** The place of a stream that the shared state does not list. To be listed with no state may mean that it was copied. */
const UNLISTED = "unlisted";

/** The text of the `--state` file, if there is any state to give. */
export function stateFile({ streams, position }: PullRequest): string | undefined {
  if (position && position.version !== 1) throw formatTooNew("this connection's state");
  const shared = position as Shared | null;
  const placed = streams.filter(({ place }) => place !== undefined);
  if (placed.length === 0) return undefined;
  const starting = streams.filter(({ place, isIncremental }) => isIncremental && place === undefined);
  if (shared?.kind === "legacy") return legacyState(shared, starting, placed);
  const listed = placed.filter(({ place }) => place !== UNLISTED);
  if (shared?.kind === "global") {
    if (starting.length > 0 && shared.streams.length === 0 && !isEmpty(shared.json)) return startAll(starting, placed);
    return `[{"type":"GLOBAL","global":{"shared_state":${shared.json},"stream_states":[${listed.map(stateOf).join()}]}}]`;
  }
  const states = listed.filter(({ place }) => place !== NO_STATE).map(stateOf);
  return states.length > 0 ? `[${states.map((state) => `{"type":"STREAM","stream":${state}}`).join()}]` : undefined;
}

function stateOf({ table, place }: PulledStream): string {
  const state = place === NO_STATE ? "" : `,"stream_state":${place}`;
  return `{"stream_descriptor":${JSON.stringify(descriptorOf(table))}${state}}`;
}

function isEmpty(json: string): boolean {
  return /^(null|\{\s*\})$/.test(json);
}

function wordsOf(text: string): string {
  return ` ${text} `.toLowerCase().replace(/[^\p{L}\d]+/gu, " ");
}

/** A stream that starts again must be taken out of it. Most connectors keep each under its name. */
function legacyState(
  { json, streams: covered }: Shared,
  starting: readonly PulledStream[],
  placed: readonly PulledStream[],
): string | undefined {
  if (starting.length === 0 || isEmpty(json)) return json;
  const restarting = starting.filter(({ table }) => covered.includes(tableId(table)));
  if (restarting.length === 0) {
    // A state that names no stream is one cursor for all, and a new stream would miss the rows before it.
    const words = wordsOf(json);
    return placed.some(({ table }) => words.includes(wordsOf(table.name))) ? json : startAll(starting, placed);
  }
  const { members } = RawJson.of(json);
  if (!restarting.every(({ table }) => members.delete(table.name))) return startAll(restarting, placed);
  return `{${[...members].map(([name, { text }]) => `${JSON.stringify(name)}:${text}`).join()}}`;
}

/** No state at all. A mirror can take its rows twice, but one of changes would miss the deletes since its place. */
function startAll(starting: readonly PulledStream[], placed: readonly PulledStream[]): undefined {
  if (placed.every(({ key, isChanges }) => key.length > 0 && !isChanges)) return undefined;
  throw new RowtideError(
    "STATE_IS_SHARED",
    `${displayName(starting[0]!.table)} has to be read from its start, but the connector has one state for all streams.`,
    {
      hint: "Refresh or clear the whole connection. Streams that append keep their rows in a refresh, and get them again.",
    },
  );
}

/** What a STATE message says of the streams. Undefined if it is none of the three kinds. */
export function placesIn(
  { state }: Message,
  line: RawJson,
  { streams, position }: PullRequest,
  find: (descriptor: StreamDescriptor) => PulledStream | undefined,
): Extract<PullEvent, { kind: "places" }> | undefined {
  const body = line.at("state");
  const placeIn = (streamState: RawJson | undefined): [PulledStream, string][] => {
    const stream = find(Object(JSON.parse(streamState?.at("stream_descriptor")?.text ?? "{}")));
    return stream ? [[stream, streamState!.at("stream_state")?.text ?? NO_STATE]] : [];
  };
  const sharing = streams.filter(({ isIncremental }) => isIncremental);
  const all = sharing.map((stream): [PulledStream, string] => [stream, UNLISTED]);
  const earlier = (position as Shared | null)?.streams ?? [];
  const shared = (kind: Shared["kind"], json = NO_STATE, named: readonly PulledStream[] = []): Shared => {
    const covered = new Set([...(kind === "legacy" ? earlier : []), ...named.map(({ table }) => tableId(table))]);
    return { version: 1, kind, json, streams: [...covered] };
  };
  const type = state?.type ?? (state?.stream ? "STREAM" : state?.global ? "GLOBAL" : "LEGACY");
  if (type === "STREAM" && state?.stream) {
    // A connector that has moved on from a shared state must not be given that again.
    return {
      kind: "places",
      places: new Map(placeIn(body!.at("stream"))),
      position: position ? shared("stream") : undefined,
    };
  }
  if (type === "GLOBAL" && state?.global) {
    const own = [...(body!.at("global", "stream_states")?.members.values() ?? [])].flatMap(placeIn);
    const json = body!.at("global", "shared_state")?.text;
    const listed = own.map(([stream]) => stream);
    return { kind: "places", places: new Map([...all, ...own]), position: shared("global", json, listed) };
  }
  const data = type === "LEGACY" ? body?.at("data") : undefined;
  // A full refresh alone must not move the state of the streams that it leaves out.
  return (
    data && {
      kind: "places",
      places: new Map(all),
      position: all.length > 0 ? shared("legacy", data.text, sharing) : undefined,
    }
  );
}
