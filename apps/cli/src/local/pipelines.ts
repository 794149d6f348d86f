import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { FieldError } from "@rowtide/control/api-schemas";
import { placeAmongStreams, RowtideError, type SourceConnector, shortHash } from "@rowtide/core";
import { databaseOf, type Work } from "@rowtide/library/runs";
import { type Configuration, isUrl, type Role, withHome } from "../project/addresses.ts";
import type { YamlFile } from "../project/document.ts";
import { readEndpoint } from "../project/entries.ts";
import { builtIn, installedTypes } from "../project/installed.ts";
import { type Connection, type Endpoint, isWithin, keyOf, type Project, readProject } from "../project/project.ts";
import { isView, sourcesOf, type View, withInputViews } from "../project/views.ts";
import { Misuse } from "../terminal/exit-codes.ts";
import { pickConnections } from "../terminal/names.ts";
import { InstalledConnectors } from "./installed.ts";
import { labelOf } from "./labels.ts";

const USAGE =
  "Give a file, as in `rowtide run rowtide.yaml`, or both ends, as in `rowtide run postgres://… shop.duckdb`.";

/** What a command with no server is given: a file, or a source and a destination. */
export interface Target {
  readonly first?: string;
  readonly second?: string;
  readonly connection?: readonly string[];
  readonly table?: readonly string[];
  readonly state?: string;
}

/** A connection, as the library takes it. */
export interface Pipeline {
  readonly name: string;
  readonly source: Configuration;
  readonly destination: Configuration;
  readonly options: Configuration;
  readonly stateFile: string;
  /** For one line, the file or folder that it writes. */
  readonly path?: string;
  /** For one line, who its destination takes it for. That goes by the source, so that it needs no state to run again. */
  readonly owner?: string;
  readonly connectors?: Work["connectors"];
  /** The view that is its source. It cannot run until that is built. */
  readonly view?: View;
  /** Which of that view's readers it is. */
  readonly ordinal?: number;
  /** Told whether it has caught up, once it has or has ended. */
  onSettled?(isCurrent: boolean): void;
  /** Gives an error that is about a part of the file its line. */
  locate(error: unknown): unknown;
}

/** A file's views, as far as connections read them. Each comes after its inputs. */
export interface FileViews {
  readonly file: YamlFile;
  readonly all: readonly View[];
  /** Those that the chosen connections need. */
  readonly wanted: readonly View[];
  /** What mirrors each of their sources' tables into the views database. */
  readonly feeds: ReadonlyMap<Endpoint, Pipeline>;
  connectorOf(source: Endpoint): SourceConnector | undefined;
}

export interface Pipelines {
  /** Set where a chosen connection reads a view. */
  readonly views?: FileViews;
  readonly chosen: readonly Pipeline[];
  readonly paused: readonly Pipeline[];
  readonly sources: readonly Configuration[];
  /** Holds the state files of this file or this source, also those of connections that are gone. */
  readonly stateFolder: string;
  readonly howToDrop: string;
}

export async function readPipelines(target: Target): Promise<Pipelines> {
  const { first = "rowtide.yaml", second } = target;
  return second !== undefined || isUrl(first) ? ofLine(first, target) : ofFile(first, target);
}

/** The same for a command that would do nothing without a connection. */
export async function readRunnable(target: Target): Promise<Pipelines> {
  const pipelines = await readPipelines(target);
  if (pipelines.chosen.length > 0) return pipelines;
  const fault = isUrl(target.first ?? "")
    ? "The destination is missing."
    : "The file has no connection that is active.";
  throw new Misuse("BAD_ARGUMENTS", fault, USAGE);
}

function stateRoot({ state }: Target, beside: string): string {
  return state ? resolve(withHome(state)) : join(beside, ".rowtide/runs");
}

