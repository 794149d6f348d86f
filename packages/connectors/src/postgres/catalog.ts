import { INTERNAL_PREFIX, type Table, type TableName } from "@rowtide/core";
import type { PostgresConnection } from "@rowtide/postgres";
import { type Fingerprint, fingerprintOf } from "./layout.ts";
import { findObstacle } from "./obstacles.ts";
import { resolveTypes, type TypeCatalog, toColumn } from "./types.ts";

/** How a session finds its tables. */
export interface TableFinder {
  describe(server: PostgresConnection, names: readonly TableName[], publication: string): Promise<Table[]>;
  findRenamed(server: PostgresConnection, stored: Table): Promise<Table | null>;
}

export const BY_NAME: TableFinder = { describe: describeTables, findRenamed };

export interface ColumnRow {
  readonly name: string;
  readonly number: number;
  readonly type: [number, number];
  readonly dimensions: number;
  readonly changedBy: string;
  /** `s` for stored, `v` for virtual, or empty. */
  readonly generated: string;
}

/** The table itself, or a partition. */
export interface PartRow extends TableName {
  readonly oid: number;
  readonly file: number;
  readonly kind: string;
  readonly logged: boolean;
  readonly identity: "d" | "n" | "f" | "i";
  /** The columns of its identity index, or else of its primary key. */
  readonly key: string[] | null;
  readonly keyIndex: number | null;
  readonly rows: number;
  /** The columns that were added with a default which its older rows do not store. */
  readonly defaulted: string[] | null;
}

export interface TableRow extends TableName {
  readonly oid: number;
  readonly columns: ColumnRow[] | null;
  readonly parts: PartRow[];
  readonly membership: string;
  readonly listed: boolean;
  readonly isPartition: boolean;
  readonly database: string;
  readonly lastNumber: number;
}

/** A query for what an oid is unique within. */
const DATABASE = "SELECT system_identifier || ' ' || current_database() FROM pg_control_system()";

const TABLES = `
  SELECT c.oid, n.nspname AS namespace, c.relname AS name, c.relispartition AS "isPartition",
    c.relnatts AS "lastNumber", (${DATABASE}) AS database,
    (SELECT json_agg(json_build_object('name', attname, 'number', attnum, 'type', ARRAY[atttypid::int8, atttypmod],
       'dimensions', attndims, 'changedBy', a.xmin, 'generated', attgenerated) ORDER BY attnum)
     FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS columns,
    (WITH RECURSIVE tree (oid) AS (
       SELECT c.oid UNION ALL
       SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = tree.oid WHERE c.relkind = 'p')
     SELECT json_agg(json_build_object('oid', p.oid::int8, 'file', p.relfilenode::int8, 'kind', p.relkind,
       'namespace', (SELECT nspname FROM pg_namespace WHERE oid = p.relnamespace), 'name', p.relname,
       'logged', p.relpersistence = 'p', 'identity', p.relreplident, 'rows', p.reltuples,
       'keyIndex', (SELECT indexrelid::int8 FROM pg_index WHERE indrelid = p.oid AND indisprimary),
       'defaulted', (SELECT array_agg(attname) FROM pg_attribute WHERE attrelid = p.oid AND atthasmissing),
       'key', (SELECT array_agg(attname ORDER BY place)
               FROM pg_index, unnest(indkey::int2[]) WITH ORDINALITY AS k (number, place), pg_attribute
               WHERE indrelid = p.oid AND attrelid = p.oid AND attnum = number AND place <= indnkeyatts
                 AND indisvalid AND indimmediate
                 AND CASE p.relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END)) ORDER BY p.oid)
     FROM tree JOIN pg_class p USING (oid)) AS parts,
    coalesce((SELECT concat_ws(' ', pub.oid, pub.xmin,
                (SELECT r.oid FROM pg_publication_rel r WHERE prpubid = pub.oid AND prrelid = c.oid))
              FROM pg_publication pub WHERE pubname = $1), '') AS membership,
    EXISTS (SELECT FROM pg_publication_rel JOIN pg_publication pub ON pub.oid = prpubid
            WHERE pubname = $1 AND prrelid = c.oid) AS listed
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')`;

/** An SQL condition for the schemas `n` that hold users' tables. */
const USER_SCHEMA = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'";

