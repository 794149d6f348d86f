import {
  type CheckedStream,
  chosenColumns,
  displayName,
  type Finding,
  passed,
  quoteName,
  quoteTable,
  RowtideError,
  remedyOf,
  type Table,
  tableId,
} from "@rowtide/core";
import type { PostgresConnection } from "@rowtide/postgres";
import { failed, namesInWords } from "../findings.ts";
import type { ServerFacts } from "./facts.ts";
import { allowReplication, bypassRowSecurity, enableLogicalWal, setParameter } from "./hosting.ts";
import { fingerprintOf } from "./layout.ts";
import { createPublicationSql, type PublishedTable } from "./publication.ts";
import type { LogObjects } from "./settings.ts";
import { createSlotSql, type SlotState } from "./slot.ts";

const OLDEST_VERSION = 140000;

export function requireMet(findings: Iterable<Finding>): void {
  const first = [...findings].find(({ status }) => status === "failed");
  if (first) throw new RowtideError(first.code, first.message, { hint: remedyOf(first) });
}

/** What the server and the user need for the log to be read at all. */
export function* serverRequirements(
  facts: ServerFacts,
  { slot }: LogObjects,
  state: SlotState | null,
): Iterable<Finding> {
  const { hosting, user } = facts;
  if (facts.version < OLDEST_VERSION) {
    yield failed("PG_TOO_OLD", `PostgreSQL ${facts.versionName} is too old for CDC.`, {
      hint: "Upgrade to 14 or newer.",
    });
  }
  if (facts.standby && facts.version < 160000) {
    yield failed("PG_STANDBY", "A standby decodes its log only from version 16.", {
      hint: "Connect to the primary server.",
    });
  }
  yield facts.walLevel === "logical"
    ? passed("PG_WAL_LEVEL", "wal_level is logical.")
    : failed(
        "PG_WAL_LEVEL",
        `wal_level is ${facts.walLevel}, and CDC needs wal_level = logical.`,
        enableLogicalWal(hosting),
      );
  yield facts.mayReplicate
    ? passed("PG_REPLICATION_ROLE", `${user} may use replication.`)
    : failed("PG_REPLICATION_ROLE", `${user} may not use replication.`, allowReplication(hosting, user, facts.version));
  if (facts.senders === 0) {
    yield failed("PG_NO_SENDERS", "max_wal_senders is 0.", setParameter(hosting, "max_wal_senders", 10, true));
  }
  if (slot.own && !state && facts.freeSlots < 1) {
    const more = setParameter(hosting, "max_replication_slots", facts.slots + 10, true);
    const hint = `Drop an unused slot, or allow more. ${more.hint}`;
    yield failed("PG_NO_FREE_SLOT", "No replication slot is free.", { ...more, hint });
  }
  if (!slot.own && (!state || state.defect)) {
    yield failed("PG_SLOT_UNUSABLE", `The slot ${slot.name} ${state?.defect ?? "does not exist"}.`, {
      hint: "Leave replication_slot empty and Rowtide makes its own. Or run in this database:",
      sql: createSlotSql(slot.name, state !== null),
    });
  }
}

interface Access {
  readonly usable: boolean;
  /** Whether any column may be read. */
  readonly readable: boolean;
  readonly closedColumns: readonly string[];
  readonly owned: boolean;
  readonly filtered: boolean;
}

type AccessOf = (table: Table) => Access;

export async function readAccess(server: PostgresConnection, tables: readonly Table[]): Promise<AccessOf> {
  const rows = await server.query<Access & { oid: number }>(
    `SELECT oid, has_schema_privilege(relnamespace, 'USAGE') AS usable, has_any_column_privilege(oid, 'SELECT') AS readable,
       CASE WHEN has_table_privilege(oid, 'SELECT') THEN '{}' ELSE
         ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = oid AND attnum > 0 AND NOT attisdropped
               AND NOT has_column_privilege(oid, attnum, 'SELECT')) END AS "closedColumns",
       pg_has_role(relowner, 'USAGE') AS owned, row_security_active(oid) AS filtered
     FROM pg_class WHERE oid = ANY ($1)`,
    [tables.map((table) => fingerprintOf(table).oid)],
  );
  const byOid = new Map(rows.map((row) => [row.oid, row]));
  // A table that was dropped a moment ago needs no rights.
  return (table) =>
    byOid.get(fingerprintOf(table).oid) ?? {
      usable: true,
      readable: true,
      closedColumns: [],
      owned: true,
      filtered: false,
    };
}

