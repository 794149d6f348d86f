import { formatTooNew, INTERNAL_PREFIX, quoteTable, quoteText, RowtideError } from "@rowtide/core";
import type { PostgresConnection } from "@rowtide/postgres";
import type { ViewDefinition, ViewInput, ViewShape, ViewStatus } from "../definition.ts";
import { CATALOG, mirrorOf, RESULTS, resultTable } from "../names.ts";
import type { Input } from "../plan/plan.ts";

const FORMAT_VERSION = 1;
const OLDEST_SERVER = 14;
const MOST_DEAD_LOG_BYTES = 256 * 1024;

export const DUPLICATE_KEY = "RT001";
export const JOIN_INDEX = `${INTERNAL_PREFIX}join_`;

/**
 * Every transaction that writes an input takes this first. Of two sources that committed together, each would
 * otherwise join its changes to the other's rows as they were, and the result would stay wrong.
 */
export const LOCK = "SELECT pg_advisory_xact_lock(hashtext('rowtide: views'))";

/** What a view's SQL runs under: PostgreSQL's stock settings, in UTC. */
export const VIEW_SETTINGS: Readonly<Record<string, string>> = {
  // In this order, a stand-in for a table called "date" does not hide that type.
  search_path: "pg_catalog, pg_temp",
  TimeZone: "UTC",
  DateStyle: "ISO, MDY",
  IntervalStyle: "postgres",
  lc_monetary: "C",
  lc_numeric: "C",
  lc_time: "C",
  transform_null_equals: "off",
  quote_all_identifiers: "off",
};

const INSTALL = `
  CREATE SCHEMA IF NOT EXISTS ${RESULTS};
  CREATE SCHEMA ${CATALOG};
  CREATE TABLE ${CATALOG}.format (version integer PRIMARY KEY);
  INSERT INTO ${CATALOG}.format VALUES (${FORMAT_VERSION});
  -- The state is waiting, building or live. A view takes its turn after those that it reads.
  CREATE TABLE ${CATALOG}.views (id text PRIMARY KEY, digest text NOT NULL, schema text NOT NULL, state text NOT NULL,
    turn bigint, fault json, retry_at timestamptz);
  CREATE TABLE ${CATALOG}.results (id text PRIMARY KEY, name text NOT NULL, shape json NOT NULL);
  CREATE TABLE ${CATALOG}.mirrors (id text PRIMARY KEY, layout jsonb NOT NULL, is_behind boolean NOT NULL);
  CREATE TABLE ${CATALOG}.captures (log text PRIMARY KEY, view_id text NOT NULL REFERENCES ${CATALOG}.views ON DELETE CASCADE,
    input text NOT NULL, columns text NOT NULL, indexes text[] NOT NULL);

  CREATE FUNCTION ${CATALOG}.digest(value record) RETURNS bytea LANGUAGE plpgsql IMMUTABLE AS $$
    BEGIN RETURN pg_catalog.sha256(pg_catalog.record_send(value)); END $$;

  -- A finite float's value to the last digit, from its sign, exponent and mantissa.
  CREATE FUNCTION ${CATALOG}.exact(value float8) RETURNS numeric LANGUAGE plpgsql IMMUTABLE STRICT AS $$
    DECLARE
      bits bigint := ('x' || encode(float8send(abs(value)), 'hex'))::bit(64)::bigint;
      mantissa numeric := sign(value)::integer * ((bits & ((1::bigint << 52) - 1)) + (least(bits >> 52, 1) << 52));
      halvings integer := 1075 - greatest(bits >> 52, 1);
    BEGIN
      IF mantissa = 0 OR halvings <= 0 THEN RETURN mantissa * round(2::numeric ^ greatest(-halvings, 0)); END IF;
      RETURN trim_scale(mantissa * round(5::numeric ^ halvings) * ('1e-' || halvings)::numeric);
    END $$;

  CREATE FUNCTION ${CATALOG}.refuse_key(key text) RETURNS integer LANGUAGE plpgsql AS $$
    BEGIN RAISE EXCEPTION '%', left(key, 500) USING ERRCODE = '${DUPLICATE_KEY}'; END $$;

  CREATE FUNCTION ${CATALOG}.capture() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog AS $$
    DECLARE wanted record;
    BEGIN
      FOR wanted IN SELECT log, columns FROM ${CATALOG}.captures JOIN ${CATALOG}.views ON id = view_id
        WHERE input = TG_ARGV[0] AND state <> 'waiting'
      LOOP
        IF TG_OP <> 'INSERT' THEN EXECUTE format('INSERT INTO %s SELECT -1 %s FROM old_rows', wanted.log, wanted.columns); END IF;
        IF TG_OP <> 'DELETE' THEN EXECUTE format('INSERT INTO %s SELECT 1 %s FROM new_rows', wanted.log, wanted.columns); END IF;
      END LOOP;
      RETURN NULL;
    END $$;

  -- The views that read this input, at any remove, stay as they are until they are built again.
  CREATE FUNCTION ${CATALOG}.unsettle(changed text) RETURNS void LANGUAGE sql AS $$
    WITH RECURSIVE readers (id) AS (
      SELECT view_id FROM ${CATALOG}.captures WHERE input = changed
      UNION SELECT view_id FROM ${CATALOG}.captures JOIN readers ON input = id)
    UPDATE ${CATALOG}.views SET state = 'waiting', retry_at = NULL WHERE id IN (TABLE readers) $$;

  -- Whether the view could take its logs in. One that could not is as it was, and a build will tell why.
  CREATE FUNCTION ${CATALOG}.step(stepping text) RETURNS boolean LANGUAGE plpgsql AS $$
    DECLARE taken text;
    BEGIN
      EXECUTE (SELECT format('SELECT %s.step()', schema) FROM ${CATALOG}.views WHERE id = stepping);
      FOR taken IN SELECT log FROM ${CATALOG}.captures WHERE view_id = stepping LOOP
        EXECUTE CASE WHEN pg_relation_size(taken) > ${MOST_DEAD_LOG_BYTES} THEN 'TRUNCATE ' ELSE 'DELETE FROM ' END || taken;
      END LOOP;
      RETURN true;
    EXCEPTION WHEN OTHERS THEN
      RAISE LOG 'view % will be built again: %', stepping, SQLERRM;
      RETURN false;
    END $$;

  CREATE FUNCTION ${CATALOG}.step_all(changed text[]) RETURNS void LANGUAGE plpgsql AS $$
    DECLARE stepping text;
    BEGIN
      FOR stepping IN SELECT id FROM ${CATALOG}.views WHERE state = 'live' ORDER BY turn LOOP
        CONTINUE WHEN NOT EXISTS (SELECT FROM ${CATALOG}.captures JOIN ${CATALOG}.views ON id = view_id
          WHERE id = stepping AND state = 'live' AND input = ANY (changed));
        IF ${CATALOG}.step(stepping) THEN
          changed := changed || stepping;
        ELSE
          UPDATE ${CATALOG}.views SET state = 'waiting' WHERE id = stepping;
          PERFORM ${CATALOG}.unsettle(stepping);
        END IF;
      END LOOP;
    END $$`;

