import { type CheckpointStore, type HeldCheckpoint, type NamingRules, RowtideError } from "@rowtide/core";

/** For a destination that only passes rows on: names stay the source's own. */
export const SOURCE_NAMES: NamingRules = {
  defaultNamespace: "",
  maxTableBytes: 4096,
  maxColumnBytes: 1024,
  tablesIgnoreCase: false,
  columnsIgnoreCase: false,
  reservedColumns: [],
  legalTableName: (name) => name,
};

/** Such a destination cannot hold its own checkpoint. */
export async function holdCheckpoint(
  store: CheckpointStore | undefined,
  connectionId: string,
): Promise<HeldCheckpoint> {
  if (store) return store.open(connectionId);
  throw new RowtideError("CHECKPOINT_STORE_REQUIRED", "This destination cannot hold its own checkpoint.", {
    hint: "Give the sync a state file.",
  });
}
