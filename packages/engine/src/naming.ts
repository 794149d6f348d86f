import {
  type ConnectionSettings,
  INTERNAL_PREFIX,
  type NamingRules,
  type StreamSettings,
  shortHash,
  type TableName,
  tableId,
} from "@rowtide/core";

/** A set of names in which, where the destination says so, letter case and Unicode form make no difference. */
export class NameSet {
  private readonly names = new Set<string>();
  private readonly ignoreCase: boolean;

  constructor(ignoreCase: boolean, names: Iterable<string> = []) {
    this.ignoreCase = ignoreCase;
    for (const name of names) this.add(name);
  }

  has(name: string): boolean {
    return this.names.has(this.fold(name));
  }

  add(name: string): void {
    this.names.add(this.fold(name));
  }

  private fold(name: string): string {
    return this.ignoreCase ? name.normalize().toLowerCase() : name;
  }
}

/** The name itself if it fits and is free; otherwise as much of it as fits, and a hash of `identity`. */
export function freeName(name: string, identity: string, maxBytes: number, isTaken: (name: string) => boolean): string {
  if (Buffer.byteLength(name) <= maxBytes && !isTaken(name)) return name;
  for (let attempt = 0; ; attempt++) {
    const candidate = withHash(name, attempt === 0 ? identity : `${identity}${attempt}`, maxBytes);
    if (!isTaken(candidate)) return candidate;
  }
}

function withHash(name: string, identity: string, maxBytes: number): string {
  const suffix = `_${shortHash(identity, 8)}`;
  const { read } = new TextEncoder().encodeInto(name, new Uint8Array(maxBytes - suffix.length));
  return name.slice(0, read) + suffix;
}

/** Where the settings ask a stream to go, before the destination's limits and other streams have their say. */
function requestedName(stream: StreamSettings, connection: ConnectionSettings, rules: NamingRules): TableName {
  const namespaces = {
    destination: "",
    source: stream.namespace,
    custom_format: (connection.namespaceFormat ?? "").split(/\$\{SOURCE_NAMESPACE\}/).join(stream.namespace),
  };
  const namespace = namespaces[connection.namespaceDefinition].trim();
  const isReserved = (name: string): boolean => rules.reservedNamespaces?.includes(name.toLowerCase()) ?? false;
  return {
    namespace:
      rules.defaultNamespace === null
        ? ""
        : freeName(namespace || rules.defaultNamespace, namespace, rules.maxTableBytes, isReserved),
    name: connection.prefix + (stream.destinationObjectName ?? stream.name),
  };
}

/**
 * The name of a stream's checkpoint entry. It includes the requested name, so a new prefix starts a new table while
 * the old one stays known as this connection's.
 */
export function entryName(stream: StreamSettings, connection: ConnectionSettings, rules: NamingRules): string {
  const requested = requestedName(stream, connection, rules);
  return JSON.stringify([stream.namespace, stream.name, requested.namespace, requested.name]);
}

/** Names streams that have none yet. Those that would share a name all get their namespace in front. */
export function nameStreams(
  streams: readonly StreamSettings[],
  given: readonly TableName[],
  connection: ConnectionSettings,
  rules: NamingRules,
): TableName[] {
  const taken = new NameSet(rules.tablesIgnoreCase, given.map(tableId));
  const wishes = streams.map((stream) => {
    const { namespace, name } = requestedName(stream, connection, rules);
    return { namespace, name: rules.legalTableName(name) };
  });
  const wished = new NameSet(rules.tablesIgnoreCase, given.map(tableId));
  const contested = new NameSet(rules.tablesIgnoreCase);
  for (const wish of wishes) (wished.has(tableId(wish)) ? contested : wished).add(tableId(wish));

  return streams.map((stream, index) => {
    const { namespace, name: wish } = wishes[index]!;
    const qualify = contested.has(tableId({ namespace, name: wish })) || wish.startsWith(INTERNAL_PREFIX);
    const qualified = `${connection.prefix}${stream.namespace}_${stream.destinationObjectName ?? stream.name}`;
    const name = freeName(
      qualify ? rules.legalTableName(qualified) : wish,
      tableId(stream),
      rules.maxTableBytes,
      (name) => {
        const id = tableId({ namespace, name });
        return taken.has(id) || (name !== wish && wished.has(id));
      },
    );
    taken.add(tableId({ namespace, name }));
    return { namespace, name };
  });
}
