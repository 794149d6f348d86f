import { type FieldError, isObject } from "@rowtide/control/api-schemas";
import { didYouMean, itemsNamed } from "@rowtide/core";
import { isUrl, type Role } from "./addresses.ts";
import { unknownField } from "./conform.ts";
import type { YamlFile } from "./document.ts";
import { type EndpointEntry, type Labels, readConnection, readEndpoint, readView } from "./entries.ts";
import type { InstalledTypes } from "./installed.ts";
import type { ConnectionEntry } from "./schema.ts";
import { substitute } from "./variables.ts";
import { linkViews, type View, withInputViews } from "./views.ts";

const SECTIONS = ["sources", "destinations", "connections", "views"];

export interface Entry extends Labels {
  readonly name: string;
  /** Its section and its key. */
  readonly path: string[];
}

export type Endpoint = Entry & EndpointEntry;

export interface Connection extends Entry {
  readonly source: Endpoint | View;
  readonly destination: Endpoint;
  readonly settings: Omit<ConnectionEntry, "source" | "destination" | keyof Labels>;
}

/** What a rowtide.yaml describes, checked as far as that needs no server. */
export interface Project {
  readonly file: YamlFile;
  readonly sources: readonly Endpoint[];
  readonly destinations: readonly Endpoint[];
  /** Each comes after those that it reads. */
  readonly views: readonly View[];
  readonly connections: readonly Connection[];
  readonly unsetSecrets: readonly FieldError[];
}

/** Throws all the mistakes at once. With `ownPaths`, its paths are not under a server's local root. */
export function readProject(
  file: YamlFile,
  env: NodeJS.ProcessEnv,
  ownPaths: boolean,
  installed: InstalledTypes = {},
): Project {
  if (!isObject(file.value)) {
    throw file.invalid([
      { path: [], message: "The file should have the sections sources, destinations and connections." },
    ]);
  }
  const read = Object.entries(file.value).filter(([section]) => !section.startsWith("x-"));
  const { value, mistakes: unset, unsetSecrets } = substitute(Object.fromEntries(read), env);
  const sections = value as Record<string, unknown>;
  const mistakes: FieldError[] = Object.keys(sections)
    .filter((section) => !SECTIONS.includes(section))
    .map((section) => ({ path: [section], message: unknownField(section, SECTIONS) }));
  if (mistakes.length > 0) throw file.invalid(mistakes);
  mistakes.push(...unset);

  /** Each key of a section, with undefined for an entry that has a mistake. */
  function entriesOf<Value extends Labels>(
    section: string,
    readOne: (given: unknown, path: string[]) => Value | undefined,
  ): Map<string, (Value & Entry) | undefined> {
    const given = sections[section] ?? {};
    if (Array.isArray(given) && given.length === 0) return new Map();
    if (!isObject(given))
      throw file.invalid([{ path: [section], message: "Give each under its name, as in `shop:`, with no dash." }]);
    return new Map(
      Object.entries(given).map(([key, inner]) => {
        const path = [section, key];
        const lacksVariable = unset.some((mistake) => mistake.path[0] === section && mistake.path[1] === key);
        const entry = lacksVariable ? undefined : readOne(inner, path);
        if (entry && !(entry.name ?? key.trim())) mistakes.push({ path, message: "A name is required." });
        return [key.trim(), entry && { ...entry, name: entry.name ?? key.trim(), path }];
      }),
    );
  }

  const endpoints = (role: Role): Map<string, Endpoint | undefined> =>
    entriesOf(`${role}s`, (given, path) => readEndpoint(role, given, path, mistakes, ownPaths, installed[role]));
  const [sources, destinations] = [endpoints("source"), endpoints("destination")];
  const viewEntries = entriesOf("views", (given, path) => readView(given, path, mistakes));
  const keysOf = { source: new Set([...sources.keys(), ...viewEntries.keys()]), destination: destinations };
  const findKey = (role: Role, typed: string, path: string[]): string | undefined => {
    const keys = [...keysOf[role].keys()];
    const similar = itemsNamed(typed, keys, (key) => [key]);
    if (similar.length === 1) return similar[0];
    const choices = didYouMean(typed, keys) || (keys.length > 0 ? ` It has ${keys.join(", ")}.` : "");
    const message = isUrl(typed)
      ? `Put the URL under ${role}s, and give its name here.`
      : `This file has no ${role} ${typed}.${choices}`;
    mistakes.push({ path, message });
    return undefined;
  };
  const views = linkViews(viewEntries, sources, (typed, path) => findKey("source", typed, path), mistakes);
  const ends = { source: new Map<string, unknown>([...sources, ...views]), destination: destinations };
  const endOf = (role: Role, typed: string, at: string[]): unknown =>
    ends[role].get(findKey(role, typed, [...at, role]) ?? "");
  const connections = entriesOf("connections", (given, path) => {
    const entry = readConnection(given, path, mistakes);
    if (!entry) return undefined;
    const { name, id, source, destination, ...settings } = entry;
    return {
      name,
      id,
      settings,
      source: endOf("source", source, path),
      destination: endOf("destination", destination, path),
    };
  });
  if (mistakes.length > 0) throw file.invalid(mistakes);
  return {
    file,
    sources: [...sources.values()] as Endpoint[],
    destinations: [...destinations.values()] as Endpoint[],
    views: withInputViews([...views.values()] as View[]),
    connections: [...connections.values()] as Connection[],
    unsetSecrets,
  };
}

export function keyOf({ path }: Entry): string {
  return path[1]!.trim();
}

export function isWithin({ path }: Entry, error: FieldError): boolean {
  return path.every((step, index) => error.path[index] === step);
}
