import type { TableName } from "@rowtide/core";
import { type Connection, quoteName, quoteTable } from "@rowtide/mysql";
import type { Definition } from "./layout.ts";

/** The catalog prints `?` for a label's characters beyond U+FFFF, and garbles binary labels, which are kept in hex. */
export async function withExactLabels(
  connection: Connection,
  table: TableName,
  definition: Definition,
): Promise<Definition> {
  const { column, field } = definition;
  const { labels: printed } = field;
  const binary = field.charset === "binary";
  if (!printed || !(binary || printed.some((label) => label.includes("?")))) return definition;
  const probe: Probe = {
    table: quoteTable(table),
    column: quoteName(column.name),
    count: printed.length,
    number: field.type === "set" ? "1 << place" : "place + 1",
    hex: binary ? "HEX(CONCAT(label))" : "HEX(CONVERT(label USING utf8mb4))",
  };
  let found = await storeInQuery(connection, probe);
  if (found.some((hex, place) => hex === "" && printed[place] !== "")) found = await storeInVariable(connection, probe);
  // A server that loses the column's type gives the numbers back, in the hex of their digits.
  const bare = found.every((hex) => /^(3\d)+$/.test(hex)) && printed.some((label) => !/^\d+$/.test(label));
  if (bare) return { column, field: { ...field, labelsUncertain: true } };
  return {
    column,
    field: { ...field, labels: binary ? found : found.map((hex) => Buffer.from(hex, "hex").toString()) },
  };
}

/** The SQL for having the server turn each label's `number`, given its `place` from zero, into the `label`. */
interface Probe {
  readonly table: string;
  readonly column: string;
  readonly count: number;
  readonly number: string;
  readonly hex: string;
}

/**
 * A recursive query takes its column's type from its first rows, so the numbers that it stores in the later ones read
 * as labels. MySQL keeps the type only in a union with NULL.
 */
async function storeInQuery(connection: Connection, probe: Probe): Promise<string[]> {
  const { table, column, count, number, hex } = probe;
  const rows = await connection.query(
    `WITH RECURSIVE labels (place, label) AS (
       SELECT 0, NULL UNION ALL SELECT 0, t.${column} FROM ${table} AS t WHERE FALSE
       UNION ALL SELECT place + 1, ${number} FROM labels WHERE place < ${count})
     SELECT /*+ SET_VAR(cte_max_recursion_depth = 65536) */ ${hex} AS hex
     FROM labels WHERE place > 0 ORDER BY place`,
  );
  return rows.map((row) => row.hex!);
}

/** MariaDB gives a query's SET one byte, and so eight labels. A variable can have the column's very type. */
async function storeInVariable(connection: Connection, probe: Probe): Promise<string[]> {
  const { table, column, count, number, hex } = probe;
  await connection.query(
    `BEGIN NOT ATOMIC
       DECLARE label TYPE OF ${table}.${column};
       SET @labels = NULL;
       FOR place IN 0..${count - 1} DO SET label = ${number}; SET @labels = CONCAT_WS(',', @labels, ${hex}); END FOR;
     END`,
  );
  return (await connection.query("SELECT @labels AS labels"))[0]!.labels!.split(",");
}
