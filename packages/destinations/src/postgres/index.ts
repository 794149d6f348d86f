import {
  type Destination,
  type DestinationConnector,
  EXTRACTED_AT,
  lineSetting,
  RowtideError,
  type RunContext,
  remedyOf,
  type Writer,
} from "@rowtide/core";
import { PostgresConnection, serverShape, withLegacySsl } from "@rowtide/postgres";
import { z } from "zod";
import { Bookkeeping, type Query } from "../sql/bookkeeping.ts";
import { deletionOf, deletionSetting } from "../sql/session.ts";
import { postgresDialect } from "./dialect.ts";
import { postgresMirrors } from "./mirrors.ts";
import { placeColumns } from "./overflow.ts";
import { preflight } from "./preflight.ts";
import { postgresReadBack } from "./reader.ts";
import { PostgresSession } from "./session.ts";
import { WideWriter } from "./wide-writer.ts";

const MAX_NAME_BYTES = 63;

const { ssl_mode, ...server } = serverShape;
const settings = z.preprocess(
  withLegacySsl,
  z.object({
    ...server,
    schema: lineSetting("Schema")
      .refine(
        (name) => Buffer.byteLength(name) <= MAX_NAME_BYTES,
        `A schema's name has at most ${MAX_NAME_BYTES} bytes`,
      )
      .default("public")
      .meta({ title: "Schema", description: "Where the tables are created." }),
    cdc_deletion_mode: deletionSetting,
    ssl_mode,
  }),
);
type Settings = z.infer<typeof settings>;

export const postgresDestination: DestinationConnector<Settings> = {
  type: "postgres",
  title: "PostgreSQL",
  description: "Typed tables in a PostgreSQL database.",
  definitionId: "25c5221d-dce2-4163-ade9-739ef790f503",
  traits: {
    isQueried: true,
    reading: {
      holder: "the PostgreSQL database {place}",
      command: "PGDATABASE={database} psql --host={host} --port={port} --username={username}",
      advice: "Each stream has a table. The log of its first copy gives its schema and name.",
    },
  },
  settings,
  create: (settings) => destinationWriting(settings, WideWriter),
};

/** The destination, with a writer that may do more in each transaction. */
export function destinationWriting(settings: Settings, writer: typeof WideWriter): Destination {
  return {
    deletion: deletionOf(settings.cdc_deletion_mode),
    naming: {
      defaultNamespace: settings.schema,
      maxTableBytes: MAX_NAME_BYTES,
      maxColumnBytes: MAX_NAME_BYTES,
      tablesIgnoreCase: false,
      columnsIgnoreCase: false,
      reservedColumns: ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"],
      legalTableName: (name) => name,
      placeColumns,
    },
    check: () => preflight(settings, settings.schema),
    readBack: postgresReadBack(settings, settings.schema),
    begin: (connectionId, context) => begin(settings, writer, connectionId, context),
  };
}

const RELATIONS = `SELECT nspname AS namespace, relname AS name,
    (SELECT true FROM pg_attribute WHERE attrelid = c.oid AND attname = '${EXTRACTED_AT}') AS stamped
  FROM pg_namespace n LEFT JOIN pg_class c ON c.relnamespace = n.oid WHERE nspname !~ '^pg_'`;
/** The start time tells a session from a later one that got the same process id. */
const SESSION_IDENTITY = "pid || ' ' || backend_start";
/** The source forgets what is committed here, so a commit must survive a crash of this server. */
const COMMIT_DURABLY =
  "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";
const INSTALL_LOCK = "hashtext('rowtide: install')";

async function begin(
  settings: Settings,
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
