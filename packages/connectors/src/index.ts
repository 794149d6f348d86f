import type { SourceConnector } from "@rowtide/core";
import { db2Source } from "./db2/index.ts";
import { kafkaSource } from "./kafka/index.ts";
import { mysqlSource } from "./mysql/index.ts";
import { postgresSource } from "./postgres/index.ts";

export const sourceConnectors: readonly SourceConnector[] = [postgresSource, mysqlSource, db2Source, kafkaSource];

export { airbyteSource } from "./airbyte/index.ts";
export * from "./postgres/embedding.ts";