/** Makes the folder of a user's own path the local root. */
function placed(destination: Configuration): { destination: Configuration; localRoot?: string; path?: string } {
  if (typeof destination.destination_path !== "string" || !builtIn("destination", destination.destinationType))
    return { destination };
  const given = resolve(withHome(destination.destination_path.trim().replaceAll("\\", "/")));
  const path = existsSync(given) ? realpathSync(given) : given;
  const [localRoot, rest] = destination.destinationType === "duckdb" ? [dirname(path), basename(path)] : [path, ""];
  return { destination: { ...destination, destination_path: `./${rest}` }, localRoot, path };
}

/** Stands for a place, whoever signs in there. A file is known by its name, since its state lies beside it. */
function identityOf(role: Role, configuration: Configuration, path = ""): string {
  const { type, settings } = builtIn(role, configuration[`${role}Type`])!;
  const parsed = settings.parse(configuration) as Configuration;
  const { schema, bootstrap_servers, topic_prefix } = parsed;
  return shortHash(JSON.stringify([type, databaseOf(parsed), schema, bootstrap_servers, topic_prefix, basename(path)]));
}

function endOfLine(role: Role, address: string): Configuration {
  const mistakes: FieldError[] = [];
  const entry = readEndpoint(role, address, [], mistakes, true);
  if (!entry || mistakes.length > 0) {
    const faults = mistakes.map(({ path, message }) =>
      path.length > 0 ? `The ${role}'s ${path.join(".")}: ${message}` : message,
    );
    throw new Misuse(
      "BAD_ADDRESS",
      faults.join(" "),
      "The source comes first. What a URL cannot hold goes in a rowtide.yaml.",
    );
  }
  const { configuration } = entry;
  const { PGPASSWORD: postgres, MYSQL_PWD: mysql } = process.env;
  const password = { postgres, mysql }[String(configuration[`${role}Type`])];
  return password ? { password, ...configuration } : configuration;
}

function ofLine(sourceUrl: string, target: Target): Pipelines {
  const { second, connection, table, state } = target;
  if (connection) throw new Misuse("BAD_ARGUMENTS", "--connection is for a file.", USAGE);
  const source = endOfLine("source", sourceUrl);
  const { destination, localRoot, path } = second === undefined ? {} : placed(endOfLine("destination", second));
  const identity = identityOf("source", source);
  const stateFolder = join(stateRoot(target, path ? dirname(path) : resolve()), identity);
  const howToDrop = `run \`rowtide drop\` with the same source and destination${state ? ", and the same --state" : ""}`;
  const rest = { paused: [], sources: [source], stateFolder, howToDrop };
  if (!destination) return { ...rest, chosen: [] };
  const pipeline: Pipeline = {
    name: `${source.database ?? source.topic_prefix} → ${path ? second!.trim() : (destination.database ?? destination.destinationType)}`,
    source,
    destination,
    options: { localRoot, tables: table },
    stateFile: join(stateFolder, `${identityOf("destination", destination, path)}.json`),
    path,
    // Topics hold only changes, so there is no copying them whole, and each run goes on from the last.
    owner: source.sourceType === "kafka" ? undefined : `run-${identity}`,
    locate: (error) => error,
  };
  return { ...rest, chosen: [pipeline] };
}

