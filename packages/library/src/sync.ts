import { resolve } from "node:path";
import type * as Api from "./api.ts";
import { parse, parseConfiguration, parseSource, syncOptions } from "./options.ts";
import { Run } from "./run.ts";
import { StateFile } from "./state-file.ts";

export const sync: typeof Api.sync = async (sourceConfiguration, destinationConfiguration, given) => {
  const options = parse(syncOptions, given, "options");
  const { prefix, namespaceDefinition, namespaceFormat, signal = new AbortController().signal } = options;
  const sourceOf = parseSource(sourceConfiguration);
  // A program that only reads changes never needs these.
  const { destinationConnectors } = await import("@rowtide/destinations");
  const [connector, settings] = parseConfiguration(destinationConnectors, destinationConfiguration, "destination");
  const file = await StateFile.hold(options.stateFile, connector.type);
  try {
    const run = new Run({
      source: sourceOf(file.state.id),
      destination: connector.create(settings, { localRoot: resolve(options.localRoot), checkpoints: file }),
      naming: { prefix, namespaceDefinition, namespaceFormat },
      ...{ file, options, signal },
    });
    await run.toTheEnd().catch((error: unknown) => {
      // That is how a continuous sync ends. Any other has not done what it was asked.
      if (!options.continuous || !signal.aborted) throw error;
    });
    return { rows: run.rows };
  } finally {
    await file.letGo();
  }
};
