import { nameList } from "@rowtide/destinations/postgres";
import { type PostgresConnection, sqlState } from "@rowtide/postgres";
import type { ViewShape } from "../definition.ts";
import { unsupportedSql, ViewSqlError } from "../errors.ts";
import { afresh, groupsIn, type Plan, select } from "../plan/plan.ts";
import { hashOf } from "../upkeep/rows.ts";
import { columnsOfQuery } from "./columns.ts";

/** What PostgreSQL answers for a type that lacks an operator or a hash. */
const UNDEFINED_FUNCTION = "42883";
const CAST_IT = "Cast it: money to numeric, any other type to text.";

export async function requireComparable(
  database: PostgresConnection,
  view: string,
  key: readonly string[],
): Promise<void> {
  if (key.length === 0 || (await typesAllow(database, `SELECT FROM ${view} WHERE false GROUP BY ${nameList(key)}`)))
    return;
  const hint = "Choose other columns, or cast this one to text or jsonb.";
  throw new ViewSqlError("VIEW_KEY_INVALID", `The key (${key.join(", ")}) has values that cannot be compared.`, hint);
}

/** Groups, and rows whose key may be null, are found by a hash. A few types have none, such as money and bit. */
export async function requireHashable(database: PostgresConnection, plan: Plan, shape: ViewShape): Promise<void> {
  const isHashable = (type: string): Promise<boolean> => typesAllow(database, `SELECT ${hashOf([`NULL::${type}`])}`);
  for (const { keys, from } of groupsIn(plan)) {
    for (const { type } of await columnsOfQuery(database, select(keys, afresh(from)))) {
      if (await isHashable(type)) continue;
      throw unsupportedSql(`A view cannot use a value of type ${type} in GROUP BY, DISTINCT or UNION.`, CAST_IT);
    }
  }
  for (const { name, type } of shape.keyMayBeNull ? shape.columns : []) {
    if (!shape.key.includes(name) || (await isHashable(type))) continue;
    throw new ViewSqlError("VIEW_KEY_INVALID", `A key that may be null cannot have ${name}, of type ${type}.`, CAST_IT);
  }
}

/** After false, the transaction has failed. */
async function typesAllow(database: PostgresConnection, query: string): Promise<boolean> {
  try {
    await database.run(query);
    return true;
  } catch (error) {
    if (sqlState(error) === UNDEFINED_FUNCTION) return false;
    throw error;
  }
}
