import type { Destination, DestinationConnector } from "@rowtide/core";
import { deletionOf } from "../sql/settings.ts";
import { begin } from "./begin.ts";
import { namingIn } from "./naming.ts";
import { preflight } from "./preflight.ts";
import { mysqlReadBack } from "./reader.ts";
import { type MysqlSettings, mysqlSettings } from "./settings.ts";

export const mysqlDestination: DestinationConnector<MysqlSettings> = {
  type: "mysql",
  title: "MySQL",
  description: "Typed tables in a MySQL or MariaDB database.",
  definitionId: "ca81ee7c-3163-4246-af40-094cc31e5e42",
  traits: {
    isQueried: true,
    reading: {
      holder: "the MySQL database {place}",
      command: "mysql --host={host} --port={port} --user={username} --database={database} -p",
      advice: "Each stream has a table. `SHOW TABLES;` lists them.",
    },
  },
  settings: mysqlSettings,
  create(settings): Destination {
    return {
      deletion: deletionOf(settings.cdc_deletion_mode),
      naming: namingIn(settings.database),
      check: () => preflight(settings),
      readBack: mysqlReadBack(settings),
      begin: (connectionId, context) => begin(settings, connectionId, context),
    };
  },
};
