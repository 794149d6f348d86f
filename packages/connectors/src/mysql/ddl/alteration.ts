import type { Lineage, Table } from "@rowtide/core";
import {
  type Definition,
  definitionsOf,
  fingerprintOf,
  sameName,
  withDefinitions,
  withFingerprint,
} from "../layout.ts";
import type { ColumnSpec } from "./column-spec.ts";
import { type Defined, defineSpec, holdsLabels } from "./declared-types.ts";
import type { Edit } from "./edits.ts";
import { keepsValues } from "./retyping.ts";

/** One column after an ALTER TABLE. */
interface Slot {
  readonly name: string;
  /** Its place before. Null for a new column. */
  readonly from: number | null;
  /** Set when the statement defines it. */
  readonly spec?: ColumnSpec;
}

export interface Alteration {
  /** Outdated if the statement does not settle it. */
  readonly table: Table;
  readonly lineage: Lineage;
  /** Why its rows may have changed, with no events. */
  readonly rewrites: readonly string[];
}

/**
 * Orders the columns as the server does, whatever the order of the clauses. DROP, CHANGE and RENAME go by the old
 * names; then columns are added and moved, one clause after another, by the new names. `fits` is false when a clause
 * names a column that is not there, so that `names` cannot have been the table's.
 */
export function arrange(names: readonly string[], edits: readonly Edit[]): { slots: Slot[]; fits: boolean } {
  const existed = (name: string): boolean => names.some((other) => sameName(other, name));
  let fits = edits.every(
    (edit) => (edit.action !== "drop" && edit.action !== "rename") || edit.optional || existed(edit.name),
  );
  const slots = names.flatMap((name, from): Slot[] => {
    const own = edits.filter((edit) => "name" in edit && sameName(edit.name, name));
    if (own.some(({ action }) => action === "drop")) return [];
    const spec = own.find((edit) => edit.action === "change")?.column;
    return [{ name: spec?.name ?? own.find((edit) => edit.action === "rename")?.to ?? name, from, spec }];
  });
  const placeOf = (name: string): number => slots.findIndex((slot) => sameName(slot.name, name));
  for (const edit of edits) {
    if (edit.action !== "add" && edit.action !== "change") continue;
    const { name, place } = edit.column;
    let slot: Slot = { name, from: null, spec: edit.column };
    if (edit.action === "change") {
      const at = slots.findIndex(({ spec }) => spec === edit.column);
      if (at >= 0 ? !place : edit.optional && !existed(edit.name)) continue;
      if (at >= 0) slot = slots.splice(at, 1)[0]!;
      // MariaDB lets a clause define anew a column that an earlier one added.
      else if (slots[placeOf(name)]?.from === null) slots.splice(placeOf(name), 1);
      else fits = false;
    } else if (placeOf(name) >= 0 || (edit.optional && existed(name))) {
      fits &&= edit.optional;
      continue;
    }
    if (typeof place === "object" && placeOf(place.after) < 0) fits = false;
    slots.splice(place === "first" ? 0 : place ? placeOf(place.after) + 1 : slots.length, 0, slot);
  }
  return { slots, fits };
}

/** Works out from its text what a statement makes of a layout. A new table is an alteration of one with no columns. */
export function alter(previous: Table, edits: readonly Edit[], isMariadb: boolean): Alteration {
  const before = definitionsOf(previous);
  const names = previous.columns.map(({ name }) => name);
  const { slots, fits } = arrange(names, edits);
  const charsets = edits.filter((edit) => edit.action === "charset");
  // A default that is named beside CONVERT TO prevails, wherever it stands.
  const named =
    (charsets.findLast(({ converts }) => !converts) ?? charsets.at(-1))?.charset ?? fingerprintOf(previous).charset;
  // DEFAULT stands for the database's, as it was then.
  const charset = named === "default" ? null : named;
  const conversion = charsets.find(({ converts }) => converts)?.charset;
  const key = keyAfter(previous, slots, edits);

  const lineage = new Map<string, string | null>();
  for (const { name, from } of slots) {
    if (from === null ? names.includes(name) : names[from] !== name)
      lineage.set(name, from === null ? null : names[from]!);
  }
  const rewrites = edits.flatMap((edit) => (edit.action === "rewrite" ? [edit.reason] : []));
  let known = fits && !edits.some(({ action }) => action === "unknown");
  if (!known) rewrites.push("DDL that Rowtide cannot follow may have changed its rows");

  const definitions = slots.map(({ name, from, spec }): Definition => {
    const old = from === null ? null : before[from]!;
    const defined = spec ? defineSpec(spec, { isMariadb, charset }) : { ...old!, known: true };
    const { column, field, known: settled } = conversion ? converted(defined, conversion) : defined;
    known &&= settled;
    const definition = {
      column: { ...column, name },
      field: key.includes(name) ? { ...field, notNull: true as const } : field,
    };
    // Under explicit_defaults_for_timestamp = OFF, a TIMESTAMP that does not say NULL is NOT NULL.
    const refusesNull = definition.field.notNull || (spec?.type === "timestamp" && !spec.nullable);
    if (!old) {
      const getsDefault = edits.some((edit) => edit.action === "set-default" && sameName(edit.name, name));
      if (refusesNull || spec!.hasDefault || spec!.generated || getsDefault) {
        rewrites.push(`the new column ${name} has a value in its earlier rows`);
      }
    } else if (!settled || (refusesNull && !old.field.notNull) || !keepsValues(old, definition)) {
      rewrites.push(`DDL may have changed the values of its column ${name}`);
    }
    // After a rename, the same text may mean other columns.
    return field.generated && lineage.size > 0
      ? { ...definition, field: { ...definition.field, generated: "?" } }
      : definition;
  });
  const table = withFingerprint(withDefinitions({ ...previous, key }, definitions), { charset });
  return { table: known ? table : withFingerprint(table, { outdated: true }), lineage, rewrites };
}

function keyAfter({ columns, key }: Table, slots: readonly Slot[], edits: readonly Edit[]): string[] {
  // A column that is dropped and added again in one statement stays in the key.
  const successor = (name: string): Slot | undefined =>
    slots.find((slot) => sameName(slot.from === null ? slot.name : columns[slot.from]!.name, name));
  const kept = edits.some(({ action }) => action === "drop-key")
    ? []
    : key.flatMap((name) => successor(name)?.name ?? []);
  const added = edits.find((edit) => edit.action === "add-key")?.columns ?? [];
  // With a key in place, the server takes another only under IF NOT EXISTS, and ignores it.
  return kept.length > 0 ? kept : added.flatMap((name) => slots.find((slot) => sameName(slot.name, name))?.name ?? []);
}

function converted(definition: Defined, charset: string): Defined {
  const { column, field, known } = definition;
  if (!field.charset || field.charset === charset || field.charset === "binary") return definition;
  // The server keeps the bytes of labels, whatever they then mean.
  const both = (pattern: RegExp): boolean => pattern.test(field.charset!) && pattern.test(charset);
  const keepsLabels = both(/^utf8/) || (both(/^(?!ucs2|utf16|utf32)/) && !/[^ -~]/.test(field.labels?.join() ?? ""));
  const after = { ...field, charset };
  const settled =
    charset !== "default" && charset !== "binary" && (!field.labels || (keepsLabels && holdsLabels(after)));
  return { column, field: after, known: known && settled };
}
