import {
  type AirbyteStream,
  answerOf,
  describeInstalled,
  type Installed,
  nameOf,
  Program,
  type Settings,
  type SettingsKeeper,
} from "@rowtide/airbyte";
import { pullSession, type RunContext, type Source, type SourceConnector, type Table, tableId } from "@rowtide/core";
import { tableOf } from "./catalog.ts";
import { read } from "./read.ts";

/** An executable that speaks the Airbyte protocol, as a source. */
export function airbyteSource(installed: Installed, keeper?: SettingsKeeper): SourceConnector<Settings> {
  return {
    ...describeInstalled("source", installed),
    complete: (settings) => settings,
    create: (settings) => sourceOf(new Program(installed, settings, keeper)),
  };
}

async function catalogOf(program: Program, context?: RunContext): Promise<Map<string, AirbyteStream>> {
  const run = await program.start("discover", {}, context);
  const streams = await answerOf(run, "catalog", ({ catalog }) => catalog?.streams);
  if (!Array.isArray(streams) || streams.some((stream) => typeof stream?.name !== "string"))
    throw run.breach("a catalog whose streams have no names");
  return new Map(streams.map((stream) => [tableId(nameOf(stream)), stream]));
}

function sourceOf(program: Program): Source {
  const discover = async (): Promise<Table[]> => [...(await catalogOf(program)).values()].map(tableOf);
  return {
    readsLog: false,
    pulls: true,
    origin: { connector: "airbyte", database: program.installed.type },
    check: () => program.check(),
    discover,
    listTables: discover,
    logStatus: async () => ({}),
    release: async () => {},
    async open(_reader, context) {
      const catalog = await catalogOf(program, context);
      return pullSession({
        describe: async (names) => names.flatMap((name) => catalog.get(tableId(name)) ?? []).map(tableOf),
        pull: (request) =>
          read(program, catalog, request, { ...context, signal: AbortSignal.any([context.signal, request.signal]) }),
      });
    },
  };
}
