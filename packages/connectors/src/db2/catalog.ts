import { errorCode, quoteText, type Table, type TableName, tableId } from "@rowtide/core";
import type { Connection } from "./connection.ts";
import { TABLE_CHANGED } from "./errors.ts";
import type { Capture, Fingerprint } from "./layout.ts";
import { findObstacle } from "./obstacles.ts";
import { type Registration, readRegister } from "./register.ts";
import { columnOf, type Field, holds, isLarge } from "./types.ts";

type Texts = (string | null)[];

const listOf = (texts: readonly string[]): string => [...new Set(texts)].map(quoteText).join(", ");

/** A condition on `t` that these tables meet, and perhaps a few others. */
function among(names: readonly TableName[]): string {
  if (names.length === 0) return "1 = 0";
  return `t.TABSCHEMA IN (${listOf(names.map(({ namespace }) => namespace))}) AND t.TABNAME IN (${listOf(names.map(({ name }) => name))})`;
}

function inScope({ settings: { schemas, replication_method } }: Connection): string {
  if (schemas.length > 0) return `UPPER(t.TABSCHEMA) IN (${listOf(schemas.map((schema) => schema.toUpperCase()))})`;
  return `t.TABSCHEMA NOT LIKE 'SYS%' AND t.TABSCHEMA NOT IN (${listOf(["NULLID", "SQLJ", replication_method.capture_schema])})`;
}

/** Groups the rows by the table `t`. The catalog pads a short schema's name with blanks. */
async function byTable(connection: Connection, select: string): Promise<Map<string, Texts[]>> {
  const groups = new Map<string, Texts[]>();
  for (const [namespace, name, ...rest] of await connection.texts(`SELECT RTRIM(t.TABSCHEMA), t.TABNAME, ${select}`)) {
    const id = tableId({ namespace: namespace!, name: name! });
    if (!groups.get(id)?.push(rest)) groups.set(id, [rest]);
  }
  return groups;
}

function readColumns(connection: Connection, where: string): Promise<Map<string, Texts[]>> {
  return byTable(
    connection,
    `t.COLNAME, RTRIM(t.TYPENAME), RTRIM(d.SOURCENAME), VARCHAR(t.LENGTH), VARCHAR(t.SCALE), VARCHAR(t.CODEPAGE), t.NULLS, t.HIDDEN
    FROM SYSCAT.COLUMNS t LEFT JOIN SYSCAT.DATATYPES d ON d.TYPESCHEMA = t.TYPESCHEMA AND d.TYPENAME = t.TYPENAME
    AND d.METATYPE = 'T' AND d.TYPEMODULENAME IS NULL WHERE ${where} ORDER BY t.COLNO`,
  );
}

function fieldOf([name, type, base, length, scale, codePage]: Texts): Field {
  return {
    name: name!,
    type: base ?? type!,
    isDistinct: base !== null,
    length: Number(length),
    scale: Number(scale),
    codePage: Number(codePage),
  };
}

/** The primary key, or else the first unique index whose columns cannot be null. */
function keyOf(indexed: readonly Texts[], columns: readonly Texts[]): string[] {
  const required = new Set(columns.flatMap(([name, , , , , , nulls]) => (nulls === "N" ? name : [])));
  for (const index of new Set(indexed.map(([id]) => id))) {
    const names = indexed.flatMap(([id, name]) => (id === index ? name! : []));
    if (names.every((name) => required.has(name))) return names;
  }
  return [];
}

function captureOf(
  { changeTable, created, beforePrefix }: Registration,
  fields: readonly Field[],
  copies: readonly Field[],
): Capture {
  const byName = new Map(copies.map((copy) => [copy.name, copy]));
  const captured = fields.filter((field) => !isLarge(field) && holds(byName.get(field.name), field));
  const hasBefore = beforePrefix && captured.every((field) => holds(byName.get(beforePrefix + field.name), field));
  return {
    changeTable,
    created,
    columns: captured.map(({ name }) => name),
    beforePrefix: hasBefore ? beforePrefix : null,
  };
}