async function ofFile(path: string, target: Target): Promise<Pipelines> {
  if (target.table)
    throw new Misuse("BAD_ARGUMENTS", "--table is for one line.", "In a file, list a connection's streams.");
  const { YamlFile } = await import("../project/document.ts");
  const file = await YamlFile.read(path);
  const stateFolder = join(stateRoot(target, dirname(resolve(path))), basename(path));
  const installed = new InstalledConnectors(stateFolder);
  const project = readProject(file, process.env, true, await installedTypes(file, process.env, installed.lookUp));
  const named =
    target.connection && pickConnections(target.connection, project.connections, ({ name, path }) => [name, path[1]!]);
  const chosen = named ?? project.connections.filter(({ settings }) => settings.status !== "inactive");
  const paused = named ? [] : project.connections.filter((connection) => !chosen.includes(connection));
  const wanted = viewsReadBy(chosen);
  const used = [...chosen.flatMap((one) => [one, one.source, one.destination]), ...sourcesOf(wanted)];
  const masked = project.unsetSecrets.filter((secret) => used.some((entry) => isWithin(entry, secret)));
  const mistakes = [...masked, ...chosen.flatMap(needsOfServer)];
  if (mistakes.length > 0) throw project.file.invalid(mistakes);

  const pipelineOf = (connection: Connection): Pipeline => ofConnection(connection, project, stateFolder, installed);
  const connectorOf = (source: Endpoint): SourceConnector | undefined => installed.of("source", source);
  const feeds = new Map(sourcesOf(wanted).map((source) => [source, ofFeed(source, stateFolder, connectorOf(source))]));
  const quoted = (word: string): string => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);
  return {
    views: wanted.length > 0 ? { file, all: viewsReadBy(project.connections), wanted, feeds, connectorOf } : undefined,
    chosen: chosen.map(pipelineOf),
    paused: paused.map(pipelineOf),
    sources: project.sources.map(({ configuration }) => configuration),
    stateFolder,
    howToDrop: `run \`rowtide drop ${quoted(path)}${target.state ? ` --state ${quoted(target.state)}` : ""}\``,
  };
}

function needsOfServer({ path, settings }: Connection): FieldError[] {
  const policy = settings.nonBreakingSchemaUpdatesBehavior;
  // With no streams listed, each run takes all tables, which is what propagate_fully asks.
  if (policy !== "disable_connection" && !(policy === "propagate_fully" && settings.streams)) return [];
  const message = `${policy} needs a server. Use propagate_columns or ignore here.`;
  return [{ path: [...path, "nonBreakingSchemaUpdatesBehavior"], message }];
}

function viewsReadBy(connections: readonly Connection[]): View[] {
  return withInputViews(connections.map(({ source }) => source).filter(isView));
}

/** A slot serves one reader. As on a server, the user's own goes to the source's first connection. */
function withoutOwnSlot({ configuration }: Endpoint): Configuration {
  const source = structuredClone(configuration);
  delete (source.replication_method as Configuration | undefined)?.replication_slot;
  return source;
}

function ofFeed(source: Endpoint, stateFolder: string, connector: SourceConnector | undefined): Pipeline {
  return {
    name: `${source.name} → views`,
    source: withoutOwnSlot(source),
    destination: { destinationType: "views" },
    options: {},
    connectors: { source: connector },
    stateFile: join(stateFolder, `${labelOf(keyOf(source), "views")}.json`),
    locate: (error) => error,
  };
}

function ofConnection(
  connection: Connection,
  project: Project,
  stateFolder: string,
  installed: InstalledConnectors,
): Pipeline {
  const { name, path, settings } = connection;
  const { streams, schedule, prefix, namespaceDefinition, namespaceFormat, routes, signalTable } = settings;
  const { destination, localRoot } = placed(connection.destination.configuration);
  const from = connection.source;
  const isFirst = project.connections.find(({ source }) => source === from) === connection;
  const reading = isView(from)
    ? { view: from, source: { sourceType: "view" } }
    : { source: isFirst ? from.configuration : withoutOwnSlot(from) };
  const label = labelOf(keyOf(connection), destination.destinationType);
  return {
    ...{ name, destination, ...reading },
    connectors: {
      source: isView(from) ? undefined : installed.of("source", from),
      destination: installed.of("destination", connection.destination),
    },
    options: {
      ...{ tables: streams, localRoot, prefix, namespaceDefinition, namespaceFormat, routes, signalTable },
      refreshSeconds: schedule?.refreshSeconds,
      pollSeconds: schedule?.pollSeconds,
      nonBreakingSchemaUpdatesBehavior: settings.nonBreakingSchemaUpdatesBehavior === "ignore" ? "ignore" : undefined,
    },
    stateFile: join(stateFolder, `${label}.json`),
    locate(error) {
      const place = error instanceof RowtideError && placeAmongStreams(error, streams ?? []);
      return place
        ? project.file.invalid([{ path: [...path, "streams", ...place], message: error.message }], error.hint)
        : error;
    },
  };
}
