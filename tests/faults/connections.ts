import { join } from "node:path";
import { createConnection, queryDuckdb, readJsonl } from "@rowtide/testkit";
import { APPEND, MIRROR } from "../pipeline.ts";
import { BODY_REPEATS, md5, TABLES } from "./model.ts";

export const DESTINATIONS = ["local-json", "postgres", "duckdb"];

/** Reads tables in one statement, so that they are seen as of one moment. */
export async function selectRows(query, tables, prefix = "", changeColumns = "0 AS place, false AS deleted") {
  const selects = tables.map((table) => {
    const body = table in BODY_REPEATS ? "md5(body)" : "''";
    return `SELECT '${table}' AS source, id, n, ${body} AS body, ${changeColumns} FROM ${prefix}${table}`;
  });
  const rows = await query(`${selects.join(" UNION ALL ")} ORDER BY place`);
  return rows.map((row) => ({ ...row, table: row.source, place: Number(row.place), deleted: Boolean(row.deleted) }));
}

/**
 * An append connection into each destination and a mirror into each database. The two into DuckDB share one file.
 * Each can `read` tables: rows in their stored order, with a body's MD5, and `_ab_cdc_cursor` as `place`.
 */
export async function createConnections({ web, gates, source, destination }, sourceType) {
  const duckdbFile = join(web.localRoot, "shared.duckdb");
  const places = {
    "local-json": { configuration: { destination_path: "/json" } },
    postgres: {
      configuration: { ...destination.configuration, port: gates.destination.port },
      query: destination.query,
    },
    duckdb: { configuration: { destination_path: "/shared.duckdb" }, query: (sql) => queryDuckdb(duckdbFile, sql) },
  };
  const readLines = (table) =>
    readJsonl(join(web.localRoot, `json/_airbyte_raw_log_${table}.jsonl`)).map((line) => ({
      ...{ table, id: line.id, n: line.n, body: line.body ? md5(line.body) : "" },
      ...{ place: line._ab_cdc_cursor, deleted: line._ab_cdc_deleted_at !== null },
    }));

  const connections = [];
  for (const [type, { configuration, query }] of Object.entries(places)) {
    for (const isMirror of query ? [true, false] : [false]) {
      const prefix = isMirror ? "" : "log_";
      const streams = TABLES.map((name) => ({ name, syncMode: isMirror ? MIRROR : APPEND }));
      const id = await createConnection(
        web,
        { sourceType, ...source.configuration, port: gates.source.port },
        { destinationType: type, ...configuration },
        { prefix, configurations: { streams } },
      );
      const changeColumns = "_ab_cdc_cursor AS place, _ab_cdc_deleted_at IS NOT NULL AS deleted";
      const read = async (tables) =>
        query ? selectRows(query, tables, prefix, changeColumns) : tables.flatMap(readLines);
      connections.push({ id, type, isMirror, query, read, title: `${isMirror ? "mirror" : "append"} in ${type}` });
    }
  }
  return connections;
}
