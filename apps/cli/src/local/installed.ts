import { join } from "node:path";
import { connectorFolder, type Installed, keptInFile } from "@rowtide/airbyte";
import { airbyteSource } from "@rowtide/connectors";
import { settingsSchema } from "@rowtide/control/api-schemas";
import type { DestinationConnector, SourceConnector } from "@rowtide/core";
import { airbyteDestination } from "@rowtide/destinations";
import { readEnvironment } from "../environment.ts";
import type { Role } from "../project/addresses.ts";
import type { InstalledType } from "../project/installed.ts";
import type { Endpoint } from "../project/project.ts";
import { labelOf } from "./labels.ts";

/** The executables in `$ROWTIDE_HOME/connectors` that a file names. */
export class InstalledConnectors {
  private readonly found = new Map<string, Installed>();
  /** What a connector changes of its settings, such as a token, is kept here. */
  private readonly stateFolder: string;

  constructor(stateFolder: string) {
    this.stateFolder = stateFolder;
  }

  /** The folder's other names come along, to be offered for a misspelt one. */
  readonly lookUp = async (role: Role, typed: readonly string[]): Promise<InstalledType[]> => {
    const { home } = readEnvironment({ ROWTIDE_HOME: process.env.ROWTIDE_HOME });
    const folder = connectorFolder(join(home, "connectors"));
    const types: InstalledType[] = [];
    for (const given of typed) {
      const installed = await folder.find(role, given);
      if (!installed) continue;
      this.found.set(installed.type, installed);
      const connector = this.connectorOf(role, installed, "");
      types.push({ type: installed.type, schema: settingsSchema(connector), settings: connector.settings });
    }
    return [...types, ...(await folder.names()).filter((type) => !this.found.has(type)).map((type) => ({ type }))];
  };

  /** Undefined for a type that is built in. */
  of(role: "source", endpoint: Endpoint): SourceConnector | undefined;
  of(role: "destination", endpoint: Endpoint): DestinationConnector | undefined;
  of(role: Role, { configuration, path }: Endpoint): unknown {
    const installed = this.found.get(String(configuration[`${role}Type`]));
    return installed && this.connectorOf(role, installed, path[1]!);
  }

  private connectorOf(role: Role, installed: Installed, key: string): SourceConnector | DestinationConnector {
    const keeper = keptInFile(join(this.stateFolder, `${labelOf(key, installed.type)}.${role}`));
    return role === "source" ? airbyteSource(installed, keeper) : airbyteDestination(installed, keeper);
  }
}
