import { type CheckScope, displayName, type Finding, failedWith, type Table, tableId } from "@rowtide/core";
import { CHECK_OPTIONS, type PostgresConnection, signedIn, withConnection } from "@rowtide/postgres";
import { failed, namesInWords, warning } from "../findings.ts";
import { describeTables, discoverTables, matchSchemas } from "./catalog.ts";
import { readFacts, type ServerFacts } from "./facts.ts";
import { avoidPooler, setParameter } from "./hosting.ts";
import { fingerprintOf } from "./layout.ts";
import { auditPublication, publishedTables } from "./publication.ts";
import { ownPublicationRequirement, readAccess, readRequirements, serverRequirements } from "./requirements.ts";
import type { LogObjects, PostgresSettings } from "./settings.ts";
import { readSlot, type SlotState } from "./slot.ts";

/** With syncs closer together than this, the WAL in between is no more than checkpoints keep anyway. */
const SHORT_PAUSE_SECONDS = 15 * 60;
const SUGGESTED_WAL_LIMIT_MB = 20_480;
const SUPABASE_SCHEMAS = ["auth", "realtime", "storage", "vault"];

export async function check(settings: PostgresSettings, objects: LogObjects, scope: CheckScope): Promise<Finding[]> {
  const findings: Finding[] = [];
  try {
    await withConnection(settings, CHECK_OPTIONS, async (server) => {
      for await (const finding of inspect(server, settings, objects, scope)) findings.push(finding);
    });
  } catch (error) {
    findings.push(failedWith(error));
  }
  return findings;
}

async function* inspect(
  server: PostgresConnection,
  settings: PostgresSettings,
  objects: LogObjects,
  { streams, longestPauseSeconds }: CheckScope,
): AsyncIterable<Finding> {
  const facts = await readFacts(server);
  yield* signedIn(server, settings, facts.versionName);
  yield* await missingSchemas(server, settings.schemas);
  const tables = streams
    ? await describeTables(server, streams, objects.publication.name)
    : (await discoverTables(server, settings.schemas)).filter(({ kind }) => kind === "table");
  yield* missingTables(tables, streams);
  if (facts.hosting === "supabase" && settings.schemas.length === 0) yield* serviceSchemas(tables);

  const accessOf = await readAccess(server, tables);
  // Before streams are chosen, a table that falls short may be one that nobody means to sync.
  const someReadable = !streams && tables.some((table) => accessOf(table).usable && accessOf(table).readable);
  const lenient = (finding: Finding): Finding =>
    finding.status === "failed" ? { ...finding, status: "warning" } : finding;
  for (const finding of readRequirements(facts, tables, accessOf, streams ?? [])) {
    yield someReadable ? lenient(finding) : finding;
  }

  const loggedIds = streams && new Set(streams.filter((stream) => stream.logged).map(tableId));
  if (settings.replication_method.method !== "CDC" || loggedIds?.size === 0) return;
  const logged = tables.filter((table) => loggedIds?.has(tableId(table)) ?? true);
  const slot = await readSlot(server, objects.slot.name);
  const requirements = [...serverRequirements(facts, objects, slot)];
  yield* requirements;
  if (requirements.every(({ status }) => status === "passed")) yield* await tryReplication(settings, facts);

  for (const { captureObstacle } of logged) {
    if (captureObstacle) yield { ...captureObstacle, status: streams ? "failed" : "warning" };
  }
  const capturable = logged.filter((table) => !table.captureObstacle);
  const someOwned = facts.mayCreate && !facts.standby && capturable.some((table) => accessOf(table).owned);
  const { name, own } = objects.publication;
  const publishing = own
    ? [ownPublicationRequirement(facts, await publishedTables(server, name), capturable, accessOf)]
    : await auditPublication(server, name, capturable, facts.version);
  for (const finding of publishing) {
    const partly = finding.code === "PG_TABLE_NOT_PUBLISHED" || (finding.code === "PG_CANNOT_PUBLISH" && someOwned);
    yield partly && !streams ? lenient(finding) : finding;
  }
  yield* generatedColumns(capturable, facts);
  yield* retention(facts, slot, longestPauseSeconds);
}

