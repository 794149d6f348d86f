import { type Destination, displayName, type StreamSettings } from "@rowtide/core";

/** Why a stream's settings rule out comparing it with its source, as a sentence. */
export function whyUnverifiable(stream: StreamSettings, destination: Destination): string | undefined {
  const label = displayName(stream);
  if (destination.deletion === null) return `${label} does not go to a database, so there is no mirror to compare.`;
  if (destination.isWriteOnly) return `${label} goes to a destination that cannot be read back.`;
  if (stream.syncMode !== "incremental_deduped_history" && stream.syncMode !== "full_refresh_overwrite")
    return `${label} is synced as ${stream.syncMode}, which keeps rows that the source no longer has.`;
  if (stream.primaryKey) return `${label} has a key of your choice, which the source does not hold unique.`;
  return undefined;
}
