import { INTERNAL_PREFIX, quoteName, quoteTable, quoteText, shortHash } from "@rowtide/core";
import { nameList } from "@rowtide/destinations/postgres";
import type { PostgresConnection } from "@rowtide/postgres";
import type { ViewDefinition, ViewShape } from "../definition.ts";
import { CATALOG, inputSchema, RESULTS, resultTable } from "../names.ts";
import type { Input } from "../plan/plan.ts";
import { compile } from "../upkeep/compile.ts";
import type { InputIndex, Program } from "../upkeep/program.ts";
import { analyse } from "./analysis.ts";
import { findInputs, inTransaction, JOIN_INDEX, type Result, underLock } from "./catalog.ts";
import { columnsOfQuery } from "./columns.ts";
import { createConfined, createRole } from "./confinement.ts";
import { shapeResult } from "./result-table.ts";

/** Each statement is planned for the number of changes that it has, and looks their rows up unless that is most of them. */
const STEP_SETTINGS = { plan_cache_mode: "force_custom_plan", random_page_cost: "0.5", enable_mergejoin: "off" };
const WORK = { work_mem: "64MB", jit: "off" };

/**
 * Builds a view, in three transactions so that feeds wait only for the short ones. The first starts logging its inputs'
 * changes, the second computes it from a snapshot, and the third takes in what came since. If an input is altered
 * meanwhile, the view is waiting again. `schema` is also the name of its role.
 */
export async function build(database: PostgresConnection, definition: ViewDefinition, schema: string): Promise<void> {
  const id = quoteText(definition.id);
  const isBuilding = async (): Promise<boolean> =>
    (await database.query(`SELECT FROM ${CATALOG}.views WHERE id = ${id} AND state = 'building'`)).length > 0;

  const installed = await underLock(database, async () => {
    const inputs = await findInputs(database, definition);
    return inputs && (await freeName(database, definition)) && install(database, definition, schema, inputs);
  });
  if (!installed) return;

  // Before the snapshot, which would find a table empty that was rewritten after it.
  const begin = `BEGIN ISOLATION LEVEL REPEATABLE READ; LOCK ${installed.tables.join(", ")} IN ACCESS SHARE MODE`;
  await inTransaction(database, begin, async () => {
    if (await isBuilding()) await compute(database, definition, schema, installed.shape);
  });

  await underLock(database, async () => {
    if (!(await isBuilding())) return;
    await database.run(`SELECT ${schema}.build() WHERE NOT ${CATALOG}.step(${id});
      UPDATE ${CATALOG}.views SET state = 'live', fault = NULL, retry_at = NULL,
        turn = (SELECT coalesce(max(turn), 0) + 1 FROM ${CATALOG}.views) WHERE id = ${id}`);
  });
}

/**
 * A view that was renamed keeps its result under the old name until it is built, which a paused one may never be. This
 * moves such a result out of the way. It gives false while that view's own build is about to.
 */
async function freeName(database: PostgresConnection, { id, name }: ViewDefinition): Promise<boolean> {
  const [holder] = await database.query<{ id: string; state: string }>(
    `SELECT id, state FROM ${CATALOG}.results JOIN ${CATALOG}.views USING (id) WHERE name = $1 AND id <> $2`,
    [name, id],
  );
  if (!holder) return true;
  if (holder.state === "building") return false;
  const [other, aside] = [quoteText(holder.id), `${INTERNAL_PREFIX}renamed_${shortHash(holder.id)}`];
  await database.run(`ALTER TABLE ${quoteTable(resultTable(name))} RENAME TO ${aside};
    UPDATE ${CATALOG}.results SET name = '${aside}' WHERE id = ${other};
    UPDATE ${CATALOG}.views SET state = 'waiting' WHERE id = ${other};
    SELECT ${CATALOG}.unsettle(${other})`);
  return true;
}

