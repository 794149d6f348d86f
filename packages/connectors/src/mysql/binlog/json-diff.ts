import type { ByteWriter } from "@rowtide/core";
import { damagedBinlog } from "../errors.ts";
import { Cursor } from "./events.ts";
import { type JsonContainer, JsonDocument, type JsonValue, openContainer, printJson } from "./json.ts";

const Edit = { Replace: 0, Insert: 1, Remove: 2 };
/** One step of a path: `.key`, `."any key"`, `[3]`, `[last]` or `[last-3]`. */
const LEG = /\.(?:("(?:[^"\\]|\\.)*")|([^.["]+))|\[(last)?-?(\d*)\]/gy;

type Leg = { readonly key: Buffer } | { readonly index: number; readonly fromEnd: boolean };

/** Prints the document that results from a partial update's edits, which apply one after another. */
export function writeEditedJson(data: ByteWriter, before: Buffer, edits: Buffer): void {
  const holder: JsonContainer = { keys: null, values: [new JsonDocument(before).root] };
  for (const cursor = new Cursor(edits, 0); cursor.at < edits.length; ) {
    const edit = cursor.integer(1);
    const path = parsePath(cursor.text(cursor.packedInteger()));
    const value = edit === Edit.Remove ? null : new JsonDocument(cursor.bytes(cursor.packedInteger())).root;
    let [parent, place] = [holder, { index: 0, exists: true }];
    for (const leg of path) {
      if (!place.exists) throw misfit();
      const child = openContainer(parent.values[place.index]!);
      if (!child) throw misfit();
      parent.values[place.index] = child;
      [parent, place] = [child, locate(child, leg)];
    }
    apply(edit, parent, place, path.at(-1)!, value);
  }
  printJson(data, holder.values[0]!);
}

interface Place {
  /** Where the value is, or would be put. */
  readonly index: number;
  readonly exists: boolean;
}

function apply(edit: number, { keys, values }: JsonContainer, place: Place, leg: Leg, value: JsonValue | null): void {
  const { index, exists } = place;
  if (edit === Edit.Replace && exists) values[index] = value!;
  else if (edit === Edit.Remove && exists) {
    keys?.splice(index, 1);
    values.splice(index, 1);
  } else if (edit === Edit.Insert && !(keys && exists)) {
    if ("key" in leg) keys!.splice(index, 0, leg.key);
    values.splice(index, 0, value!);
  } else throw misfit();
}

function locate({ keys, values }: JsonContainer, leg: Leg): Place {
  if ("key" in leg) {
    if (!keys) throw misfit();
    // Keys are kept, and printed, shortest first.
    const next = keys.findIndex((key) => (key.length - leg.key.length || key.compare(leg.key)) >= 0);
    return { index: next < 0 ? keys.length : next, exists: next >= 0 && keys[next]!.equals(leg.key) };
  }
  if (keys) throw misfit();
  const index = leg.fromEnd ? values.length - 1 - leg.index : leg.index;
  return { index: Math.max(0, Math.min(index, values.length)), exists: index >= 0 && index < values.length };
}

function parsePath(path: string): Leg[] {
  const legs = [...path.slice(1).matchAll(LEG)];
  if (legs.length === 0 || `$${legs.map(([text]) => text).join("")}` !== path) throw misfit();
  return legs.map(([, quoted, plain, last, digits]) =>
    quoted || plain
      ? { key: Buffer.from(plain ?? JSON.parse(quoted!)) }
      : { index: Number(digits), fromEnd: last !== undefined },
  );
}

function misfit(): Error {
  return damagedBinlog("a partial JSON update does not fit its document");
}
