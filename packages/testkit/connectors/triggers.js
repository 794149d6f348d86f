// A CDC source with a global state. It reads a PostgreSQL database whose triggers fill the table `log.changes`.
import pg from "pg";
import { catalog, command, config, introduce, send, state } from "./call.js";

await introduce({ connectionSpecification: { properties: { url: { type: "string", airbyte_secret: true } } } });
if (command === "discover" || command === "read") {
  const client = new pg.Client(config.url);
  await client.connect();
  await (command === "read" ? read : discover)(async (sql, values) => (await client.query(sql, values)).rows);
  await client.end();
}

async function discover(query) {
  const tables = await query(`SELECT relname,
    (SELECT json_object_agg(attname, json_build_object('type', CASE atttypid WHEN 23 THEN 'integer' ELSE 'string' END) ORDER BY attnum)
      FROM pg_attribute WHERE attrelid = conrelid AND attnum > 0) AS fields,
    (SELECT json_agg(ARRAY[attname] ORDER BY array_position(conkey, attnum))
      FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)) AS key
    FROM pg_constraint JOIN pg_class ON pg_class.oid = conrelid WHERE contype = 'p' AND connamespace = 2200 ORDER BY 1`);
  const streams = tables.map(({ relname, fields, key }) => ({
    name: relname,
    json_schema: { properties: { ...fields, _ab_cdc_deleted_at: { type: ["null", "string"] } } },
    supported_sync_modes: ["incremental"],
    source_defined_cursor: true,
    source_defined_primary_key: key,
  }));
  await send({ type: "CATALOG", catalog: { streams } });
}

async function read(query) {
  const { shared_state: from, stream_states: known = [] } = state?.[0].global ?? {};
  await query("BEGIN ISOLATION LEVEL REPEATABLE READ");
  const [{ last }] = await query("SELECT coalesce(max(id), 0) AS last FROM log.changes");
  const names = catalog.streams.map(({ stream }) => stream.name);
  for (const stream of names) {
    const rows = known.some(({ stream_descriptor }) => stream_descriptor.name === stream)
      ? await query("SELECT data FROM log.changes WHERE name = $1 AND id > $2 ORDER BY id", [stream, from.last])
      : await query(`SELECT to_jsonb(t) AS data FROM ${stream} t`);
    for (const { data } of rows) await send({ type: "RECORD", record: { stream, data, emitted_at: Date.now() } });
  }
  const stream_states = names.map((name) => ({ stream_descriptor: { name }, stream_state: {} }));
  await send({ type: "STATE", state: { type: "GLOBAL", global: { shared_state: { last }, stream_states } } });
}
