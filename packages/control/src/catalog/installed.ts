import {
  type ConnectorFolder,
  connectorFolder,
  type Installed,
  type Settings,
  type SettingsKeeper,
  type Spec,
  withChanges,
} from "@rowtide/airbyte";
import type { Services } from "../services.ts";
import { lockRow } from "../store/store.ts";

/** Without a folder, none is installed. */
export function folderOf({ config }: Services): ConnectorFolder {
  return connectorFolder(config.connectorsFolder ?? "/dev/null");
}

/**
 * An installed connector's settings are sealed together with the spec that they were checked against. So they can be
 * shown, with their secrets masked, also while the connector is broken or gone.
 */
interface Stored {
  readonly $spec: Spec;
  readonly settings: Settings;
}

export function sealInstalled({ vault }: Services, { spec }: Installed, settings: Settings): string {
  return vault.seal({ $spec: spec, settings } satisfies Stored);
}

/** Undefined for a connector that is built in. */
export function openInstalled(
  services: Services,
  { type, sealedSettings }: { readonly type: string; readonly sealedSettings: string },
): { installed: Installed; settings: Settings } | undefined {
  const { $spec, settings } = services.vault.open(sealedSettings) as Partial<Stored>;
  return $spec && { installed: folderOf(services).recall(type, $spec), settings: settings! };
}

/**
 * Stores what a connector changes in its settings. It is no edit, so no sync starts again. A draft runs with its own
 * settings, but a token that it shares with the saved ones is refreshed there too.
 */
export function keeperOf(
  services: Services,
  row: { readonly id?: string; readonly role?: string },
): SettingsKeeper | undefined {
  const { store } = services;
  const { id, role: isSaved } = row;
  if (!id) return undefined;
  return {
    async latest(given) {
      const present = isSaved && (await store.endpoint.findUnique({ where: { id } }));
      return present ? openInstalled(services, present)!.settings : given;
    },
    keep: (before, after) =>
      store.$transaction(async (tx) => {
        await lockRow(tx, "endpoint", id);
        const present = await tx.endpoint.findUnique({ where: { id } });
        if (!present) return;
        const { installed, settings } = openInstalled(services, present)!;
        const sealedSettings = sealInstalled(services, installed, withChanges(settings, before, after) as Settings);
        await tx.endpoint.update({ where: { id }, data: { sealedSettings } });
      }),
  };
}
