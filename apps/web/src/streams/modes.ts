import type { Connection, Stream, StreamProperties, SyncMode } from "@rowtide/control/api-types";

interface Mode {
  readonly label: string;
  readonly meaning: string;
  /** What it means on a source without CDC. */
  readonly byCursor?: string;
  /** What it means for a destination of messages. The modes without it need a database. */
  readonly asEvents?: string;
  /** What it asks of the source and the destination. Only the incremental modes have it. */
  readonly needs?: string;
}

export const MIRROR = "incremental_deduped_history";
export const APPEND = "incremental_append";

export const MODES: Readonly<Record<SyncMode, Mode>> = {
  [MIRROR]: {
    label: "Mirror",
    meaning: "Keeps a copy that matches the table. Each sync applies the inserts, updates and deletes since the last.",
    byCursor: "Keeps one row for each key, updated whenever its cursor column rises. Deleted rows stay.",
    needs: "CDC or a cursor column at the source, and a database as the destination",
  },
  incremental_history: {
    label: "History",
    meaning: "Keeps every version of each row, with the commit times from and until which it held (SCD type 2).",
    needs: "CDC and a primary key at the source, and a database as the destination",
  },
  [APPEND]: {
    label: "Incremental | Append",
    meaning: "Copies the table once, then adds a row for every insert, update and delete: a record of its changes.",
    byCursor: "Copies the table once, then adds each row whose cursor column has risen. Deletes are not seen.",
    asEvents: "Sends the table's rows once, then a message for every insert, update and delete.",
    needs: "CDC or a cursor column at the source",
  },
  full_refresh_overwrite: {
    label: "Full refresh | Overwrite",
    meaning: "Reads the whole table at each sync and replaces the last copy, once the new one is whole.",
    asEvents: "Sends every row again at each sync. Messages that were sent before cannot be taken back.",
  },
  full_refresh_append: {
    label: "Full refresh | Append",
    meaning: "Reads the whole table at each sync and adds it after the earlier copies.",
    asEvents: "Sends every row again at each sync.",
  },
};

export const MODE_ORDER = Object.keys(MODES) as SyncMode[];

export function isIncremental(mode: SyncMode): boolean {
  return MODES[mode].needs !== undefined;
}

const LOG_CURSOR = "_ab_cdc_cursor";

/** Whether a table's changes can be read from a log, as opposed to found by a cursor. */
export function hasLog({ defaultCursorField }: StreamProperties): boolean {
  return defaultCursorField[0] === LOG_CURSOR;
}

/** The column that a stream is read by. One that reads the log names Rowtide's own. */
export function cursorOf({ cursorField }: Stream): string | undefined {
  return cursorField.find((column) => column !== LOG_CURSOR);
}

export function isLogged({ cursorField }: Stream): boolean {
  return cursorField.includes(LOG_CURSOR);
}

export function readsLog({ configurations }: Connection): boolean {
  return configurations.streams.some(isLogged);
}
