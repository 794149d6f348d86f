import { blame, INTERNAL_PREFIX, type Table, type TableName } from "@rowtide/core";
import { Errno, errnoOf, isDenial, quoteName, quoteTable, type Row } from "@rowtide/mysql";
import { findCascadeSources } from "./cascades/sources.ts";
import { charsetNamed, expressionText } from "./ddl/column-spec.ts";
import { parseCreateTable, type TableDeclaration } from "./ddl/create-table.ts";
import { tokenize } from "./ddl/sql-tokens.ts";
import { withExactLabels } from "./labels.ts";
import type { Definition, Fingerprint } from "./layout.ts";
import { findObstacle } from "./obstacles.ts";
import type { Server } from "./server.ts";
import { defineColumn } from "./types.ts";

const UNDECLARED: TableDeclaration = { columns: [], key: [], foreignKeys: [], jsonColumns: [], versioned: false };

export function useDatabase(server: Server): Promise<unknown> {
  return server.control.query(`USE ${quoteName(server.settings.database)}`);
}

/** A database that Rowtide writes to has tables of its own. */
function isUsers({ name }: TableName): boolean {
  return !name.startsWith(INTERNAL_PREFIX);
}

/** Every table and view of the source's database that the user can see. */
export async function discoverTables(server: Server): Promise<Table[]> {
  return (await new CatalogReading(server).tables(server.settings.database, null)).filter(isUsers);
}

export async function listTables(server: Server): Promise<TableName[]> {
  const rows = await server.control.query(
    `SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES
     WHERE TABLE_SCHEMA = ? AND TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED') ORDER BY TABLE_NAME`,
    [server.settings.database],
  );
  return rows
    .map(nameOf)
    .filter(isUsers)
    .filter(({ namespace }) => server.fold(namespace) === server.fold(server.settings.database));
}

function nameOf(row: Row): TableName {
  return { namespace: row.TABLE_SCHEMA!, name: row.TABLE_NAME! };
}

/** The present layouts, under the names as they were asked for. */
export async function describeTables(server: Server, names: readonly TableName[]): Promise<Table[]> {
  const reading = new CatalogReading(server);
  const found = new Map<string, Table>();
  for (const database of new Set(names.map((name) => name.namespace))) {
    const wanted = names.filter((name) => name.namespace === database).map(({ name }) => name);
    for (const table of await reading.tables(database, wanted)) found.set(server.keyOf(table), table);
  }
  const tables: Table[] = [];
  for (const { namespace, name } of names) {
    const table = found.get(server.keyOf({ namespace, name }));
    if (table) tables.push({ ...table, namespace, name });
    // The catalog also hides a table that the user may no longer read, which must not pass for a dropped one.
    else {
      await server.control
        .query(`SELECT 1 FROM ${quoteTable({ namespace, name })} LIMIT 0`)
        .catch(unlessMissing)
        .catch((error: unknown) =>
          Promise.reject(isDenial(error) ? blame(error, "source", [{ namespace, name }]) : error),
        );
    }
  }
  return tables;
}

function unlessMissing(error: unknown): null {
  if (errnoOf(error) === Errno.NoSuchTable || errnoOf(error) === Errno.UnknownDatabase) return null;
  throw error;
}

/** One look at the catalog, in which no table's declaration is fetched twice. */
class CatalogReading {
  private readonly server: Server;
  private readonly declarations = new Map<string, TableDeclaration | "denied" | null>();

  constructor(server: Server) {
    this.server = server;
  }

