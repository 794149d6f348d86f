import { basename, dirname, join, resolve } from "node:path";
import type { FieldError } from "@rowtide/control/api-schemas";
import { shortHash } from "@rowtide/core";
import { databaseOf } from "@rowtide/library/runs";
import type { Configuration, Role } from "../project/addresses.ts";
import { readEndpoint } from "../project/entries.ts";
import { builtIn } from "../project/installed.ts";
import { Misuse } from "../terminal/exit-codes.ts";
import { type Pipeline, type Pipelines, placed, stateRoot, type Target, USAGE } from "./pipelines.ts";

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

/** The pipeline of a source and a destination that are given on the command line. */
export function ofLine(sourceUrl: string, target: Target): Pipelines {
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