const DISCOVERABLE = `NOT c.relispartition AND c.relispopulated AND NOT starts_with(c.relname, '${INTERNAL_PREFIX}')
  AND (n.nspname = ANY ($2) OR cardinality($2) = 0 AND ${USER_SCHEMA} AND has_schema_privilege(n.oid, 'USAGE'))
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
  ORDER BY n.nspname, c.relname`;
const NAMES =
  "SELECT n.nspname AS namespace, c.relname AS name FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace";

/** The tables and views of these schemas; with none, of every schema that the user may use. */
export async function discoverTables(server: PostgresConnection, schemas: readonly string[]): Promise<Table[]> {
  const rows = await server.query<TableRow>(`${TABLES} AND ${DISCOVERABLE}`, ["", await matchSchemas(server, schemas)]);
  return toTables(server, rows);
}

export async function listTables(server: PostgresConnection, schemas: readonly string[]): Promise<TableName[]> {
  return server.query(`${NAMES} WHERE c.relkind = ANY ($1) AND ${DISCOVERABLE}`, [
    ["r", "p", "f"],
    await matchSchemas(server, schemas),
  ]);
}

/** A table that was moved to another schema is not followed: the user may not have meant that one to be read. */
async function findRenamed(server: PostgresConnection, stored: Table): Promise<Table | null> {
  const { oid, database } = fingerprintOf(stored);
  const [name] = await server.query<TableName>(
    `${NAMES} WHERE c.oid = $1 AND n.nspname = $2 AND NOT c.relispartition AND (${DATABASE}) = $3`,
    [oid, stored.namespace, database],
  );
  return name ? { ...stored, ...name } : null;
}

/** Each schema as the server spells it, where it was typed in another letter case and only one fits. */
export async function matchSchemas(server: PostgresConnection, schemas: readonly string[]): Promise<string[]> {
  if (schemas.length === 0) return [];
  const rows = await server.query<{ name: string }>(
    `SELECT coalesce((SELECT min(nspname) FROM pg_namespace WHERE lower(nspname) = lower(typed) HAVING count(*) = 1),
       typed) AS name FROM unnest($1::text[]) AS typed`,
    [schemas],
  );
  return rows.map(({ name }) => name);
}

export async function describeTables(
  server: PostgresConnection,
  names: readonly TableName[],
  publication: string,
): Promise<Table[]> {
  const rows = await server.query<TableRow>(
    `${TABLES} AND (n.nspname, c.relname) IN (SELECT * FROM unnest($2::name[], $3::name[]))`,
    [publication, names.map(({ namespace }) => namespace), names.map(({ name }) => name)],
  );
  return toTables(server, rows);
}

async function toTables(server: PostgresConnection, rows: readonly TableRow[]): Promise<Table[]> {
  const types = await resolveTypes(
    server,
    rows.flatMap(({ columns }) => (columns ?? []).map(({ type }) => type)),
  );
  return rows.flatMap((row) => (row.columns ? toTable(row, row.columns, types) : []));
}

function toTable(row: TableRow, columns: readonly ColumnRow[], types: TypeCatalog): Table {
  const { oid, namespace, name, parts, membership, listed, database, lastNumber } = row;
  const self = parts.find((part) => part.oid === oid)!;
  const leaves = parts.filter((part) => part.kind !== "p");
  const key = self.key ?? [];
  const fingerprint: Fingerprint = {
    database,
    oid,
    partitioned: self.kind === "p",
    leaves: leaves.map(({ oid, file }) => ({ oid, file })),
    fullIdentity: leaves.every((leaf) => leaf.identity === "f"),
    columns: columns.map(({ name, number, type, changedBy, generated }) => {
      const defaulted = leaves.some((leaf) => leaf.defaulted?.includes(name));
      return { name, number, type, changedBy, generated: Boolean(generated), defaulted, labels: types(type).labels };
    }),
    lastNumber,
    keyIndex: self.keyIndex,
    membership,
    listed,
  };
  const captureObstacle = findObstacle(row, self, leaves, columns);
  return {
    namespace,
    name,
    kind: self.kind === "v" || self.kind === "m" ? "view" : "table",
    columns: columns.map((column) => toColumn(column.name, types(column.type), column.dimensions)),
    key,
    ...(captureObstacle ? { captureObstacle } : {}),
    // A table that was never analysed reports -1.
    ...(leaves.some(({ rows }) => rows >= 0)
      ? { estimatedRows: Math.round(leaves.reduce((sum, { rows }) => sum + Math.max(rows, 0), 0)) }
      : {}),
    fingerprint,
  };
}
