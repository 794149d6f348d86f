import { type Finding, passed, quoteName, quoteTable, type Table, type TableName } from "@rowtide/core";
import type { PostgresConnection } from "@rowtide/postgres";
import { failed, namesInWords } from "../findings.ts";
import { fingerprintOf } from "./layout.ts";

/** The statement that publishes these tables, each under its own name even where it is partitioned. */
export function createPublicationSql(name: string, tables: readonly TableName[], version: number): string {
  // Version 18 refuses updates whose identity has generated columns that are not published.
  const options = `publish_via_partition_root = true${version >= 180000 ? ", publish_generated_columns = stored" : ""}`;
  return `CREATE PUBLICATION ${quoteName(name)}${tables.length > 0 ? ` FOR TABLE ${only(tables)}` : ""} WITH (${options});`;
}

/** Without ONLY, tables that inherit from one would be published too, whether or not they have an identity. */
function only(tables: readonly TableName[]): string {
  return tables.map((table) => `ONLY ${quoteTable(table)}`).join(", ");
}

export interface PublishedTable extends TableName {
  readonly oid: number;
}

/** Null when there is no such publication. */
export async function publishedTables(server: PostgresConnection, name: string): Promise<PublishedTable[] | null> {
  const [row] = await server.query<{ tables: PublishedTable[] | null }>(
    `SELECT (SELECT json_agg(json_build_object('oid', c.oid::int8, 'namespace', nspname, 'name', relname))
             FROM pg_publication_rel JOIN pg_class c ON c.oid = prrelid JOIN pg_namespace n ON n.oid = relnamespace
             WHERE prpubid = p.oid) AS tables
     FROM pg_publication p WHERE pubname = $1`,
    [name],
  );
  return row ? (row.tables ?? []) : null;
}

/** Makes Rowtide's own publication, which now holds `published`, hold exactly these tables. */
export async function publishExactly(
  server: PostgresConnection,
  name: string,
  published: readonly PublishedTable[] | null,
  tables: readonly Table[],
  version: number,
): Promise<void> {
  if (!published) return server.run(createPublicationSql(name, tables, version));
  const wanted = new Set(tables.map((table) => fingerprintOf(table).oid));
  const present = new Set(published.map(({ oid }) => oid));
  const removed = published.filter(({ oid }) => !wanted.has(oid));
  const added = tables.filter((table) => !present.has(fingerprintOf(table).oid));
  if (removed.length > 0) await server.run(`ALTER PUBLICATION ${quoteName(name)} DROP TABLE ${only(removed)}`);
  if (added.length > 0) await server.run(`ALTER PUBLICATION ${quoteName(name)} ADD TABLE ${only(added)}`);
}

export async function dropPublication(server: PostgresConnection, name: string): Promise<void> {
  // Asked first, since a standby refuses even a DROP that would do nothing.
  if (await publishedTables(server, name)) await server.run(`DROP PUBLICATION IF EXISTS ${quoteName(name)}`);
}

interface Member {
  readonly oid: number;
  readonly columns: string[] | null;
  readonly filtered: boolean;
}

/** Whether a user's publication has every change of these tables, or else all that it leaves out. */
export async function auditPublication(
  server: PostgresConnection,
  name: string,
  tables: readonly Table[],
  version: number,
): Promise<Finding[]> {
  const fault = (code: string, message: string, sql: string): Finding =>
    failed(code, message, { hint: "Run as the owner of the tables and the publication:", sql });
  const [publication] = await server.query<{ complete: boolean }>(
    "SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate AS complete FROM pg_publication WHERE pubname = $1",
    [name],
  );
  if (!publication) {
    const sql = createPublicationSql(name, tables, version);
    return [fault("PG_NO_PUBLICATION", `The publication ${name} does not exist in this database.`, sql)];
  }
  // Through JSON, since version 14 has no column lists or row filters.
  const rows = await server.query<Member>(
    `SELECT c.oid, to_jsonb(t) -> 'attnames' AS columns, to_jsonb(t) ->> 'rowfilter' IS NOT NULL AS filtered
     FROM pg_publication_tables t JOIN pg_namespace n ON nspname = schemaname
       JOIN pg_class c ON relnamespace = n.oid AND relname = tablename
     WHERE pubname = $1`,
    [name],
  );
  const members = new Map(rows.map((row) => [row.oid, row]));
  const missing: Table[] = [];
  const partial: Table[] = [];
  for (const table of tables) {
    const { oid, leaves, columns } = fingerprintOf(table);
    const parts = members.has(oid) ? [members.get(oid)] : leaves.map((leaf) => members.get(leaf.oid));
    const hides = (part: Member | undefined): boolean =>
      part!.filtered || columns.some(({ name, generated }) => !generated && part!.columns?.includes(name) === false);
    if (parts.includes(undefined)) missing.push(table);
    else if (parts.some(hides)) partial.push(table);
  }

  const alter = `ALTER PUBLICATION ${quoteName(name)}`;

  const findings: Finding[] = [];
  if (!publication.complete) {
    const sql = `${alter} SET (publish = 'insert, update, delete, truncate');`;
    findings.push(fault("PG_PUBLICATION_INCOMPLETE", `The publication ${name} leaves out some kinds of change.`, sql));
  }
  if (missing.length > 0) {
    const sql = `${alter} ADD TABLE ${only(missing)};`;
    findings.push(fault("PG_TABLE_NOT_PUBLISHED", `The publication ${name} lacks ${namesInWords(missing)}.`, sql));
  }
  if (partial.length > 0) {
    const message = `The publication ${name} leaves out rows or columns of ${namesInWords(partial)}.`;
    const sql = `${alter} DROP TABLE ${only(partial)};\n${alter} ADD TABLE ${only(partial)};`;
    findings.push(fault("PG_PUBLICATION_INCOMPLETE", message, sql));
  }
  return findings.length > 0 ? findings : [passed("PG_PUBLICATION", `The publication ${name} has the tables.`)];
}
