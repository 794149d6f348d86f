import type { StreamSettings } from "@rowtide/core";
import type { Transition } from "./lineage.ts";

/** The columns that a stream's settings name, and what each is called now. It lapses when the settings change. */
export interface Aliases {
  readonly given: readonly string[];
  readonly present: readonly string[];
}

function aliasesOf({ selectedFields = [], primaryKey = [], cursorField }: StreamSettings, stored?: Aliases): Aliases {
  const given = [...new Set([...selectedFields, ...primaryKey, ...(cursorField ? [cursorField] : [])])].sort();
  return stored && JSON.stringify(stored.given) === JSON.stringify(given) ? stored : { given, present: given };
}

/** A choice of columns follows them to their new names. Once one is dropped, its name stands for whatever has it. */
export function carryAliases(
  settings: StreamSettings,
  stored: Aliases | undefined,
  transition: Transition,
): Aliases | undefined {
  const { given, present } = aliasesOf(settings, stored);
  const carried = present.map((name, index) => transition.successorOf(name) ?? given[index]!);
  return carried.some((name, index) => name !== given[index]) ? { given, present: carried } : undefined;
}

/** Ties the names that only the later layout has to the earlier layout's columns. */
export function backdateAliases(
  settings: StreamSettings,
  stored: Aliases | undefined,
  transition: Transition,
): Aliases | undefined {
  const { given, present } = aliasesOf(settings, stored);
  const known = new Set(transition.from.columns.map(({ name }) => name));
  const earlier = present.map((name) => (known.has(name) ? name : (transition.originOf(name) ?? name)));
  return earlier.some((name, index) => name !== present[index]) ? { given, present: earlier } : stored;
}

/** The settings, with their columns under the names that they have now. */
export function withAliases(settings: StreamSettings, stored: Aliases | undefined): StreamSettings {
  if (!stored) return settings;
  const { given, present } = aliasesOf(settings, stored);
  const names = new Map(given.map((name, index) => [name, present[index]!]));
  const resolve = (name: string): string => names.get(name)!;
  const { selectedFields, primaryKey, cursorField } = settings;
  return {
    ...settings,
    selectedFields: selectedFields?.map(resolve),
    primaryKey: primaryKey?.map(resolve),
    cursorField: cursorField && resolve(cursorField),
  };
}
