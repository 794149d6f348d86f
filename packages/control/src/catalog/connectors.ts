import { type Installed, roleOf, type SettingsKeeper, spellingOf, type Unavailable } from "@rowtide/airbyte";
import { airbyteSource, sourceConnectors } from "@rowtide/connectors";
import {
  type Connector,
  type Destination,
  type DestinationConnector,
  RowtideError,
  type Source,
  type SourceConnector,
} from "@rowtide/core";
import { airbyteDestination, destinationConnectors } from "@rowtide/destinations";
import { invalidField, parse, type Refusal } from "../problems.ts";
import type { Services } from "../services.ts";
import { checkpointsIn } from "../store/checkpoints.ts";
import { isForViews, viewConnectorOf } from "../views/connectors.ts";
import { folderOf, keeperOf, openInstalled } from "./installed.ts";
import { localRootRefusal } from "./local-root.ts";

export type Role = "source" | "destination";
export type Settings = Record<string, unknown>;

export const CONNECTORS: Readonly<Record<Role, readonly Connector<unknown>[]>> = {
  source: sourceConnectors,
  destination: destinationConnectors,
};

/** A source's or destination's settings as the store keeps them. */
export interface Sealed {
  readonly type: string;
  readonly sealedSettings: string;
  readonly id?: string;
}

export function builtIn(role: Role, type: unknown): Connector<unknown> | undefined {
  return CONNECTORS[role].find((candidate) => candidate.type === spellingOf(type));
}

export function unknownType(role: Role, type: unknown, installed: readonly string[] = []): Refusal {
  const fault = type === undefined ? "Required" : `${JSON.stringify(type)} is not supported`;
  const types = [...CONNECTORS[role].map((candidate) => candidate.type), ...installed];
  return invalidField(`configuration.${role}Type`, `${fault}; use ${types.join(" or ")}`);
}

export function installedConnector(role: Role, installed: Installed, keeper?: SettingsKeeper): Connector<unknown> {
  return (role === "source" ? airbyteSource : airbyteDestination)(installed, keeper);
}

/** The folder's connectors that work, and those that do not. One with the name of a built-in one is never run. */
export async function listInstalled(
  services: Services,
): Promise<Record<Role, Installed[]> & { unavailable: Unavailable[] }> {
  const listed = (await folderOf(services).list()).map((one) => {
    if (!builtIn("source", one.type) && !builtIn("destination", one.type) && !isForViews(one.type)) return one;
    const hint = `Rename the file, as to source-${one.type} or destination-${one.type}.`;
    return { type: one.type, error: new RowtideError("CONNECTOR_NAME_TAKEN", `${one.type} is built in.`, { hint }) };
  });
  const working = listed.filter((one) => "spec" in one);
  return {
    source: working.filter((one) => roleOf(one) === "source"),
    destination: working.filter((one) => roleOf(one) === "destination"),
    unavailable: listed.filter((one) => "error" in one),
  };
}

/** The connector of a source or destination that is stored or drafted. */
export function connectorFor(services: Services, role: Role, row: Sealed): Connector<unknown> {
  const opened = openInstalled(services, row);
  const connector = opened
    ? installedConnector(role, opened.installed, keeperOf(services, row))
    : (builtIn(role, row.type) ?? viewConnectorOf(services, row.type));
  if (connector) return connector;
  throw unknownType(role, row.type);
}

/** A built-in connector's settings are parsed again, which gives them the defaults of settings that were added since. */
export function settingsOf(services: Services, role: Role, row: Sealed): Settings {
  const parseAgain = (): unknown =>
    parse(connectorFor(services, role, row).settings, services.vault.open(row.sealedSettings), ["configuration"]);
  return openInstalled(services, row)?.settings ?? (parseAgain() as Settings);
}

export function sourceOf(services: Services, row: Sealed & { readonly id: string }): Source {
  return (connectorFor(services, "source", row) as SourceConnector).create(settingsOf(services, "source", row), row.id);
}

export function destinationOf(services: Services, row: Sealed): Destination {
  const connector = connectorFor(services, "destination", row) as DestinationConnector;
  const destination = connector.create(settingsOf(services, "destination", row), {
    localRoot: services.config.localRoot,
    checkpoints: checkpointsIn(services.store),
  });
  if (!connector.writesLocalFiles) return destination;
  // In another folder there would be no checkpoint, and the sync would start a second copy.
  const begin: Destination["begin"] = async (...parameters) => {
    const refusal = await localRootRefusal(services);
    if (refusal) throw refusal;
    return destination.begin(...parameters);
  };
  return { ...destination, begin };
}
