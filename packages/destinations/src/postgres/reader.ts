import { quoteTable, quoteText, type ReadBack } from "@rowtide/core";
import { type ServerSettings, sqlState, withConnection } from "@rowtide/postgres";
import { LOCK_SECONDS, READ_CHARACTERS, READ_SECONDS, type ReadingDialect, sqlReader } from "../sql/reader.ts";

const SESSION = {
  default_transaction_read_only: "on",
  statement_timeout: `${READ_SECONDS}s`,
  lock_timeout: `${LOCK_SECONDS}s`,
};

const [LOCK_NOT_AVAILABLE, QUERY_CANCELED] = ["55P03", "57014"];

const reading: ReadingDialect = {
  columns: (table) => `SELECT attname AS name, format_type(atttypid, atttypmod) AS type,
      (SELECT array_position(conkey, attnum)::text FROM pg_constraint WHERE conrelid = attrelid AND contype = 'p')
        AS key_place
    FROM pg_attribute WHERE attrelid = to_regclass(${quoteText(quoteTable(table))}) AND attnum > 0 AND NOT attisdropped
    ORDER BY attnum`,
  print(value, type) {
    // Of these, the server then fetches only the start.
    if (/^(text|bytea|character varying[^[]*)$/.test(type)) return `substr(${value}, 1, ${READ_CHARACTERS})::text`;
    // A cast would change some texts: it drops padding, and adds a mask to an address.
    return `CASE num_nulls(${value}) WHEN 0 THEN left(concat(${value}), ${READ_CHARACTERS}) END`;
  },
  isTimeout: (error) => sqlState(error) === LOCK_NOT_AVAILABLE || sqlState(error) === QUERY_CANCELED,
};

export function postgresReadBack(server: ServerSettings, schema: string): ReadBack {
  return (connectionId, signal, use) =>
    withConnection(server, { signal, settings: SESSION }, (connection) =>
      use(sqlReader((sql) => connection.query(sql), reading, schema, connectionId)),
    );
}
