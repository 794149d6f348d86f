import { displayName, meantBy, quoteName, RowtideError } from "@rowtide/core";
import { nameList, postgresDialect } from "@rowtide/destinations/postgres";
import { MAX_NAME_BYTES, type PostgresConnection, SYSTEM_COLUMNS, sqlState } from "@rowtide/postgres";
import { loadModule } from "libpg-query";
import type { InputLayout, ViewDefinition, ViewInput, ViewShape } from "../definition.ts";
import { invalidSql, ViewSqlError } from "../errors.ts";
import { inferKey, mayBeNull } from "../plan/key.ts";
import { afresh, columnsOf, type Input, type Plan } from "../plan/plan.ts";
import { planQuery } from "../plan/planner.ts";
import { checkSql, refuseFrozenTimes, sqlNameOf } from "../sql/check.ts";
import { refuseLostComparisons } from "../sql/comparisons.ts";
import { indexOfCharacter } from "../sql/tree.ts";
import { columnsOfTable, DESCRIBED } from "./columns.ts";
import { requireComparable, requireHashable } from "./key-types.ts";

export interface Analysis {
  readonly plan: Plan;
  readonly shape: ViewShape;
}

/** The empty temporary table that stands for an input while PostgreSQL reads the SQL. */
export function standIn(input: ViewInput): string {
  return `pg_temp.${quoteName(sqlNameOf(input))}`;
}

export function standInFor(input: ViewInput, { columns, key, keyMayBeNull }: InputLayout): Input {
  return {
    id: standIn(input),
    table: standIn(input),
    columns: columns.map((column) => ({
      name: column.name,
      storedAs: column.name,
      type: postgresDialect.typeOf(column),
    })),
    key,
    keyMayBeNull: keyMayBeNull ?? false,
  };
}

/**
 * Checks and plans a view, without running any of it. PostgreSQL resolves its names and types. It must be called in a
 * transaction, to whose end the stand-ins last.
 */
export async function analyse(
  database: PostgresConnection,
  definition: ViewDefinition,
  inputs: readonly Input[],
): Promise<Analysis> {
  await loadModule();
  requireDistinctNames(definition.inputs);
  const sql = checkSql(definition.sql, definition.inputs);
  const named = new Map<string, Input>();
  for (const [place, input] of definition.inputs.entries()) {
    named.set(clipped(sqlNameOf(input)), await createStandIn(database, input, inputs[place]!));
  }
  const opening = `CREATE VIEW ${DESCRIBED} AS `;
  await database.run(opening + sql).catch((error: unknown) => {
    throw asSqlError(error, sql, opening.length);
  });
  const columns = await columnsOfTable(database, DESCRIBED);
  const { respelt } = await database.one<{ respelt: string }>(
    `SELECT pg_get_viewdef('${DESCRIBED}'::regclass) AS respelt`,
  );
  refuseFrozenTimes(sql, respelt);
  requireStorable(columns);
  const plan = planQuery(respelt, named);
  const key = keyOf(definition, plan, columns);
  await requireComparable(database, DESCRIBED, key);
  await database.run(`DROP VIEW ${DESCRIBED}`);
  const keyColumns = columnsOf(plan).filter((_, place) => key.includes(columns[place]!.name));
  return { plan, shape: { columns, key, keyMayBeNull: mayBeNull(plan, keyColumns) } };
}

/** The same for a view that is about to be saved, from the layouts at its sources. */
export async function describe(
  database: PostgresConnection,
  definition: ViewDefinition,
  layouts: readonly InputLayout[],
): Promise<Analysis> {
  const inputs = definition.inputs.map((input, place) => standInFor(input, layouts[place]!));
  const { plan, shape } = await analyse(database, definition, inputs);
  refuseLostComparisons(definition.sql, layouts);
  // An expression that cannot be printed is refused now, and not when the view is built.
  afresh(plan);
  await requireHashable(database, plan, shape).catch((error: unknown) => {
    throw asSqlError(error, "", 0);
  });
  return { plan, shape };
}

/** The name as PostgreSQL takes it. */
function clipped(name: string): string {
  return Buffer.from(name)
    .toString("utf8", 0, MAX_NAME_BYTES)
    .replace(/\uFFFD$/, "");
}

export function sqlColumnName(name: string): string {
  return SYSTEM_COLUMNS.includes(name) ? `${name}_` : clipped(name);
}

function requireDistinctNames(inputs: readonly ViewInput[]): void {
  const names = inputs.map((input) => clipped(sqlNameOf(input)));
  const twin = inputs.find((_, place) => names.indexOf(names[place]!) < place);
  if (!twin) return;
  const hint = `Give ${displayName(twin)} another name for the SQL, with "as".`;
  throw new ViewSqlError("VIEW_INPUT_AMBIGUOUS", `Two inputs are called ${sqlNameOf(twin)}.`, hint);
}

/** Gives the input with the names that the SQL has for its columns, and with types as PostgreSQL spells them. */
async function createStandIn(database: PostgresConnection, input: ViewInput, stored: Input): Promise<Input> {
  const key = stored.key.map(sqlColumnName);
  const definitions = stored.columns.map(({ name, type }) => `${quoteName(sqlColumnName(name))} ${type}`);
  if (key.length > 0 && !stored.keyMayBeNull) definitions.push(`PRIMARY KEY (${nameList(key)})`);
  await database.run(`CREATE TABLE ${standIn(input)} (${definitions.join(", ")}) ON COMMIT DROP`);
  const columns = (await columnsOfTable(database, standIn(input))).map((column, place) => ({
    ...column,
    storedAs: stored.table === standIn(input) ? column.name : stored.columns[place]!.storedAs,
  }));
  return { ...stored, columns, key };
}

/** `offset` is the length of what stood before the SQL. */
export function asSqlError(error: unknown, sql: string, offset: number): unknown {
  if (!(error instanceof RowtideError) || error.retryable || !sqlState(error)) return error;
  const { message, hint, position } = error.cause as { message: string; hint?: string; position?: string };
  const ownHint = sqlState(error) === "42701" ? "Give each column a name of its own, with AS." : undefined;
  return invalidSql(`${message}.`, indexOfCharacter(sql, Number(position ?? 0) - 1 - offset), hint ?? ownHint);
}

function requireStorable(columns: ViewShape["columns"]): void {
  if (columns.length === 0) throw invalidSql("The query has no columns.", 0, "Select at least one.");
  const taken = columns.find(({ name }) => SYSTEM_COLUMNS.includes(name));
  if (taken) throw invalidSql(`PostgreSQL keeps the name ${taken.name} for itself.`, 0, "Rename that column with AS.");
}

function keyOf({ primaryKey }: ViewDefinition, plan: Plan, columns: ViewShape["columns"]): string[] {
  const names = columns.map(({ name }) => name);
  if (!primaryKey?.length) return (inferKey(plan) ?? []).map((column) => names[columnsOf(plan).indexOf(column)]!);
  const key = primaryKey.map((typed) => {
    const name = meantBy(typed, names);
    if (name) return name;
    const hint = `Choose among its columns: ${names.join(", ")}.`;
    throw new ViewSqlError("VIEW_KEY_INVALID", `The key names ${typed}, which the query does not select.`, hint);
  });
  return [...new Set(key)];
}
