import type { Destination, DestinationConnector } from "@rowtide/core";
import { MAX_NAME_BYTES, SYSTEM_COLUMNS } from "@rowtide/postgres";
import { deletionOf } from "../sql/settings.ts";
import { begin } from "./begin.ts";
import { placeColumns } from "./overflow.ts";
import { preflight } from "./preflight.ts";
import { postgresReadBack } from "./reader.ts";
import { type PostgresSettings, postgresSettings } from "./settings.ts";
import { WideWriter } from "./wide-writer.ts";

export const postgresDestination: DestinationConnector<PostgresSettings> = {
  type: "postgres",
  title: "PostgreSQL",
  description: "Typed tables in a PostgreSQL database.",
  definitionId: "25c5221d-dce2-4163-ade9-739ef790f503",
  traits: {
    isQueried: true,
    reading: {
      holder: "the PostgreSQL database {place}",
      command: "PGDATABASE={database} psql --host={host} --port={port} --username={username}",
      advice: "Each stream has a table. The log of its first copy gives its schema and name.",
    },
  },
  settings: postgresSettings,
  create: (settings) => destinationWriting(settings, WideWriter),
};

/** The destination, with a writer that may do more in each transaction. */
export function destinationWriting(settings: PostgresSettings, writer: typeof WideWriter): Destination {
  return {
    deletion: deletionOf(settings.cdc_deletion_mode),
    naming: {
      defaultNamespace: settings.schema,
      maxTableBytes: MAX_NAME_BYTES,
      maxColumnBytes: MAX_NAME_BYTES,
      tablesIgnoreCase: false,
      columnsIgnoreCase: false,
      reservedColumns: SYSTEM_COLUMNS,
      legalTableName: (name) => name,
      placeColumns,
    },
    check: () => preflight(settings, settings.schema),
    readBack: postgresReadBack(settings, settings.schema),
    begin: (connectionId, context) => begin(settings, writer, connectionId, context),
  };
}
