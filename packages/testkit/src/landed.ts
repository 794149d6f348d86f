import { readFileSync } from "node:fs";
import type { Row } from "./database.ts";

/** The `_airbyte_data` of each line of a JSONL file. A torn line throws. */
export function readJsonl(file: string): Row[] {
  const lines = readFileSync(file, "utf8").split("\n").filter(Boolean);
  return lines.map((line) => JSON.parse(line)._airbyte_data);
}

/** Queries a DuckDB file as another program would. It throws while a sync has the file open. */
export async function queryDuckdb(file: string, sql: string): Promise<Row[]> {
  const { DuckDBInstance } = await import("@duckdb/node-api");
  const instance = await DuckDBInstance.create(file, { access_mode: "READ_ONLY" });
  const connection = await instance.connect();
  try {
    return (await connection.runAndReadAll(sql)).getRowObjectsJS();
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}
