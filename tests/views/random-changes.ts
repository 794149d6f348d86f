import fc from "fast-check";

const oneOf = (values) => fc.constantFrom(...values);

/** `tables` gives each column's values in SQL. Rows are picked by the columns that `isPicker` takes. */
export function statementOn(tables, isPicker) {
  return oneOf(Object.entries(tables)).chain(([table, columns]) => {
    const entries = Object.entries(columns);
    const pair = (some) => oneOf(some).chain(([name, values]) => oneOf(values).map((value) => [name, value]));
    const where = pair(entries.filter(([name], place) => isPicker(name, place))).map(
      ([name, value]) => `WHERE ${name} IS NOT DISTINCT FROM ${value}`,
    );
    const insert = fc
      .tuple(...entries.map(([, values]) => oneOf(values)))
      .map((row) => `INSERT INTO ${table} (${Object.keys(columns)}) VALUES (${row})`);
    const update = fc
      .tuple(pair(entries), where)
      .map(([set, rows]) => `UPDATE ${table} SET ${set.join(" = ")} ${rows}`);
    return fc.oneof(
      { weight: 20, arbitrary: insert },
      { weight: 20, arbitrary: update },
      { weight: 7, arbitrary: where.map((rows) => `DELETE FROM ${table} ${rows}`) },
      { weight: 1, arbitrary: fc.constant(`TRUNCATE ${table}`) },
    );
  });
}

/** A statement that would repeat a key is left out of it. */
export function transactionOf(statements) {
  return statements.map((sql) => `DO $$ BEGIN ${sql}; EXCEPTION WHEN unique_violation THEN END $$`).join(";");
}
