import { basename, dirname, join, resolve } from "node:path";
import type { FieldError } from "@rowtide/control/api-schemas";
import { placeAmongStreams, RowtideError, type SourceConnector } from "@rowtide/core";
import type { Configuration } from "../project/addresses.ts";
import { installedTypes } from "../project/installed.ts";
import { type Connection, type Endpoint, isWithin, keyOf, type Project, readProject } from "../project/project.ts";
import { isView, sourcesOf, type View, withInputViews } from "../project/views.ts";
import { Misuse } from "../terminal/exit-codes.ts";
import { pickConnections } from "../terminal/names.ts";
import { InstalledConnectors } from "./installed.ts";
import { labelOf } from "./labels.ts";
import { type Pipeline, type Pipelines, placed, stateRoot, type Target } from "./pipelines.ts";

/** The pipelines of a rowtide.yaml. */
export async function ofFile(path: string, target: Target): Promise<Pipelines> {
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