export async function ensureCatalog(database: PostgresConnection): Promise<void> {
  const isThere = `EXISTS (SELECT FROM pg_namespace WHERE nspname = '${CATALOG}')`;
  const { major, installed } = await database.one<{ major: number; installed: boolean }>(
    `SELECT current_setting('server_version_num')::integer / 10000 AS major, ${isThere} AS installed`,
  );
  if (major < OLDEST_SERVER) {
    throw new RowtideError("VIEWS_DATABASE_TOO_OLD", `Views cannot be kept in PostgreSQL ${major}.`, {
      hint: `Set ROWTIDE_VIEWS_URL to a database of PostgreSQL ${OLDEST_SERVER} or later.`,
    });
  }
  if (!installed)
    await database.run(`${LOCK}; DO ${quoteText(`BEGIN IF NOT ${isThere} THEN ${INSTALL}; END IF; END`)}`);
  const { version } = await database.one<{ version: number }>(`TABLE ${CATALOG}.format`);
  if (version > FORMAT_VERSION) throw formatTooNew("the views database");
}

/** Runs in a transaction that holds up all feeds. So it gives up, to be tried again, if it has to wait for a reader. */
export async function underLock<Result>(database: PostgresConnection, work: () => Promise<Result>): Promise<Result> {
  return inTransaction(database, `BEGIN; ${LOCK}; SET LOCAL lock_timeout = '3s'`, work);
}

export async function inTransaction<Result>(
  database: PostgresConnection,
  begin: string,
  work: () => Promise<Result>,
): Promise<Result> {
  try {
    await database.run(begin);
    const result = await work();
    await database.run("COMMIT");
    return result;
  } catch (error) {
    // If the session is lost, the first error says why.
    await database.run("ROLLBACK").catch(() => {});
    throw error;
  }
}

export function readStatuses(database: PostgresConnection, id?: string): Promise<ViewStatus[]> {
  return database.query<ViewStatus>(
    `SELECT id, shape, fault, CASE WHEN state = 'live' THEN state WHEN fault IS NULL THEN 'waiting' ELSE 'paused' END AS state
     FROM ${CATALOG}.views LEFT JOIN ${CATALOG}.results USING (id) WHERE id = coalesce($1, id)`,
    [id ?? null],
  );
}

export type MirrorLayout = Omit<Input, "id" | "table">;

export interface Result {
  readonly name: string;
  readonly shape: ViewShape;
}

/** Undefined while it is not current: a table that awaits its copy, or a view that is not live. */
export async function findInput(database: PostgresConnection, input: ViewInput): Promise<Input | undefined> {
  if (input.isView) {
    const [result] = await database.query<Result>(
      `SELECT name, shape FROM ${CATALOG}.results JOIN ${CATALOG}.views USING (id) WHERE id = $1 AND state = 'live'`,
      [input.sourceId],
    );
    if (!result) return undefined;
    const columns = result.shape.columns.map((column) => ({ ...column, storedAs: column.name }));
    return { ...result.shape, id: input.sourceId, table: quoteTable(resultTable(result.name)), columns };
  }
  const table = quoteTable(mirrorOf(input));
  const [mirror] = await database.query<{ layout: MirrorLayout }>(
    `SELECT layout FROM ${CATALOG}.mirrors WHERE id = $1 AND NOT is_behind`,
    [table],
  );
  return mirror && { ...mirror.layout, id: table, table };
}

/** A statement that drops the join indexes that meet a condition on their row of `pg_index`, and of `pg_class`. */
export function dropJoinIndexes(condition: string): string {
  const unwanted = `SELECT indexrelid::regclass FROM pg_index JOIN pg_class c ON c.oid = indexrelid
    WHERE starts_with(relname, '${JOIN_INDEX}') AND pg_has_role(relowner, 'USAGE') AND ${condition}`;
  return `DO ${quoteText(`DECLARE name text; BEGIN FOR name IN ${unwanted} LOOP EXECUTE 'DROP INDEX ' || name; END LOOP; END`)}`;
}

/** All of a view's inputs, if all are current. */
export async function findInputs(database: PostgresConnection, view: ViewDefinition): Promise<Input[] | undefined> {
  const inputs: Input[] = [];
  for (const input of view.inputs) {
    const found = await findInput(database, input);
    if (!found) return undefined;
    inputs.push(found);
  }
  return inputs;
}
