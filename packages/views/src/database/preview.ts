import { randomUUID } from "node:crypto";
import { type Column, INTERNAL_PREFIX, quoteName, SHOWN_CHARACTERS, shortHash, shownValue } from "@rowtide/core";
import { encodeCopyText, enforceLimits, postgresDialect } from "@rowtide/destinations/postgres";
import { type PostgresConnection, sqlState } from "@rowtide/postgres";
import type { InputLayout, Preview, Sampler, ViewDefinition, ViewInput } from "../definition.ts";
import { ViewSqlError } from "../errors.ts";
import { afresh, columnsOf, type Input, select } from "../plan/plan.ts";
import { asSqlError, describe, sqlColumnName, standIn, standInFor } from "./analysis.ts";
import { findInput } from "./catalog.ts";
import { createConfined, createRole } from "./confinement.ts";

const SHOWN_ROWS = 100;
const SAMPLED_ROWS = 10_000;
const SAMPLED_BYTES = 32 * 2 ** 20;
const MOST_SECONDS = 10;
const QUERY_CANCELED = "57014";

/** Runs a query that is not saved. It must be called in a transaction that is then rolled back. */
export async function preview(
  database: PostgresConnection,
  definition: ViewDefinition,
  layouts: readonly InputLayout[],
  sampler: Sampler,
): Promise<Preview> {
  const { plan, shape } = await describe(database, definition, layouts);
  const role = `rowtide_preview_${shortHash(randomUUID())}`;
  const sampled: ViewInput[] = [];
  await database.run(createRole(role));
  for (const [place, input] of definition.inputs.entries()) {
    const mirror = await findInput(database, input);
    if (!mirror || !(await showMirror(database, standInFor(input, layouts[place]!), mirror))) {
      const isWhole = !input.isView && (await loadSample(database, input, layouts[place]!.columns, sampler));
      if (!isWhole) sampled.push(input);
    }
    await database.run(`GRANT SELECT ON ${standIn(input)} TO ${role}`);
  }
  const cells = columnsOf(plan).map((column) => `left(${column}::text, ${SHOWN_CHARACTERS + 1})`);
  const query = `${select([`ARRAY[${cells.join(", ")}]`], afresh(plan))} LIMIT ${SHOWN_ROWS}`;
  await database.run(`SET LOCAL statement_timeout = '${MOST_SECONDS}s'; SET LOCAL ROLE ${role};
    ${createConfined("pg_temp.preview() RETURNS SETOF text[] LANGUAGE sql", query)}`);
  try {
    const rows = await database.query<{ cells: (string | null)[] }>("SELECT pg_temp.preview() AS cells");
    return { shape, rows: rows.map(({ cells }) => cells.map(shownValue)), sampled };
  } catch (error) {
    if (sqlState(error) !== QUERY_CANCELED) throw asSqlError(error, "", 0);
    const hint = "The view can be saved all the same. Check that each join has a condition.";
    throw new ViewSqlError("VIEW_PREVIEW_TOO_SLOW", `The preview took more than ${MOST_SECONDS} s.`, hint);
  }
}

/** Puts the mirror in the stand-in's place, if it has all of its columns. */
async function showMirror(database: PostgresConnection, { table, columns }: Input, mirror: Input): Promise<boolean> {
  const stored = new Map(mirror.columns.map(({ name, storedAs }) => [name, storedAs]));
  if (!columns.every(({ name }) => stored.has(name))) return false;
  const items = columns.map(
    ({ name, type }) => `${quoteName(stored.get(name)!)}::${type} AS ${quoteName(sqlColumnName(name))}`,
  );
  await database.run(`DROP TABLE ${table}; CREATE VIEW ${table} AS SELECT ${items.join(", ")} FROM ${mirror.table}`);
  return true;
}

/** Whether it is sure to have read all rows. A source that has only a log gives none. */
async function loadSample(
  database: PostgresConnection,
  input: ViewInput,
  columns: readonly Column[],
  sampler: Sampler,
): Promise<boolean> {
  const table = standIn(input);
  // Each encoded row ends with its notes on replaced values.
  await database.run(`ALTER TABLE ${table} ADD COLUMN ${INTERNAL_PREFIX}notes text`);
  const target = { ...input, columns: columns.map((each) => ({ ...each, source: each.name })), kept: [], key: [] };
  let [rows, bytes] = [0, 0];
  const isFull = (): boolean => rows >= SAMPLED_ROWS || bytes >= SAMPLED_BYTES;
  for await (const batch of sampler(input, columns)) {
    enforceLimits(batch, target, postgresDialect.limitsOf);
    await database.copyIn(`COPY ${table} FROM STDIN`, [encodeCopyText(batch, columns.length, null).pieces()]);
    [rows, bytes] = [rows + batch.rowCount, bytes + batch.size];
    if (isFull()) break;
  }
  await database.run(`ANALYZE ${table}`);
  return rows > 0 && !isFull();
}
