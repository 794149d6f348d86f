import { quoteTable, quoteText, RowtideError, shortHash, type TableName, toRowtideError } from "@rowtide/core";
import { type PostgresConnection, sqlState } from "@rowtide/postgres";
import type { ViewDefinition, ViewFault } from "../definition.ts";
import { ViewSqlError } from "../errors.ts";
import { CATALOG, inputSchema, inputTableName, resultTable } from "../names.ts";
import { DUPLICATE_KEY, dropJoinIndexes, findInputs, type Result, underLock } from "./catalog.ts";

/** A paused view is tried again after this long, or after this many times the length of its last try. */
const RETRY_SECONDS = 5;
const RETRY_FACTOR = 20;

/** Who holds this lock for the session builds or drops the view. */
const builderLock = (id: string): string =>
  `hashtext('rowtide: builder') & 2147483647, hashtext(${quoteText(id)}) & 2147483647`;

/** Ends any build that is under way, which may never end by itself. */
async function displaceBuilder(database: PostgresConnection, id: string): Promise<void> {
  await database.run(`SELECT pg_terminate_backend(pid) FROM pg_locks
    WHERE locktype = 'advisory' AND (classid::bigint, objid::bigint) = (${builderLock(id)}) AND objsubid = 2
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database());
    SELECT pg_advisory_lock(${builderLock(id)})`);
}

/** Builds the view if it is new, edited, waiting, or paused and due, unless another session is at it. */
export async function keep(database: PostgresConnection, definition: ViewDefinition, now: boolean): Promise<void> {
  const { id, name, sql, primaryKey, inputs } = definition;
  const named = inputs.map((input) => [input.sourceId, input.namespace, input.name, input.as ?? null]);
  const digest = shortHash(JSON.stringify([name, sql, primaryKey ?? [], named]));
  const read = async (): Promise<{ digest: string; isDue: boolean } | undefined> => {
    const [row] = await database.query<{ digest: string; isDue: boolean }>(
      `SELECT digest, state <> 'live' AND ($2 OR retry_at > now() IS NOT TRUE) AS "isDue" FROM ${CATALOG}.views WHERE id = $1`,
      [id, now],
    );
    return row;
  };
  const known = await read();
  if (known && known.digest !== digest) await displaceBuilder(database, id);
  else if (known && !known.isDue) return;
  else {
    const { got } = await database.one<{ got: boolean }>(`SELECT pg_try_advisory_lock(${builderLock(id)}) AS got`);
    if (!got) return;
  }
  if (known?.digest !== digest) {
    // Roles belong to the whole server, where a restored copy of this database may stand beside it.
    const here = await database.one<{ name: string }>("SELECT current_database() AS name");
    const schema = `rowtide_view_${shortHash(id + here.name)}`;
    await underLock(database, () =>
      database.run(`INSERT INTO ${CATALOG}.views VALUES (${[id, digest, schema].map(quoteText).join(", ")}, 'waiting')
        ON CONFLICT (id) DO UPDATE SET digest = excluded.digest, state = 'waiting', fault = NULL, retry_at = NULL;
        SELECT ${CATALOG}.unsettle(${quoteText(id)})`),
    );
  }
  if (!(await read())?.isDue || !(await findInputs(database, definition))) return;
  await buildOrPause(database, definition);
  await dropUnusedIndexes(database);
}

async function buildOrPause(database: PostgresConnection, definition: ViewDefinition): Promise<void> {
  const { build } = await import("./build.ts");
  const { schema } = await database.one<{ schema: string }>(`SELECT schema FROM ${CATALOG}.views WHERE id = $1`, [
    definition.id,
  ]);
  const start = performance.now();
  try {
    await build(database, definition, schema);
  } catch (error) {
    if (toRowtideError(error).retryable) throw error;
    const seconds = Math.max(RETRY_SECONDS, (RETRY_FACTOR * (performance.now() - start)) / 1000);
    await underLock(database, () =>
      database.query(
        `UPDATE ${CATALOG}.views SET state = 'waiting', fault = $2, retry_at = now() + make_interval(secs => $3) WHERE id = $1`,
        [definition.id, JSON.stringify(faultOf(error)), seconds],
      ),
    );
  }
}

function faultOf(thrown: unknown): ViewFault {
  const error = toRowtideError(thrown);
  const resumes = "The view then goes on by itself.";
  if (error instanceof ViewSqlError) {
    const message = `The SQL no longer fits its inputs: ${error.message}`;
    return { code: "VIEW_INPUT_CHANGED", message, hint: `Edit the view, or undo the change at the source. ${resumes}` };
  }
  const state = sqlState(error);
  if (!state || state === "42501")
    return { code: error.code, message: error.message, hint: state ? RIGHTS : error.hint };
  const { message } = error.cause as Error;
  if (state === DUPLICATE_KEY) {
    const hint = `Mend the rows at the source, or give the view another key. ${resumes}`;
    return { code: "VIEW_KEY_NOT_UNIQUE", message: `More than one row has the key ${message}.`, hint };
  }
  const hint = `Mend the value at the source, or have the SQL allow for it, as with NULLIF or CASE. ${resumes}`;
  return { code: "VIEW_QUERY_FAILED", message: `The query fails on the present rows: ${message}.`, hint };
}

const RIGHTS = "The views database's user needs CREATEROLE, and CREATE and TEMPORARY on that database.";

/** An index that a reader keeps from being dropped is left for the next time. */
async function dropUnusedIndexes(database: PostgresConnection): Promise<void> {
  const unused = dropJoinIndexes(`NOT EXISTS (SELECT FROM ${CATALOG}.captures WHERE relname = ANY (indexes))`);
  await underLock(database, () => database.run(`SET LOCAL lock_timeout = '50ms'; ${unused}`)).catch(
    (error: unknown) => {
      if (!(error instanceof RowtideError && error.retryable)) throw error;
    },
  );
}

export async function dropView(database: PostgresConnection, id: string): Promise<void> {
  await displaceBuilder(database, id);
  await underLock(database, async () => {
    const [result] = await database.query<Result>(`DELETE FROM ${CATALOG}.results WHERE id = $1 RETURNING name`, [id]);
    const [view] = await database.query<{ schema: string }>(
      `DELETE FROM ${CATALOG}.views WHERE id = $1 RETURNING schema`,
      [id],
    );
    await database.query(`SELECT ${CATALOG}.unsettle($1)`, [id]);
    if (result) await database.run(`DROP TABLE IF EXISTS ${quoteTable(resultTable(result.name))}`);
    const roles = await database.query("SELECT FROM pg_roles WHERE rolname = $1", [view?.schema ?? null]);
    if (roles.length > 0) await database.run(`DROP OWNED BY ${view!.schema}; DROP ROLE ${view!.schema}`);
  });
  await dropUnusedIndexes(database);
}

export function dropInputs(database: PostgresConnection, sourceId: string, kept: readonly TableName[]): Promise<void> {
  const namespace = inputSchema(sourceId);
  const keptIds = kept.map((table) => quoteTable({ namespace, name: inputTableName(table) }));
  return underLock(database, async () => {
    const dropped = await database.query<{ id: string }>(
      `DELETE FROM ${CATALOG}.mirrors WHERE starts_with(id, $1) AND id <> ALL ($2) RETURNING id, ${CATALOG}.unsettle(id)`,
      [`"${namespace}".`, keptIds],
    );
    if (kept.length === 0) await database.run(`DROP SCHEMA IF EXISTS ${namespace} CASCADE`);
    else if (dropped.length > 0) await database.run(`DROP TABLE IF EXISTS ${dropped.map(({ id }) => id).join(", ")}`);
  });
}
