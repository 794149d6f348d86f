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
 * A legacy state is one object for all `streams`.
 */
type Shared = Position & {
  readonly kind: "stream" | "global" | "legacy";
  readonly json: string;
  readonly streams: readonly string[];
};

/** The place of a stream that is only part of the shared state. */
const NO_STATE = "null";

/** The text of the `--state` file, if there is any state to give. */
export function stateFile({ streams, position }: PullRequest): string | undefined {
  if (position && position.version !== 1) throw formatTooNew("this connection's state");
  const shared = position as Shared | null;
  const placed = streams.filter(({ place }) => place !== undefined);
  if (placed.length === 0) return undefined;
  if (shared?.kind === "legacy") return legacyState(shared, streams);
  const states = placed
    .filter(({ place }) => place !== NO_STATE)
    .map(({ table, place }) => `{"stream_descriptor":${JSON.stringify(descriptorOf(table))},"stream_state":${place}}`);
  if (shared?.kind === "global")
    return `[{"type":"GLOBAL","global":{"shared_state":${shared.json},"stream_states":[${states.join()}]}}]`;
  return states.length > 0 ? `[${states.map((state) => `{"type":"STREAM","stream":${state}}`).join()}]` : undefined;
}

/** A stream that starts again must be taken out of it. Most connectors keep each under its name. */
function legacyState({ json, streams: covered }: Shared, streams: readonly PulledStream[]): string | undefined {
  const restarting = streams.filter(
    ({ place, table, isIncremental }) => isIncremental && place === undefined && covered.includes(tableId(table)),
  );
  if (restarting.length === 0) return json;
  const { members } = RawJson.of(json);
  if (restarting.every(({ table }) => members.delete(table.name)))
    return `{${[...members].map(([name, { text }]) => `${JSON.stringify(name)}:${text}`).join()}}`;
  // A mirror can take its rows twice.
  if (streams.every(({ place, key }) => place === undefined || key.length > 0)) return undefined;
  const label = displayName(restarting[0]!.table);
  throw new RowtideError(
    "STATE_IS_SHARED",
    `${label} has to start again, but the connector has one state for all streams.`,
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
  const all = sharing.map((stream): [PulledStream, string] => [stream, NO_STATE]);
  const earlier = (position as Shared | null)?.streams ?? [];
  const shared = (kind: Shared["kind"], json = NO_STATE): Shared => {
    const covered = kind === "legacy" ? new Set([...earlier, ...sharing.map(({ table }) => tableId(table))]) : [];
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
    return { kind: "places", places: new Map([...all, ...own]), position: shared("global", json) };
  }
  const data = type === "LEGACY" ? body?.at("data") : undefined;
  // A full refresh alone must not move the state of the streams that it leaves out.
  return (
    data && { kind: "places", places: new Map(all), position: all.length > 0 ? shared("legacy", data.text) : undefined }
  );
}
