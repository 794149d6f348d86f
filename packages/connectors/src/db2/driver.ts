import { RowtideError } from "@rowtide/core";

/** Binary types come as buffers, and REAL, DOUBLE, SMALLINT and INTEGER as numbers, which hold them exactly. */
export type Value = string | number | Buffer | null;
export type Row = readonly Value[];

/** All that Rowtide uses of `ibm_db`. */
export interface Driver {
  open(connectionString: string, options: { connectTimeout: number }): Promise<DriverConnection>;
}

export interface DriverConnection {
  queryResult(sql: string): Promise<[DriverResult | null, ...unknown[]]>;
  beginTransaction(): Promise<unknown>;
  rollbackTransaction(): Promise<unknown>;
  close(): Promise<unknown>;
}

export interface DriverResult {
  /** Fewer rows than were asked for are the last. Mode 3 gives each as an array. */
  fetchN(count: number, options: { fetchMode: 3 }): Promise<Row[]>;
  close(): Promise<unknown>;
}

/** Not a literal in the `import`, so that neither the compiler nor the bundler looks for it. */
const PACKAGE: string = "ibm_db";

export function driverMissing(problem: string, cause?: unknown): RowtideError {
  return new RowtideError("DB2_DRIVER_MISSING", `Db2 needs IBM's driver ibm_db, version 4 or later, ${problem}`, {
    hint: "Run `npm install ibm_db@4` where Rowtide is installed (with -g if it is global), then restart Rowtide. The driver does not run on Linux for Arm.",
    cause,
  });
}

export async function loadIbmDb(): Promise<Driver> {
  // Or the driver passes text through the character set of this process's locale.
  process.env.DB2CODEPAGE ??= "1208";
  try {
    return (await import(PACKAGE)).default;
  } catch (cause) {
    throw driverMissing(`which could not be loaded: ${(cause as Error).message.split("\n")[0]}`, cause);
  }
}
