/** PostgreSQL cuts a longer name short, wherever it is written. */
export const MAX_NAME_BYTES = 63;

/** Every table has these, so none of its own columns can take their names. */
export const SYSTEM_COLUMNS: readonly string[] = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];