/** pg_hba.conf or a lack of senders can still refuse a replication session, and a pooler may make it a plain one. */
async function tryReplication(settings: PostgresSettings, { hosting }: ServerFacts): Promise<Finding[]> {
  try {
    await withConnection(settings, { replication: true }, (replication) => replication.run("IDENTIFY_SYSTEM"));
    return [];
  } catch (error) {
    const finding = failedWith(error);
    return [{ ...finding, hint: `${avoidPooler(hosting)} ${finding.hint}` }];
  }
}

function* serviceSchemas(tables: readonly Table[]): Iterable<Finding> {
  const own = tables.filter(({ namespace }) => SUPABASE_SCHEMAS.includes(namespace));
  if (own.length === 0) return;
  yield warning(
    "PG_SERVICE_SCHEMAS",
    `Supabase's own tables, which hold passwords and secrets, are among the streams: ${namesInWords(own)}.`,
    {
      hint: "Unless you mean to sync those, name your own schemas in the source, such as public.",
    },
  );
}

async function missingSchemas(server: PostgresConnection, schemas: readonly string[]): Promise<Finding[]> {
  const missing = await server.query<{ name: string }>(
    "SELECT name FROM unnest($1::text[]) AS name WHERE NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = name)",
    [await matchSchemas(server, schemas)],
  );
  return missing.map(({ name }) =>
    failed("PG_NO_SCHEMA", `The database has no schema ${name}.`, {
      hint: "Check its spelling and the database's name, or leave the schemas empty to use all.",
    }),
  );
}

function* missingTables(tables: readonly Table[], streams: CheckScope["streams"]): Iterable<Finding> {
  const found = new Set(tables.map(tableId));
  for (const stream of streams?.filter((stream) => !found.has(tableId(stream))) ?? []) {
    const message = `${displayName(stream)} no longer exists.`;
    yield warning("STREAM_NOT_FOUND", message, { hint: "Take it out of the connection." });
  }
  if (!streams && tables.length === 0) {
    const hint = "Check the database and schemas, and that the user has USAGE on the schemas.";
    yield warning("NO_STREAMS", "There are no tables to sync yet.", { hint });
  }
}

function* generatedColumns(tables: readonly Table[], facts: ServerFacts): Iterable<Finding> {
  const generated = tables.filter((table) => fingerprintOf(table).columns.some((column) => column.generated));
  if (generated.length === 0 || facts.version >= 180000) return;
  yield warning("PG_GENERATED_COLUMNS", `The log leaves out the generated columns of ${namesInWords(generated)}.`, {
    hint: "Their values are read from the table when a change is synced, and marked in _airbyte_meta.",
  });
}

function* retention(facts: ServerFacts, slot: SlotState | null, pauseSeconds: number | undefined): Iterable<Finding> {
  const nearLimit = slot?.safeBytes != null && slot.safeBytes < (slot.retainedBytes ?? 0);
  if (!nearLimit && pauseSeconds !== undefined && pauseSeconds <= SHORT_PAUSE_SECONDS) return;
  if (facts.walLimit === null) {
    const message = "Between syncs the slot keeps all WAL, and nothing limits it, so a long pause can fill the disk.";
    const cap = setParameter(facts.hosting, "max_slot_wal_keep_size", SUGGESTED_WAL_LIMIT_MB, false);
    const hint = `Sync often, or cap it at as many megabytes as the disk can spare. ${cap.hint}`;
    yield warning("PG_WAL_MAY_FILL_DISK", message, { ...cap, hint });
  } else {
    const used = nearLimit ? ", which has used over half of that now" : "";
    const message = `If more than ${facts.walLimit} of WAL is written between two syncs, the server gives up the slot${used}.`;
    const hint =
      "Mirrors are then copied again and append streams stop. Sync more often, or raise max_slot_wal_keep_size.";
    yield warning("PG_WAL_MAY_BE_PURGED", message, { hint });
  }
}
