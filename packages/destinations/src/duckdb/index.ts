import { type Destination, type DestinationConnector, failedWith } from "@rowtide/core";
import { locateFile } from "../files/local-path.ts";
import { deletionOf } from "../sql/settings.ts";
import { begin } from "./begin.ts";
import { preflight } from "./preflight.ts";
import { readDuckdb } from "./reader.ts";
import { type DuckdbSettings, duckdbSettings, RESERVED_SCHEMAS } from "./settings.ts";

export const duckdbDestination: DestinationConnector<DuckdbSettings> = {
  type: "duckdb",
  title: "DuckDB",
  description: "Typed tables in a DuckDB file.",
  definitionId: "94bd199c-2ff0-4aa2-b98e-17f0acb72610",
  traits: {
    isQueried: true,
    reading: {
      holder: "the DuckDB file {name}",
      command: "duckdb -readonly {place}",
      advice:
        "Run DuckDB's own client on the machine that runs Rowtide. `SHOW ALL TABLES;` lists the tables. " +
        "Syncs wait until you close the file.",
    },
  },
  settings: duckdbSettings,
  writesLocalFiles: true,
  create({ destination_path: path, schema, cdc_deletion_mode }, { localRoot }): Destination {
    return {
      deletion: deletionOf(cdc_deletion_mode),
      naming: {
        defaultNamespace: schema,
        maxTableBytes: 1024,
        maxColumnBytes: 1024,
        tablesIgnoreCase: true,
        columnsIgnoreCase: true,
        reservedNamespaces: RESERVED_SCHEMAS,
        reservedColumns: ["rowid"],
        legalTableName: (name) => name,
      },
      check: () =>
        locateFile(localRoot, path)
          .then(preflight)
          .catch((error) => [failedWith(error)]),
      readBack: async (connectionId, signal, use) =>
        readDuckdb(await locateFile(localRoot, path), schema, connectionId, signal, use),
      begin: async (connectionId, context) => begin(await locateFile(localRoot, path), schema, connectionId, context),
    };
  },
};
