import { distance } from "fastest-levenshtein";
import { RowtideError } from "./errors.ts";
import type { StreamRequest } from "./stream-request.ts";
import { displayName, type TableName } from "./table.ts";

const LONGEST_COMPARED = 256;

/** The name that was most likely meant, if any is near enough for a slip of the hand. */
function nearestName(typed: string, names: Iterable<string>): string | undefined {
  const bare = (name: string): string =>
    name
      .slice(0, LONGEST_COMPARED)
      .toLowerCase()
      .replace(/[\s_-]/g, "");
  const given = bare(typed);
  const limit = Math.max(2, Math.floor(given.length / 3));
  let [nearest, least]: [string | undefined, number] = [undefined, limit + 1];
  for (const name of names) {
    const known = bare(name);
    const isPart = Math.min(given.length, known.length) > 2 && (known.includes(given) || given.includes(known));
    const away = Math.min(distance(given, known), isPart ? limit + 0.5 : Number.POSITIVE_INFINITY);
    if (away < least) [nearest, least] = [name, away];
  }
  return nearest;
}

/** A sentence to follow another, with the space before it. Empty where no name is near. */
export function didYouMean(typed: string, names: Iterable<string>): string {
  const nearest = nearestName(typed, names);
  return nearest === undefined ? "" : ` Did you mean ${nearest}?`;
}

export function loosely(name: string): string {
  return name.trim().toLowerCase();
}

/** The items that have this among their names or, if none has, one that differs only in case or stray spaces. */
export function itemsNamed<Item>(typed: string, items: readonly Item[], namesOf: (item: Item) => string[]): Item[] {
  const matching = (form: (name: string) => string): Item[] =>
    items.filter((item) => namesOf(item).map(form).includes(form(typed)));
  const exact = matching((name) => name);
  return exact.length > 0 ? exact : matching(loosely);
}

/** The exact name, or else the only one that differs in case or stray spaces. */
export function meantBy(typed: string, names: readonly string[]): string | undefined {
  const [only, ...others] = itemsNamed(typed, [...new Set(names)], (name) => [name]);
  return others.length === 0 ? only : undefined;
}

/** The one of a connection's streams that `schema.table` or a bare name stands for. */
export function findStream(typed: string, streams: readonly TableName[]): TableName {
  const found = itemsNamed(typed, streams, (stream) => [displayName(stream), stream.name]);
  if (found.length === 1) return { namespace: found[0]!.namespace, name: found[0]!.name };
  if (found.length > 1) {
    const hint = "Give its schema too, in its exact spelling.";
    throw new RowtideError("STREAM_AMBIGUOUS", `${typed} could be ${found.map(displayName).join(" or ")}.`, { hint });
  }
  const names = streams.map((stream) => (typed.includes(".") ? displayName(stream) : stream.name));
  throw new RowtideError("STREAM_NOT_FOUND", `No table ${typed} is synced.${didYouMean(typed, names)}`, {
    hint: "Name one of the connection's own tables.",
  });
}

/** A table or a column that the source does not have. */
export class UnknownName extends RowtideError {
  readonly typed: string;

  constructor(code: string, message: string, hint: string, typed: string) {
    super(code, message, { hint });
    this.typed = typed;
  }
}

/** Where in a list of requested streams the fault that `resolveStreams` has found lies. Null if in none of them. */
export function placeAmongStreams(
  error: RowtideError,
  streams: readonly Pick<StreamRequest, "name" | "namespace">[],
): string[] | null {
  const [culprit] = error.culprits?.tables ?? [];
  const index = streams.findLastIndex(
    ({ name, namespace = "" }) => name === culprit?.name && namespace === culprit.namespace,
  );
  if (index < 0) return null;
  return [String(index), ...((error instanceof UnknownName && pathTo(error.typed, streams[index])) || [])];
}

function pathTo(text: string, value: unknown): string[] | null {
  if (value === text) return [];
  for (const [key, inner] of Object.entries(typeof value === "object" ? (value ?? {}) : {})) {
    const path = pathTo(text, inner);
    if (path) return [key, ...path];
  }
  return null;
}
