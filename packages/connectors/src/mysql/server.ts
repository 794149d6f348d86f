import type { Log, TableName } from "@rowtide/core";
import { Connection, isDenial, type Row } from "@rowtide/mysql";
import type { MysqlSettings } from "./settings.ts";

/** 24 days: the most that a server on Windows takes. */
const LONGEST_WAIT_SECONDS = 2_147_483;
const LOCK_WAIT_SECONDS = 60;

/**
 * Nothing that the server's defaults could change may shape what is read. A paused reader and a snapshot that waits
 * for its turn must outlast the idle timeouts.
 */
const SESSION_SETUP = `SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES',
  sql_quote_show_create = 1,
  sql_select_limit = 18446744073709551615, sql_big_selects = 1, autocommit = 1,
  wait_timeout = ${LONGEST_WAIT_SECONDS}, net_write_timeout = ${LONGEST_WAIT_SECONDS}
  /*!80000 , max_execution_time = 0, cte_max_recursion_depth = 1000 */
  /*!80030 , show_gipk_in_create_table_and_information_schema = ON */
  /*M!100500 , max_statement_time = 0, idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0,
    max_recursive_iterations = 65536 */`;

const VARIABLES = [
  ...["version", "server_id", "server_uuid", "hostname", "port", "datadir", "lower_case_table_names"],
  ...["log_bin", "binlog_format", "binlog_row_image", "log_slave_updates"],
  ...["log_replica_updates", "wsrep_on", "binlog_expire_logs_seconds", "expire_logs_days"],
  ...["binlog_expire_logs_auto_purge", "max_binlog_total_size", "basedir", "aurora_version"],
];

async function connect(settings: MysqlSettings, signal: AbortSignal, log?: Log): Promise<Connection> {
  const connection = await Connection.open(settings, signal, { log });
  try {
    await connection.query(`${SESSION_SETUP}, lock_wait_timeout = ${log ? LONGEST_WAIT_SECONDS : LOCK_WAIT_SECONDS}`);
    return connection;
  } catch (error) {
    connection.close();
    throw error;
  }
}

/** The rows of SHOW VARIABLES or SHOW STATUS, by lower-case name. */
export function byVariableName(rows: readonly Row[]): Record<string, string | undefined> {
  return Object.fromEntries(rows.map((row) => [row.Variable_name!.toLowerCase(), row.Value ?? ""]));
}

/** Null when the user may not. Trying shows what roles and wildcards grant, which reading the grants would not. */
export function ifPermitted<Result>(attempt: Promise<Result>): Promise<Result | null> {
  return attempt.catch((error: unknown) => (isDenial(error) ? null : Promise.reject(error)));
}

/** A server during one job or check: what it is, a connection for short queries, and a way to open more. */
export class Server {
  readonly settings: MysqlSettings;
  readonly control: Connection;
  /** Aborts with the job, and when the server is closed. */
  readonly signal: AbortSignal;
  readonly variables: Readonly<Record<string, string | undefined>>;
  readonly isMariadb: boolean;
  /** 8.4.2 is 80402. */
  readonly version: number;
  private readonly closing = new AbortController();
  private readonly ownsControl: boolean;

  static async open(settings: MysqlSettings, signal: AbortSignal): Promise<Server> {
    const control = await connect(settings, signal);
    try {
      const rows = await control.query("SHOW GLOBAL VARIABLES WHERE Variable_name IN (?)", [VARIABLES]);
      return new Server({ settings, control, signal, variables: byVariableName(rows) }, true);
    } catch (error) {
      control.close();
      throw error;
    }
  }

  private constructor(parts: Pick<Server, "settings" | "control" | "signal" | "variables">, ownsControl: boolean) {
    this.settings = parts.settings;
    this.control = parts.control;
    this.signal = AbortSignal.any([parts.signal, this.closing.signal]);
    this.variables = parts.variables;
    this.ownsControl = ownsControl;
    const version = this.variables.version ?? "";
    const [major = 0, minor = 0, patch = 0] = version.split(".").map((part) => Number.parseInt(part, 10));
    this.isMariadb = version.includes("MariaDB");
    this.version = major * 10_000 + minor * 100 + patch;
  }

  /** With a log to tell of it, the connection waits for a lock as long as it takes. */
  connect(log?: Log): Promise<Connection> {
    return connect(this.settings, this.signal, log);
  }

  /** The same server, for a task whose own connections can be ended together while the job goes on. */
  branch(): Server {
    return new Server(this, false);
  }

  /** A database's or table's name in the form in which this server compares it. */
  fold(name: string): string {
    return this.variables.lower_case_table_names === "0" ? name : name.toLowerCase();
  }

  /** The same for all spellings of one table. */
  keyOf({ namespace, name }: TableName): string {
    return this.fold(`${namespace}\0${name}`);
  }

  sameTable(left: TableName, right: TableName): boolean {
    return this.keyOf(left) === this.keyOf(right);
  }

  /** Ends every connection that was opened through it. */
  close(): void {
    if (this.ownsControl) this.control.close();
    this.closing.abort();
  }
}