/** With `streams`, a table needs the columns chosen there, or else all. Without, any one column will do. */
export function* readRequirements(
  facts: ServerFacts,
  tables: readonly Table[],
  accessOf: AccessOf,
  streams?: readonly CheckedStream[],
): Iterable<Finding> {
  const partial = streams ? [...columnRequirements(facts, tables, accessOf, streams)] : [];
  const user = quoteName(facts.user);
  const closed = tables.filter((table) => !accessOf(table).usable || !accessOf(table).readable);
  const schemas = new Set(closed.filter((table) => !accessOf(table).usable).map(({ namespace }) => namespace));
  const unreadable = closed.filter((table) => !accessOf(table).readable);
  const grants = [...schemas].map((schema) => `GRANT USAGE ON SCHEMA ${quoteName(schema)} TO ${user};`);
  if (unreadable.length > 0) grants.push(`GRANT SELECT ON ${unreadable.map(quoteTable).join(", ")} TO ${user};`);
  if (closed.length > 0) {
    const message = `${facts.user} may not read ${namesInWords(closed)}.`;
    yield failed("PG_NO_SELECT", message, { hint: "Run as their owner:", sql: grants.join("\n") });
  } else if (tables.length > 0 && partial.length === 0) {
    yield passed(
      "PG_SELECT",
      `${facts.user} may read ${tables.length === 1 ? "the table" : `all ${tables.length} tables`}.`,
    );
  }
  const filtered = tables.filter((table) => accessOf(table).filtered);
  if (filtered.length > 0) {
    const message = `Row-level security hides rows of ${namesInWords(filtered)} from ${facts.user}.`;
    yield failed("PG_ROW_SECURITY", message, bypassRowSecurity(facts.hosting, facts.user));
  }
  yield* partial;
}

/** For a user who was granted only some columns of a table. */
function* columnRequirements(
  facts: ServerFacts,
  tables: readonly Table[],
  accessOf: AccessOf,
  streams: readonly CheckedStream[],
): Iterable<Finding> {
  const streamOf = new Map(streams.map((stream) => [tableId(stream), stream]));
  for (const table of tables.filter((table) => accessOf(table).readable)) {
    const stream = streamOf.get(tableId(table));
    const closed = chosenColumns(table, stream?.selectedFields, stream?.logged ?? false)
      .map(({ name }) => name)
      .filter((name) => accessOf(table).closedColumns.includes(name));
    if (closed.length === 0) continue;
    yield failed("PG_NO_SELECT", `${facts.user} may not read ${closed.join(", ")} of ${displayName(table)}.`, {
      hint: "Leave those columns out of the stream, or run as the table's owner:",
      sql: `GRANT SELECT (${closed.map(quoteName).join(", ")}) ON ${quoteTable(table)} TO ${quoteName(facts.user)};`,
    });
  }
}

/** Whether the user can have Rowtide's own publication hold these tables. `published` is null if there is none yet. */
export function ownPublicationRequirement(
  facts: ServerFacts,
  published: readonly PublishedTable[] | null,
  tables: readonly Table[],
  accessOf: AccessOf,
): Finding {
  const present = new Set(published?.map(({ oid }) => oid));
  const added = tables.filter((table) => !present.has(fingerprintOf(table).oid));
  const foreign = added.filter((table) => !accessOf(table).owned);
  const reasons = [
    ...(facts.standby ? ["this server is a standby"] : []),
    ...(published || facts.mayCreate ? [] : ["it lacks CREATE on the database"]),
    ...(foreign.length > 0 ? [`it does not own ${namesInWords(foreign)}`] : []),
  ];
  if (reasons.length === 0) return passed("PG_PUBLICATION", "Rowtide can make its own publication.");
  return failed("PG_CANNOT_PUBLISH", `${facts.user} cannot publish the tables: ${reasons.join(", and ")}.`, {
    hint: "Run this as the tables' owner, then set the source's publication to rowtide:",
    // The check may be of new tables alone, and the publication has to serve the whole connection.
    sql: createPublicationSql("rowtide", [...(published ?? []), ...added], facts.version),
  });
}
