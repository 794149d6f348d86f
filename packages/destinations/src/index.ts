import type { DestinationConnector } from "@rowtide/core";
import { duckdbDestination } from "./duckdb/index.ts";
import { jsonlDestination } from "./jsonl/index.ts";
import { kafkaDestination } from "./kafka/index.ts";
import { mysqlDestination } from "./mysql/index.ts";
import { postgresDestination } from "./postgres/index.ts";
import { webhookDestination } from "./webhook/index.ts";

export const destinationConnectors: readonly DestinationConnector[] = [
  jsonlDestination,
  postgresDestination,
  duckdbDestination,
  mysqlDestination,
  kafkaDestination,
  webhookDestination,
];

export { airbyteDestination } from "./airbyte/index.ts";
export * from "./webhook/receiver.ts";
