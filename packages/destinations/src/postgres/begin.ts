import { EXTRACTED_AT, RowtideError, type RunContext, remedyOf, type Writer } from "@rowtide/core";
import { PostgresConnection } from "@rowtide/postgres";
import { Bookkeeping, type Query } from "../sql/bookkeeping.ts";
import { postgresDialect } from "./dialect.ts";
import { postgresMirrors } from "./mirrors.ts";
import { preflight } from "./preflight.ts";
import { PostgresSession } from "./session.ts";
import type { PostgresSettings } from "./settings.ts";
import type { WideWriter } from "./wide-writer.ts";

const RELATIONS = `SELECT nspname AS namespace, relname AS name,
    (SELECT true FROM pg_attribute WHERE attrelid = c.oid AND attname = '${EXTRACTED_AT}') AS stamped
  FROM pg_namespace n LEFT JOIN pg_class c ON c.relnamespace = n.oid WHERE nspname !~ '^pg_'`;
/** The start time tells a session from a later one that got the same process id. */
const SESSION_IDENTITY = "pid || ' ' || backend_start";
/** The source forgets what is committed here, so a commit must survive a crash of this server. */
const COMMIT_DURABLY =
  "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";
const INSTALL_LOCK = "hashtext('rowtide: install')";

/** Shuts out any earlier attempt, and gives this one's writer. */
export async function begin(
  settings: PostgresSettings,
  writer: typeof WideWriter,
  connectionId: string,
  { signal, log }: RunContext,
): Promise<Writer> {
  const connection = await PostgresConnection.open(settings, {
    signal,
    log,
    // A batch is then sorted in memory.
    settings: { lc_monetary: "C", default_transaction_isolation: "read committed", work_mem: "32MB" },
  });
  try {
    const query: Query = (sql) => connection.query(sql);
    const books = new Bookkeeping(settings.schema, connectionId, false);
    if ((await query(`${COMMIT_DURABLY}; ${books.installed}`)).length === 0) {
      await books.survey(query, RELATIONS);
      await connection.run(`SELECT pg_advisory_xact_lock(${INSTALL_LOCK}); ${books.install(true)}`);
    }
    // A stalled attempt may hold locks that this one needs.
    await connection.run(
      `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE ${SESSION_IDENTITY} = (${books.recordedWriter})`,
    );
    const self = `(SELECT ${SESSION_IDENTITY} FROM pg_stat_activity WHERE pid = pg_backend_pid())`;
    const attempt = await books.takeOver(query, self, RELATIONS);
    const session = await PostgresSession.start(connection);
    const mirrors = postgresMirrors(connection, session, books);
    return Object.assign(new writer(log, postgresDialect, session, books, attempt), { mirrors });
  } catch (error) {
    await connection.close();
    const denied = error instanceof RowtideError && error.code === "PG_PERMISSION_DENIED";
    const unmet = denied && (await preflight(settings, settings.schema)).find(({ sql }) => sql);
    throw unmet ? new RowtideError(unmet.code, unmet.message, { hint: remedyOf(unmet), cause: error }) : error;
  }
}
