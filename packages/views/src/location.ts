import { quoteName, RowtideError, shortHash } from "@rowtide/core";
import {
  CHECK_OPTIONS,
  MAX_NAME_BYTES,
  type ServerSettings,
  serverAt,
  sqlState,
  withConnection,
} from "@rowtide/postgres";
import { noteRun } from "./source/server-runs.ts";

const NO_SUCH_DATABASE = "3D000";
const NO_RIGHT = "42501";
/** What the second of two processes gets that create one database together. */
const MADE_MEANWHILE = ["42P04", "23505"];

/** Where views are kept. */
export interface ViewsLocation {
  readonly server: ServerSettings;
  /** Another database of that server, from which this one is created if it is missing. */
  readonly beside?: string;
}

/** The database of `viewsUrl`, or else one beside the store and named for it. */
export function locateViews(urls: { readonly databaseUrl: string; readonly viewsUrl?: string }): ViewsLocation {
  if (urls.viewsUrl) return { server: serverAt(urls.viewsUrl) };
  const store = serverAt(urls.databaseUrl);
  const named = `${store.database}_views`;
  const database = Buffer.byteLength(named) <= MAX_NAME_BYTES ? named : `rowtide_views_${shortHash(named)}`;
  return { server: { ...store, database }, beside: store.database };
}

/** Creates the database if it is Rowtide's to create. Throws, with the steps to take, unless it can hold views. */
export async function prepareViews({ server, beside }: ViewsLocation): Promise<void> {
  const isMissing = (error: unknown): boolean => beside !== undefined && sqlState(error) === NO_SUCH_DATABASE;
  try {
    refuseFor(await missingSteps(server), server);
    // Only this run of the server knows where it took up the last one's log, and it may have no reader.
    return void (await withConnection(server, {}, noteRun));
  } catch (error) {
    if (!isMissing(error)) throw error;
  }
  const neighbour = { ...server, database: beside! };
  const name = quoteName(server.database);
  const create = `Run: CREATE DATABASE ${name} OWNER ${quoteName(server.username)};`;
  const steps = await missingSteps(neighbour);
  if (steps.length > 0) refuseFor([...steps, create], server);
  await withConnection(neighbour, {}, (database) =>
    database.run(`CREATE DATABASE ${name} TEMPLATE template0 ENCODING 'UTF8'`),
  ).catch((error: unknown) => {
    if (sqlState(error) === NO_RIGHT) refuseFor([create], server);
    if (!MADE_MEANWHILE.includes(sqlState(error) ?? "")) throw error;
  });
}

async function missingSteps(server: ServerSettings): Promise<string[]> {
  const has = await withConnection(server, CHECK_OPTIONS, (database) =>
    database.one<Record<"logical" | "roles" | "replication" | "schemas", boolean>>(
      `SELECT current_setting('wal_level') = 'logical' AS logical, rolsuper OR rolcreaterole AS roles,
         rolsuper OR rolreplication OR coalesce(pg_has_role(to_regrole('rds_replication'), 'USAGE'), false) AS replication,
         has_database_privilege(current_database(), 'CREATE') AS schemas
       FROM pg_roles WHERE rolname = current_user`,
    ),
  );
  const user = quoteName(server.username);
  return [
    !has.logical && "Run: ALTER SYSTEM SET wal_level = logical; and restart the server.",
    !has.roles && `Run: ALTER ROLE ${user} CREATEROLE;`,
    !has.replication && `Run: ALTER ROLE ${user} REPLICATION;`,
    !has.schemas && `Run: GRANT CREATE ON DATABASE ${quoteName(server.database)} TO ${user};`,
  ].filter((step) => step !== false);
}

function refuseFor(steps: readonly string[], { host, port, database }: ServerSettings): void {
  if (steps.length === 0) return;
  const message = `Views cannot be kept in the database ${database} on ${host}:${port} as it is.`;
  const hint = [
    "Set ROWTIDE_VIEWS_URL to a database that can hold them, or do this there as an administrator:",
    ...steps.map((step, index) => `${index + 1}. ${step}`),
  ];
  throw new RowtideError("VIEWS_DATABASE_UNFIT", message, { hint: hint.join("\n") });
}
