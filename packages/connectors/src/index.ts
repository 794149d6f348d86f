import type { SourceConnector } from "@rowtide/core";
import { mysqlSource } from "./mysql/index.ts";
import { postgresSource } from "./postgres/index.ts";

export const sourceConnectors: readonly SourceConnector[] = [postgresSource, mysqlSource];
export * from "./postgres/embedding.ts";
