let clock = 1_700_000_000_000;

/** A change event with no schema. Images that are strings are taken as JSON, so that numbers keep their digits. */
export function event(op, before, after, { at = clock++, lsn = at } = {}) {
  const json = (image) => (typeof image === "string" ? image : JSON.stringify(image));
  const source = `{"connector":"postgresql","ts_ms":${at},"lsn":${lsn}}`;
  return `{"before":${json(before)},"after":${json(after)},"source":${source},"op":"${op}","ts_ms":${at}}`;
}

/** These give `[key, value]` for a table whose key is `id`. */
export const create = (row, when) => [{ id: row.id }, event("c", null, row, when)];
export const read = (row) => [{ id: row.id }, event("r", null, row)];
export const update = (row, before = null) => [{ id: row.id }, event("u", before, row)];
export const remove = (id, before = null) => [{ id }, event("d", before, null)];
export const tombstone = (id) => [{ id }, null];
export const truncate = (when) => [null, event("t", null, null, when)];

/** An event in the schema wrapper. `fields` has each column's schema by its name. */
export function wrapped(fields, payload, connector = "oracle") {
  const row = Object.entries(fields).map(([field, schema]) => ({ optional: true, ...schema, field }));
  const images = ["before", "after"].map((field) => ({ type: "struct", fields: row, optional: true, field }));
  const source = { type: "struct", fields: [], name: `io.debezium.connector.${connector}.Source`, field: "source" };
  return `{"schema":${JSON.stringify({ type: "struct", fields: [...images, source] })},"payload":${payload}}`;
}
