import { type FieldError, viewCreate } from "@rowtide/control/api-schemas";
import type { Endpoint, Entry } from "./project.ts";
import type { ViewEntry } from "./schema.ts";

export interface Input {
  readonly source: Endpoint | View;
  readonly name: string;
  readonly namespace?: string;
  readonly as?: string;
}

export interface View extends Entry {
  readonly sql: string;
  readonly primaryKey?: readonly string[];
  readonly inputs: readonly Input[];
}

export function isView(source: Endpoint | View): source is View {
  return "sql" in source;
}

/** These views and all that they read, each after its inputs. */
export function withInputViews(views: readonly View[], ordered = new Set<View>()): View[] {
  for (const view of views) {
    if (ordered.has(view)) continue;
    withInputViews(view.inputs.map(({ source }) => source).filter(isView), ordered);
    ordered.add(view);
  }
  return [...ordered];
}

/** Gives the key that a typed name stands for, or notes a mistake at the path. */
export type KeyFinder = (typed: string, path: string[]) => string | undefined;

/** Ties each input to its source or view. A view that has a mistake, or reads one that has, is undefined. */
export function linkViews(
  entries: ReadonlyMap<string, (ViewEntry & Entry) | undefined>,
  sources: ReadonlyMap<string, Endpoint | undefined>,
  findKey: KeyFinder,
  mistakes: FieldError[],
): Map<string, View | undefined> {
  const linked = new Map<string, View | undefined>();

  function link(key: string, readers: readonly string[]): View | undefined {
    const entry = entries.get(key);
    if (!entry || linked.has(key)) return linked.get(key);
    const chain = [...readers, key];
    const inputs = entry.inputs.map((input, index): Input | undefined => {
      const path = [...entry.path, "inputs", String(index)];
      const refuse = (message: string): undefined => void mistakes.push({ path, message });
      const read = findKey(input.source, [...path, "source"]);
      if (read === undefined) return undefined;
      if (chain.includes(read)) return refuse(`A view cannot read itself: ${[...chain, read].join(" reads ")}.`);
      const view = entries.has(read) ? link(read, chain) : undefined;
      if (view && (input.name ?? view.name) !== view.name) return refuse(`${read} is a view: give its name alone.`);
      if (view) return { source: view, name: view.name, as: input.as };
      const source = sources.get(read);
      if (source && !input.name) return refuse(`Name a table of the source, as in ${read}.orders.`);
      return source && { ...input, name: input.name!, source };
    });
    linked.set(key, inputs.every((input) => input !== undefined) ? { ...entry, inputs } : undefined);
    return linked.get(key);
  }

  const names = new Set<string>();
  for (const [key, entry] of entries) {
    link(key, []);
    if (!entry) continue;
    const [issue] = viewCreate.shape.name.safeParse(entry.name).error?.issues ?? [];
    if (issue) mistakes.push({ path: entry.path, message: `${issue.message}.` });
    if (sources.has(key)) mistakes.push({ path: entry.path, message: "A source has this name too. Rename one." });
    if (names.size === names.add(entry.name).size)
      mistakes.push({ path: entry.path, message: `Another view is named ${entry.name}.` });
  }
  return linked;
}

/** The sources whose tables these views read themselves. */
export function sourcesOf(views: readonly View[]): Endpoint[] {
  return [...new Set(views.flatMap(({ inputs }) => inputs.flatMap(({ source }) => (isView(source) ? [] : source))))];
}
