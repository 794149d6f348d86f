import { lineSetting } from "@rowtide/core";
import { z } from "zod";
import { pathSetting, segmentsOf } from "../files/local-path.ts";
import { deletionSetting } from "../sql/settings.ts";

/** DuckDB's own catalogs and schemas. It cannot tell a schema from a catalog of the same name. */
export const RESERVED_SCHEMAS = ["memory", "system", "temp", "information_schema", "pg_catalog"];

export const duckdbSettings = z.object({
  destination_path: pathSetting("A file under Rowtide's local root. It is created if need be.", "/shop.duckdb").refine(
    (path) => segmentsOf(path).length > 0 && !/[/\\]$/.test(path),
    "Name a file, such as /shop.duckdb",
  ),
  schema: lineSetting("Schema")
    .refine(
      (name) => !RESERVED_SCHEMAS.includes(name.toLowerCase()),
      "DuckDB keeps this name for itself; choose another",
    )
    .default("main")
    .meta({ title: "Schema", description: "Where the tables are created." }),
  cdc_deletion_mode: deletionSetting,
});

export type DuckdbSettings = z.infer<typeof duckdbSettings>;
