import { resolve } from "node:path";
import { sourceConnectors } from "@rowtide/connectors";
import type { DestinationConnector, SourceConnector } from "@rowtide/core";
import type { z } from "zod";
import type * as Api from "./api.ts";
import { parse, parseConfiguration, parseSource, syncOptions, verifyOptions } from "./options.ts";
import { Run, type RunParts } from "./run.ts";
import { StateFile } from "./state-file.ts";

export interface Work extends Pick<RunParts, "syncMode" | "comparison" | "failsFast"> {
  readonly source: unknown;
  readonly destination: unknown;
  readonly options: z.output<typeof syncOptions>;
  /** For an end whose type is not built in. */
  readonly connectors?: { readonly source?: SourceConnector; readonly destination?: DestinationConnector };
  /** Gives the state for a destination of this type. Default: that of the options' file. */
  hold?(usedFor: string): Promise<StateFile>;
}

/** Stands for the database that parsed settings lead to, whoever signs in there. */
export function databaseOf(settings: unknown): string {
  const { host, port, database, tunnel_method } = Object(settings);
  const machine = String(host)
    .toLowerCase()
    .replace(/^(127\.0\.0\.1|::1)$/, "localhost");
  return JSON.stringify([tunnel_method?.tunnel_host, machine, port, database]);
}

/** Runs the engine from a source to a destination, and gives the run once it has ended. */
export async function carryOut({ options, syncMode, comparison, failsFast, ...work }: Work): Promise<Run> {
  const { prefix, namespaceDefinition, namespaceFormat, onProgress, signal = new AbortController().signal } = options;
  const own = work.connectors ?? {};
  const sourceOf = parseSource(work.source, own.source);
  // A program that only reads changes never needs these.
  const destinations = own.destination
    ? [own.destination]
    : (await import("@rowtide/destinations")).destinationConnectors;
  const [connector, settings] = parseConfiguration(destinations, work.destination, "destination");
  const [, sourceSettings] = parseConfiguration(own.source ? [own.source] : sourceConnectors, work.source, "source");
  const { type } = connector;
  const file = await (work.hold?.(type) ?? StateFile.hold(options.stateFile, type, comparison !== undefined));
  try {
    const run = new Run({
      source: sourceOf(file.state.id),
      destination: connector.create(settings, { localRoot: resolve(options.localRoot), checkpoints: file }),
      naming: { prefix, namespaceDefinition, namespaceFormat },
      writesToSource: "host" in Object(settings) && databaseOf(sourceSettings) === databaseOf(settings),
      ...{ file, options, signal, syncMode, comparison, failsFast, onProgress },
    });
    await run.toTheEnd().catch((error: unknown) => {
      // That is how a continuous sync ends. Any other has not done what it was asked.
      if (!options.continuous || !signal.aborted) throw error;
    });
    return run;
  } finally {
    await file.letGo();
  }
}

export const sync: typeof Api.sync = async (source, destination, given) => {
  const { rows } = await carryOut({ source, destination, options: parse(syncOptions, given, "options") });
  return { rows };
};

function comparing(type: "verify" | "repair"): typeof Api.verify {
  return async (source, destination, given) => {
    const options = parse(verifyOptions, given, "options");
    return (await carryOut({ source, destination, options, comparison: { type, only: options.only } })).verification!;
  };
}

export const verify = comparing("verify");
export const repair = comparing("repair");
