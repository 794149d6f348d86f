import { readFileSync } from "node:fs";
import type { Row } from "./database.ts";

/** The `_airbyte_data` of each line of a JSONL file, with its `_airbyte_meta` if it has one. A torn line throws. */
export function readJsonl(file: string): Row[] {
  const lines = readFileSync(file, "utf8").split("\n").filter(Boolean);
  return lines.map((line) => {
    const { _airbyte_data, _airbyte_meta } = JSON.parse(line);
    return _airbyte_meta ? { ..._airbyte_data, _airbyte_meta } : _airbyte_data;
  });
}

/** Queries a DuckDB file as another program would. It throws while a sync has the file open. */
export async function queryDuckdb(
  file: string,
  sql: string,
  mode: "READ_ONLY" | "READ_WRITE" = "READ_ONLY",
): Promise<Row[]> {
  const { DuckDBInstance } = await import("@duckdb/node-api");
  const instance = await DuckDBInstance.create(file, { access_mode: mode });
  const connection = await instance.connect();
  try {
    return (await connection.runAndReadAll(sql)).getRowObjectsJS();
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}