  async tables(database: string, names: readonly string[] | null): Promise<Table[]> {
    const { server } = this;
    const select = (list: string, view: string, order: string): Promise<Row[]> =>
      server.control.query(
        `SELECT TABLE_SCHEMA, TABLE_NAME, ${list} FROM information_schema.${view}
         WHERE TABLE_SCHEMA = ? ${names ? "AND TABLE_NAME IN (?)" : ""} ORDER BY ${order}`,
        names ? [database, [...names]] : [database],
      );
    const columns = new Map<string, Row[]>();
    const columnList = `COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, CHARACTER_SET_NAME, NUMERIC_PRECISION, NUMERIC_SCALE,
      IS_NULLABLE, EXTRA, GENERATION_EXPRESSION`;
    for (const row of await select(columnList, "COLUMNS", "ORDINAL_POSITION")) {
      const key = server.keyOf(nameOf(row));
      if (!columns.get(key)?.push(row)) columns.set(key, [row]);
    }
    const tables: Table[] = [];
    for (const row of await select(
      "TABLE_TYPE, ENGINE, TABLE_ROWS, TABLE_COLLATION, CREATE_TIME",
      "TABLES",
      "TABLE_NAME",
    )) {
      const name = nameOf(row);
      // A view whose tables are gone has no columns.
      const own = columns.get(server.keyOf(name));
      if (!own || row.TABLE_TYPE === "SEQUENCE" || server.fold(name.namespace) !== server.fold(database)) continue;
      const table = await this.table(name, row, own);
      if (table) tables.push(table);
    }
    return tables;
  }

  private async table(name: TableName, row: Row, columnRows: readonly Row[]): Promise<Table | null> {
    const isView = row.TABLE_TYPE!.endsWith("VIEW");
    const found = isView ? UNDECLARED : await this.declaration(name);
    if (!found) return null;
    let unreadable = found === "denied" ? name : null;
    const declaration = found === "denied" ? UNDECLARED : found;
    const cascades = await findCascadeSources(this.server, name, declaration, async (parent) => {
      const parentDeclaration = await this.declaration(parent);
      if (parentDeclaration !== "denied") return parentDeclaration;
      unreadable = parent;
      return null;
    });

    const definitions: Definition[] = [];
    for (const column of columnRows) {
      const checkedAsJson = this.server.isMariadb && declaration.jsonColumns.includes(column.COLUMN_NAME!);
      const definition = withTraits(defineColumn(column, checkedAsJson), column);
      definitions.push(
        isView || unreadable ? definition : await withExactLabels(this.server.control, name, definition),
      );
    }
    const charset = (row.TABLE_COLLATION && charsetNamed(row.TABLE_COLLATION)) || null;
    const created = this.server.settings.replication_method.method === "STANDARD" && !isView && row.CREATE_TIME;
    const fields = definitions.map(({ field }) => field);
    const fingerprint: Fingerprint = { version: 1, fields, cascades, charset, ...(created && { created }) };
    const captureObstacle = await findObstacle(this.server, name, row, definitions, unreadable);
    return {
      ...name,
      kind: isView ? "view" : "table",
      columns: definitions.map(({ column }) => column),
      key: declaration.versioned ? [] : declaration.key,
      ...(captureObstacle && { captureObstacle }),
      ...(row.TABLE_ROWS !== null && !isView && { estimatedRows: Number(row.TABLE_ROWS) }),
      fingerprint,
    };
  }

  private async declaration(table: TableName): Promise<TableDeclaration | "denied" | null> {
    const key = this.server.keyOf(table);
    if (!this.declarations.has(key)) {
      const declaration = await this.server.control.query(`SHOW CREATE TABLE ${quoteTable(table)}`).then(
        ([row]) => parseCreateTable(row?.["Create Table"] ?? "", table.namespace),
        (error: unknown) => (isDenial(error) ? ("denied" as const) : unlessMissing(error)),
      );
      this.declarations.set(key, declaration);
    }
    return this.declarations.get(key)!;
  }
}

function withTraits({ column, field }: Definition, row: Row): Definition {
  return {
    column,
    field: {
      ...field,
      ...(row.IS_NULLABLE === "NO" && { notNull: true }),
      ...(row.EXTRA?.includes("auto_increment") && { autoIncrement: true }),
      ...(row.GENERATION_EXPRESSION && { generated: expressionText(tokenize(row.GENERATION_EXPRESSION)) }),
    },
  };
}
