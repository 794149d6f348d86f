import { describeInstalled, type Installed, Program, type Settings, type SettingsKeeper } from "@rowtide/airbyte";
import type { Destination, DestinationConnector, SyncMode } from "@rowtide/core";
import { holdCheckpoint, SOURCE_NAMES } from "../relaying.ts";
import { AirbyteWriter } from "./writer.ts";

const MODES: Readonly<Record<string, readonly SyncMode[]>> = {
  append: ["full_refresh_append", "incremental_append"],
  overwrite: ["full_refresh_overwrite"],
  append_dedup: ["incremental_deduped_history"],
};

/** An executable that speaks the Airbyte protocol, as a destination. */
export function airbyteDestination(installed: Installed, keeper?: SettingsKeeper): DestinationConnector<Settings> {
  const { destinationModes } = installed.spec;
  const offered = destinationModes.length > 0 ? destinationModes : ["append", "overwrite"];
  return {
    ...describeInstalled("destination", installed),
    create(settings, { checkpoints }): Destination {
      const program = new Program(installed, settings, keeper);
      return {
        deletion: offered.includes("append_dedup") ? "hard" : null,
        isWriteOnly: true,
        takesAnyNumber: true,
        modes: offered.flatMap((mode) => MODES[mode] ?? []),
        // The connector fits names to its warehouse.
        naming: SOURCE_NAMES,
        check: () => program.check(),
        begin: async (connectionId, context) =>
          new AirbyteWriter(
            program,
            offered.includes("overwrite"),
            await holdCheckpoint(checkpoints, connectionId),
            context,
          ),
      };
    },
  };
}
