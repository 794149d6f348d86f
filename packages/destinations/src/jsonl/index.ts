import { type Destination, type DestinationConnector, failedWith, type NamingRules, passed } from "@rowtide/core";
import { z } from "zod";
import { locateFolder, pathSetting } from "../files/local-path.ts";
import { jsonlReader } from "./reader.ts";
import { JsonlWriter } from "./writer.ts";

const settings = z.object({
  destination_path: pathSetting("A folder under Rowtide's local root. Each stream becomes one file.", "/json_data"),
});

const naming: NamingRules = {
  defaultNamespace: null,
  maxTableBytes: 200,
  maxColumnBytes: 1024,
  // The files may lie on, or be copied to, a file system that ignores case.
  tablesIgnoreCase: true,
  columnsIgnoreCase: false,
  reservedColumns: [],
  legalTableName: (name) => name.replace(/[\p{Cc}/\\:*?"<>|]/gu, "_"),
};

export const jsonlDestination: DestinationConnector<z.infer<typeof settings>> = {
  type: "local-json",
  title: "Local JSON",
  description: "One file of JSON lines for each stream.",
  definitionId: "a625d593-bba5-4a1c-a53d-2d246268a816",
  traits: {
    reading: {
      holder: "the folder {name}",
      command: "tail {place}/_airbyte_raw_*.jsonl",
      advice: "Each stream has a file, on the machine that runs Rowtide. Read them between syncs.",
    },
  },
  settings,
  writesLocalFiles: true,
  create({ destination_path: path }, { localRoot }): Destination {
    return {
      deletion: null,
      takesAnyNumber: true,
      naming,
      check: () =>
        locateFolder(localRoot, path).then(
          (folder) => [passed("PATH_WRITABLE", `Files are written to ${folder}.`)],
          (error) => [failedWith(error)],
        ),
      readBack: async (connectionId, _signal, use) =>
        use(await jsonlReader(await locateFolder(localRoot, path), connectionId)),
      begin: async (connectionId, context) =>
        JsonlWriter.begin(await locateFolder(localRoot, path), connectionId, context),
    };
  },
};
