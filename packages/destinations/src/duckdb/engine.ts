import { availableParallelism } from "node:os";
import type { DuckDBConnection, DuckDBInstance } from "@duckdb/node-api";
import { TRUSTED_TEXT } from "./csv.ts";

/**
 * For any INSERT that may find no rows. An ordered one then leaves an empty row group, and until the file is opened
 * again, scans stop there and miss what a large insert adds after it. Seen in DuckDB 1.5.6 and 2.0.0.
 */
export const ANY_ORDER = "SET preserve_insertion_order = false";
export const KEEP_ORDER = "SET preserve_insertion_order = true";

const MOST_THREADS = 4;

/** A DuckDB with no file attached. It takes about 7 MB. */
export interface Engine {
  readonly instance: DuckDBInstance;
  readonly connection: DuckDBConnection;
}

export async function startEngine(spillFolder: string): Promise<Engine> {
  // DuckDB's allocator reads this when it is loaded. It would keep freed blocks of up to 256 MB for itself.
  process.env.DUCKDB_JE_MALLOC_CONF ??= `oversize_threshold:${4 * 2 ** 20}`;
  // Loaded on first use: the library is large, and many processes never need it.
  const { DuckDBInstance, DuckDBScalarFunction, DuckDBVarCharType } = await import("@duckdb/node-api");
  const instance = await DuckDBInstance.create(":memory:", {
    autoinstall_known_extensions: "false",
    // By default a new file could be read only by this version and later ones.
    storage_compatibility_version: "v1.0.0",
    enable_external_file_cache: "false",
    // What each column takes for the first row that a transaction adds to it.
    initial_column_segment_size: "256",
    // Each holds a group of rows while it inserts.
    threads: String(Math.min(availableParallelism(), MOST_THREADS)),
    temp_directory: spillFolder,
  });
  const connection = await instance.connect();
  const returnType = new DuckDBVarCharType(TRUSTED_TEXT);
  connection.registerScalarFunction(DuckDBScalarFunction.create({ name: TRUSTED_TEXT, returnType, mainFunction() {} }));
  await connection.run("SET errors_as_json = true; SET TimeZone = 'UTC'");
  return { instance, connection };
}
