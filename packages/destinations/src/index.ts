import type { DestinationConnector } from "@rowtide/core";
import { duckdbDestination } from "./duckdb/index.ts";
import { jsonlDestination } from "./jsonl/index.ts";
import { postgresDestination } from "./postgres/index.ts";

export const destinationConnectors: readonly DestinationConnector[] = [
  jsonlDestination,
  postgresDestination,
  duckdbDestination,
];