async function install(
  database: PostgresConnection,
  definition: ViewDefinition,
  schema: string,
  inputs: readonly Input[],
): Promise<{ readonly shape: ViewShape; readonly tables: readonly string[] }> {
  const id = quoteText(definition.id);
  const { plan, shape } = await analyse(database, definition, inputs);
  const result = quoteTable(resultTable(definition.name));
  const program = await compile(plan, shape, { schema, result }, (query) => columnsOfQuery(database, query));
  const read = [...new Map(program.captures.map(({ input }) => [input.id, input])).values()];
  const tables = read.map(({ table }) => table);
  const schemas = definition.inputs.flatMap(({ isView, sourceId }) => (isView ? [] : inputSchema(sourceId)));
  const { build, step } = program.functions;
  const statements = [
    createRole(schema),
    `DROP OWNED BY ${schema}`,
    `CREATE SCHEMA ${schema} AUTHORIZATION ${schema}`,
    `GRANT USAGE ON SCHEMA ${[CATALOG, RESULTS, ...new Set(schemas)].join(", ")} TO ${schema}`,
    `GRANT SELECT ON ${tables.join(", ")} TO ${schema}`,
    `SET LOCAL ROLE ${schema}`,
    ...program.definitions,
    createConfined(`${schema}.build() RETURNS void LANGUAGE plpgsql`, build, WORK),
    createConfined(`${schema}.step() RETURNS void LANGUAGE plpgsql`, step, { ...WORK, ...STEP_SETTINGS }),
    "RESET ROLE",
    ...read.flatMap(triggersOn),
    ...program.inputIndexes.map(
      (index) => `CREATE INDEX IF NOT EXISTS ${nameOf(index)} ON ${index.input.table} (${nameList(index.columns)})`,
    ),
    `DELETE FROM ${CATALOG}.captures WHERE view_id = ${id}`,
    recordCaptures(id, program),
    `UPDATE ${CATALOG}.views SET state = 'building' WHERE id = ${id}`,
    `SELECT ${CATALOG}.unsettle(${id})`,
  ];
  await database.run(statements.join(";\n"));
  return { shape, tables };
}

function triggersOn({ id, table }: Input): string[] {
  const [before, after] = ["OLD TABLE old_rows", "NEW TABLE new_rows"];
  return Object.entries({ insert: after, update: `${before} ${after}`, delete: before }).map(
    ([event, rows]) => `CREATE OR REPLACE TRIGGER capture_${event} AFTER ${event} ON ${table} REFERENCING ${rows}
      EXECUTE FUNCTION ${CATALOG}.capture(${quoteText(id)})`,
  );
}

function nameOf({ input, columns }: InputIndex): string {
  return JOIN_INDEX + shortHash(JSON.stringify([input.id, columns]));
}

function recordCaptures(id: string, { captures, inputIndexes }: Program): string {
  const rows = captures.map(({ input, log, columns }) => {
    const indexes = inputIndexes.filter((index) => index.input === input).map(nameOf);
    const values = [log, input.id, columns.map((name) => `, ${quoteName(name)}`).join(""), `{${indexes.join()}}`];
    return `(${id}, ${values.map(quoteText).join(", ")})`;
  });
  return `INSERT INTO ${CATALOG}.captures (view_id, log, input, columns, indexes) VALUES ${rows.join(", ")}`;
}

async function compute(
  database: PostgresConnection,
  { id, name }: ViewDefinition,
  schema: string,
  shape: ViewShape,
): Promise<void> {
  const [before] = await database.query<Result>(`SELECT name, shape FROM ${CATALOG}.results WHERE id = $1`, [id]);
  const result = quoteTable(resultTable(name));
  const statements = [
    ...shapeResult(id, before, { name, shape }),
    `GRANT SELECT, INSERT, UPDATE, DELETE ON ${result} TO ${schema}`,
    `SELECT ${schema}.build()`,
    `ANALYZE ${result}`,
    `INSERT INTO ${CATALOG}.results VALUES (${[id, name, JSON.stringify(shape)].map(quoteText).join(", ")})
     ON CONFLICT (id) DO UPDATE SET name = excluded.name, shape = excluded.shape`,
  ];
  await database.run(statements.join(";\n"));
}
