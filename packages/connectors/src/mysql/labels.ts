import type { TableName } from "@rowtide/core";
import { type Connection, quoteName, quoteTable } from "./connection.ts";
import type { Definition } from "./layout.ts";

/**
 * The catalog prints `?` for a label's characters beyond U+FFFF, and garbles binary labels, which come back from
 * here in hex. A recursive query takes its column's type from its first rows, so the numbers that it stores in the
 * later ones read as the true labels. MySQL keeps an ENUM's type only in a union with NULL.
 */
export async function withExactLabels(
  connection: Connection,
  table: TableName,
  definition: Definition,
): Promise<Definition> {
  const { column, field } = definition;
  const binary = field.charset === "binary";
  if (!field.labels || !(binary || field.labels.some((label) => label.includes("?")))) return definition;
  const number = field.type === "set" ? "1 << place" : "place + 1";
  const rows = await connection.query(
    `WITH RECURSIVE numbered (place, number, label) AS (
       SELECT 0, ~0, NULL UNION ALL SELECT 0, ~0, t.${quoteName(column.name)} FROM ${quoteTable(table)} AS t WHERE FALSE
       UNION ALL SELECT place + 1, ${number}, ${number} FROM numbered WHERE place < ${field.labels.length})
     SELECT /*+ SET_VAR(cte_max_recursion_depth = 65536) */ ${binary ? "HEX(CONCAT(label))" : "label"} AS label,
       HEX(CONVERT(label USING utf8mb4)) = HEX(CONCAT(number)) AS bare
     FROM numbered WHERE place > 0 ORDER BY place`,
  );
  const lostType = rows.every((row) => row.bare === "1") && field.labels.some((label) => !/^\d+$/.test(label));
  const labels = rows.map((row) => row.label!);
  return { column, field: lostType ? { ...field, labelsUncertain: true } : { ...field, labels } };
}
