import { quoteText, type ReadBack } from "@rowtide/core";
import { Connection, Errno, errnoOf, type ServerSettings } from "@rowtide/mysql";
import type { Query } from "../sql/bookkeeping.ts";
import { LOCK_SECONDS, READ_CHARACTERS, READ_SECONDS, type ReadingDialect, sqlReader } from "../sql/reader.ts";
import { identify, pinSession } from "./server.ts";

const TIME_LIMITS = {
  MariaDB: `max_statement_time = ${READ_SECONDS}`,
  MySQL: `max_execution_time = ${READ_SECONDS * 1000}`,
};

/** For a lock, and for a statement on MariaDB and on MySQL. */
const TIMEOUTS: readonly unknown[] = [Errno.LockWaitTimeout, 1969, 3024];

const reading: ReadingDialect = {
  columns({ namespace, name }) {
    const ofTable = `table_schema = ${quoteText(namespace)} AND table_name = ${quoteText(name)}`;
    return `SELECT c.column_name AS name, c.column_type AS type, k.seq_in_index AS key_place
      FROM (SELECT column_name, column_type, ordinal_position, extra FROM information_schema.columns WHERE ${ofTable}) c
      LEFT JOIN (SELECT column_name, seq_in_index FROM information_schema.statistics
        WHERE ${ofTable} AND index_name = 'PRIMARY') k ON k.column_name = c.column_name
      WHERE c.extra NOT LIKE '%INVISIBLE%' ORDER BY c.ordinal_position`;
  },
  print(value, type) {
    const start = `left(${value}, ${READ_CHARACTERS})`;
    if (/^\w*(blob|binary)/.test(type)) return `concat('0x', hex(${start}))`;
    return /^\w*(text|char|json)/.test(type) ? start : value;
  },
  isTimeout: (error) => TIMEOUTS.includes(errnoOf(error)),
};

export function mysqlReadBack(settings: ServerSettings): ReadBack {
  return async (connectionId, signal, use) => {
    const connection = await Connection.open(settings, signal);
    try {
      const server = await identify(connection);
      await pinSession(connection, server, settings.database);
      await connection.query(`SET lock_wait_timeout = ${LOCK_SECONDS}, ${TIME_LIMITS[server.product]}`);
      const query = ((sql) => connection.query(sql)) as Query;
      return await use(sqlReader(query, reading, settings.database, connectionId));
    } finally {
      connection.close();
    }
  };
}
