import { isDeepStrictEqual } from "node:util";
import { isObject, type JsonSchema, MASK, settingsSchema } from "@rowtide/control/api-schemas";
import type { Connection, Stream, View } from "@rowtide/control/api-types";
import { CURSOR, type SourceConnector } from "@rowtide/core";
import { Document, isCollection, isPair, isScalar, visit } from "yaml";
import type { Catalog } from "../remote/server.ts";
import type { Configuration, Role } from "./addresses.ts";
import { DEFAULT_INTERVALS, DEFAULT_OPTIONS, optionsOf } from "./defaults.ts";
import { CONNECTORS } from "./schema.ts";
import { escapeVariables, mapTexts, secretFrom } from "./variables.ts";

const HEADING = ` Secrets are left out, and so are webhooks' URLs, which often hold one.\n While a secret's variable is not set, \`rowtide apply\` keeps the one that the server has.`;

function without(defaults: object, value: object): Configuration {
  const differs = ([field, inner]: [string, unknown]): boolean =>
    inner !== undefined && !isDeepStrictEqual(inner, Object(defaults)[field]);
  return Object.fromEntries(Object.entries(value).filter(differs));
}

function withoutDefaults({ properties = {} }: JsonSchema, settings: Configuration): Configuration {
  const kept = Object.entries(settings).flatMap(([field, value]) => {
    const schema = (properties[field] ?? {}) as JsonSchema;
    const rest = isObject(value) ? withoutDefaults(schema, value) : value;
    return isDeepStrictEqual(rest, isObject(value) ? {} : schema.default) ? [] : [[field, rest]];
  });
  return Object.fromEntries(kept);
}

function endpointOf(role: Role, id: string, configuration: Configuration): Configuration {
  const connector = CONNECTORS[role].find(({ type }) => type === configuration[`${role}Type`]);
  if (!connector) return configuration;
  const settings = { ...configuration };
  // The names that the server has made up for its slot and its publication are of no use to another.
  if (role === "source" && isObject(settings.replication_method)) {
    const bare = { replication_method: { method: settings.replication_method.method } };
    const { method: _method, ...madeUp } = Object((connector as SourceConnector).complete(bare, id)).replication_method;
    settings.replication_method = without(madeUp, settings.replication_method);
  }
  if (connector.type === "webhook") settings.url = MASK;
  return withoutDefaults(settingsSchema(connector), settings);
}

function streamOf(stream: Stream): Configuration {
  const cursorField = stream.cursorField.filter((column) => column !== CURSOR);
  const defaults = {
    cursorField: [],
    primaryKey: [],
    selectedFields: [],
    mappers: [],
    adopt: false,
    initialCopy: !stream.outbox,
  };
  // Any other stream has the key of its table.
  const primaryKey =
    cursorField.length > 0 && stream.syncMode === "incremental_deduped_history" ? stream.primaryKey : [];
  const selectedFields = stream.selectedFields
    .flatMap(({ fieldPath }) => fieldPath)
    .map((name) => (name === name.trim() ? name : { fieldPath: [name] }));
  return without(defaults, { ...stream, cursorField, primaryKey, selectedFields });
}

function connectionOf(connection: Connection, keys: ReadonlyMap<string, string>): Configuration {
  const { sourceId, destinationId, status, signalTable, configurations } = connection;
  const options = optionsOf(connection);
  const limits = without(DEFAULT_OPTIONS.monitoring, options.monitoring);
  return without(
    { ...DEFAULT_OPTIONS, monitoring: {}, status: "active", signalTable: null },
    {
      source: keys.get(sourceId),
      destination: keys.get(destinationId),
      ...{
        status,
        ...options,
        schedule: without(DEFAULT_INTERVALS, options.schedule),
        monitoring: limits,
        signalTable,
      },
      streams: configurations.streams.map(streamOf),
    },
  );
}

function viewOf({ inputs, primaryKey, keyIsInferred, sql }: View, keys: ReadonlyMap<string, string>): Configuration {
  const named = inputs.map(({ sourceId, sourceType, namespace, name, as }) => {
    const input = { source: keys.get(sourceId)!, ...(sourceType !== "view" && { namespace, name }) };
    const parts = Object.values(input);
    return !as && parts.every((part) => /^[\w-]+$/.test(part)) ? parts.join(".") : without({}, { ...input, as });
  });
  return { inputs: named, ...(!keyIsInferred && { primaryKey }), sql };
}

/** The first of `name`, `name-2` and so on that is still free, which it then takes. */
function takeFree(name: string, separator: string, taken: Set<string>): string {
  let free = name;
  for (let number = 2; taken.has(free); number++) free = `${name}${separator}${number}`;
  taken.add(free);
  return free;
}

/** What a rowtide.yaml holds that, applied to the same server, changes nothing. */
export function exportProject({ sources, destinations, views, connections }: Catalog): object {
  const keys = new Map<string, string>();
  function section<Item extends { name: string }>(
    items: readonly Item[],
    idOf: (item: Item) => string,
    entryOf: (item: Item) => object,
    taken = new Set<string>(),
  ): object {
    for (const item of items) keys.set(idOf(item), takeFree(item.name, "-", taken));
    const entries = items.map((item) => {
      const [id, { name }] = [idOf(item), item];
      const key = keys.get(id)!;
      const isAmbiguous = items.some((other) => other !== item && other.name === name);
      return [key, { ...(key !== name && { name }), ...(isAmbiguous && { id }), ...entryOf(item) }];
    });
    return Object.fromEntries(entries);
  }
  // A connection names a source and a view alike.
  const readable = new Set<string>();
  const project = {
    sources: section(
      sources,
      (one) => one.sourceId,
      (one) => endpointOf("source", one.sourceId, one.configuration),
      readable,
    ),
    destinations: section(
      destinations,
      (one) => one.destinationId,
      (one) => endpointOf("destination", one.destinationId, one.configuration),
    ),
    ...(views.length > 0 && {
      views: section(
        views,
        (one) => one.viewId,
        (one) => viewOf(one, keys),
        readable,
      ),
    }),
    connections: section(
      connections,
      (one) => one.connectionId,
      (one) => connectionOf(one, keys),
    ),
  };
  const variables = new Set<string>();
  return mapTexts(project, (text, path) => {
    if (text !== MASK) return escapeVariables(text);
    const words = ["rowtide", path[0]!.slice(0, -1), path[1], path.at(-1)].join("_");
    return secretFrom(takeFree(words.toUpperCase().replace(/[^A-Z\d]+/g, "_"), "_", variables));
  }) as object;
}

export function toYaml(project: object): string {
  const document = new Document(project, { merge: true, aliasDuplicateObjects: false });
  document.commentBefore = HEADING;
  // A plain stream, or a list of columns, takes one line.
  visit(document, (_key, node, ancestors) => {
    if (!isCollection(node) || ancestors.length <= 7) return;
    node.flow = node.items.every((item) => isScalar(isPair(item) ? item.value : item));
  });
  return document.toString({ lineWidth: 0 });
}