/** Without SQL replication, tables can still be refreshed in full. */
function registerIfAny(connection: Connection): Promise<Map<string, Registration>> {
  return readRegister(connection).catch((error: unknown) => {
    if (errorCode(error) !== TABLE_CHANGED) throw error;
    return new Map();
  });
}

/** Tables, materialized query tables and views, but no change tables. */
async function readRelations(
  connection: Connection,
  where: string,
  register: Map<string, Registration>,
): Promise<{ name: TableName; facts: Texts }[]> {
  const changeTables = new Set([...register.values()].map(({ changeTable }) => tableId(changeTable)));
  const rows =
    await connection.texts(`SELECT RTRIM(t.TABSCHEMA), t.TABNAME, t.TYPE, VARCHAR(t.CREATE_TIME), VARCHAR(t.CARD),
    t.DATACAPTURE, t.CONTROL FROM SYSCAT.TABLES t WHERE t.TYPE IN ('T', 'S', 'V') AND ${where} ORDER BY 1, 2`);
  return rows
    .map(([namespace, name, ...facts]) => ({ name: { namespace: namespace!, name: name! }, facts }))
    .filter(({ name }) => !changeTables.has(tableId(name)));
}

async function readTables(connection: Connection, where: string): Promise<Table[]> {
  const register = await registerIfAny(connection);
  const relations = await readRelations(connection, where, register);
  const columns = await readColumns(connection, where);
  const copies = await readColumns(
    connection,
    among(relations.flatMap(({ name }) => register.get(tableId(name))?.changeTable ?? [])),
  );
  const indexes = await byTable(
    connection,
    `VARCHAR(t.IID), c.COLNAME FROM SYSCAT.INDEXES t JOIN SYSCAT.INDEXCOLUSE c ON c.INDSCHEMA = t.INDSCHEMA AND c.INDNAME = t.INDNAME
    WHERE t.UNIQUERULE IN ('P', 'U') AND c.COLORDER <> 'I' AND ${where} ORDER BY t.UNIQUERULE, t.IID, c.COLSEQ`,
  );
  return relations.map(({ name, facts: [type, created, rows, dataCapture, control] }) => {
    const id = tableId(name);
    const key = keyOf(indexes.get(id) ?? [], columns.get(id) ?? []);
    const fields = (columns.get(id) ?? [])
      .filter(([name, , , , , , , hidden]) => !hidden?.trim() || key.includes(name!))
      .map(fieldOf);
    const registration = register.get(id);
    const capture = registration
      ? captureOf(registration, fields, (copies.get(tableId(registration.changeTable)) ?? []).map(fieldOf))
      : null;
    const table: Table = {
      ...name,
      kind: type === "V" ? "view" : "table",
      columns: fields.map(columnOf),
      key,
      ...(Number(rows) >= 0 && { estimatedRows: Number(rows) }),
      fingerprint: { created: created!, fields, capture } satisfies Fingerprint,
    };
    const flags = { isLogged: dataCapture !== "N", hasAccessControl: Boolean(control?.trim()) };
    return { ...table, captureObstacle: findObstacle(connection.settings, table, flags, registration) };
  });
}

export function discoverTables(connection: Connection): Promise<Table[]> {
  return readTables(connection, inScope(connection));
}

export async function describeTables(connection: Connection, names: readonly TableName[]): Promise<Table[]> {
  const wanted = new Set(names.map(tableId));
  return (await readTables(connection, among(names))).filter((table) => wanted.has(tableId(table)));
}

export async function listTables(connection: Connection): Promise<TableName[]> {
  const where = `t.TYPE <> 'V' AND ${inScope(connection)}`;
  return (await readRelations(connection, where, await registerIfAny(connection))).map(({ name }) => name);
}
