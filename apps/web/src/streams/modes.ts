import type { Connection, SyncMode } from "@rowtide/control/api-types";

export const MODES: Readonly<Record<SyncMode, { label: string; meaning: string; readsLog: boolean }>> = {
  incremental_deduped_history: {
    label: "Mirror",
    meaning: "Keeps a copy that matches the table. Each sync applies the inserts, updates and deletes since the last.",
    readsLog: true,
  },
  incremental_append: {
    label: "Incremental | Append",
    meaning: "Copies the table once, then adds a row for every insert, update and delete: a record of its changes.",
    readsLog: true,
  },
  full_refresh_overwrite: {
    label: "Full refresh | Overwrite",
    meaning: "Reads the whole table at each sync and replaces the last copy, once the new one is whole.",
    readsLog: false,
  },
  full_refresh_append: {
    label: "Full refresh | Append",
    meaning: "Reads the whole table at each sync and adds it after the earlier copies.",
    readsLog: false,
  },
};

export const MODE_ORDER = Object.keys(MODES) as SyncMode[];

export function readsLog({ configurations }: Connection): boolean {
  return configurations.streams.some(({ syncMode }) => MODES[syncMode].readsLog);
}
