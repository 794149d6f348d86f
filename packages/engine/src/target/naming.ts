import {
  type ConnectionSettings,
  type Destination,
  INTERNAL_PREFIX,
  type NamingRules,
  type StreamSettings,
  shortHash,
  type TableName,
  tableId,
} from "@rowtide/core";
import type { Routed } from "./routes.ts";

type Fold = (name: string) => string;

/** A database that ignores case does so for ASCII letters alone. */
const foldAscii: Fold = (name) => name.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
/** A file system may ignore the case of any letter, and the Unicode form too. */
const foldUnicode: Fold = (name) => name.normalize().toLowerCase().toUpperCase().toLowerCase().normalize();

/** A set of names in which, where the destination says so, letter case makes no difference. */
export class NameSet {
  private readonly names = new Set<string>();
  private readonly fold: Fold;

  constructor(ignoreCase: boolean, names: Iterable<string> = [], fold: Fold = foldAscii) {
    this.fold = ignoreCase ? fold : (name: string): string => name;
    for (const name of names) this.add(name);
  }

  has(name: string): boolean {
    return this.names.has(this.fold(name));
  }

  add(name: string): void {
    this.names.add(this.fold(name));
  }
}

export function columnNames(rules: NamingRules, names: Iterable<string>): NameSet {
  return new NameSet(rules.columnsIgnoreCase, names, rules.columnsIgnoreAllCase && foldUnicode);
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

export type NameSettings = Pick<ConnectionSettings, "prefix" | "namespaceDefinition" | "namespaceFormat">;

/** Where the settings ask a stream to go, before the destination's limits and other streams have their say. */
export interface NameRequest extends TableName {
  /** The name for when another wants the same. */
  readonly qualified: string;
  readonly identity: string;
}

export function requestName(
  stream: StreamSettings,
  routed: Routed | undefined,
  connection: NameSettings,
  { naming: rules, takesEvents }: Destination,
): NameRequest {
  const namespaces = {
    destination: takesEvents && !routed ? stream.namespace : "",
    source: stream.namespace,
    custom_format: (connection.namespaceFormat ?? "")
      .trim()
      .split(/\$\{SOURCE_NAMESPACE\}/)
      .join(stream.namespace),
  };
  const bare = routed?.name ?? stream.destinationObjectName ?? stream.name;
  const qualified = `${connection.prefix}${routed?.namespace ?? stream.namespace}_${bare}`;
  const request = { name: connection.prefix + bare, qualified, identity: tableId(stream) };
  if (rules.defaultNamespace === null) return { namespace: "", ...request };
  const asked = routed?.namespace ?? namespaces[connection.namespaceDefinition];
  const namespace = (asked && rules.legalName?.(asked)) || asked;
  const isReserved = (name: string): boolean => rules.reservedNamespaces?.includes(name.toLowerCase()) ?? false;
  // PostgreSQL refuses to create any schema that starts with pg_.
  const wish = namespace.startsWith("pg_") ? `source_${namespace}` : outsideInternal(namespace);
  return {
    namespace: freeName(wish || rules.defaultNamespace, namespace, rules.maxTableBytes, isReserved),
    ...request,
  };
}

function isInternal(name: string): boolean {
  return name.toLowerCase().startsWith(INTERNAL_PREFIX);
}

function outsideInternal(name: string): string {
  return isInternal(name) ? `source${name}` : name;
}

/** Of namespaces that the destination would take for one, the first keeps its name. */
function namespaceSeparator(given: readonly TableName[], rules: NamingRules): (namespace: string) => string {
  const spellings = new Set(given.map(({ namespace }) => namespace));
  const taken = new NameSet(rules.tablesIgnoreCase, spellings);
  return (namespace) => {
    const name = freeName(namespace, namespace, rules.maxTableBytes, (name) => taken.has(name) && !spellings.has(name));
    spellings.add(name);
    taken.add(name);
    return name;
  };
}

/** Names streams that have none yet. Those that would share a name all get their namespace in front. */
export function nameStreams(
  requests: readonly NameRequest[],
  given: readonly TableName[],
  rules: NamingRules,
): TableName[] {
  const tableSet = (tables: readonly TableName[]): NameSet =>
    new NameSet(rules.tablesIgnoreCase, tables.map(tableId), foldUnicode);
  const [taken, wished, contested] = [tableSet(given), tableSet(given), tableSet([])];
  const separate = namespaceSeparator(given, rules);
  const wishes = requests.map(({ namespace, name }) => {
    return { namespace: separate(namespace), name: rules.legalTableName(name) };
  });
  for (const wish of wishes) (wished.has(tableId(wish)) ? contested : wished).add(tableId(wish));

  return requests.map(({ qualified, identity }, index) => {
    const { namespace, name: wish } = wishes[index]!;
    const qualify = contested.has(tableId({ namespace, name: wish })) || isInternal(wish);
    const name = freeName(
      qualify ? outsideInternal(rules.legalTableName(qualified)) : wish,
      identity,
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
