import { descriptorOf } from "@rowtide/airbyte";
import { type ColumnType, CURSOR, DELETED_AT, storedColumns, type Target } from "@rowtide/core";

function schemaOf(type: ColumnType): object {
  const text = { type: ["null", "string"] };
  switch (type.kind) {
    case "boolean":
    case "integer":
      return { type: ["null", type.kind] };
    case "decimal":
    case "float":
      return { type: ["null", "number"] };
    case "date":
      return { ...text, format: "date" };
    case "time":
      return { ...text, format: "time", airbyte_type: "time_without_timezone" };
    case "timestamp":
      return { ...text, format: "date-time", airbyte_type: "timestamp_without_timezone" };
    case "timestamptz":
      return { ...text, format: "date-time", airbyte_type: "timestamp_with_timezone" };
    case "bytes":
      return { ...text, contentEncoding: "base64" };
    case "array":
      // Its values may have more dimensions than it declares.
      return { type: ["null", "array"] };
    case "json":
      // A schema with no type is taken for an object's, and any other value would be lost.
      return { oneOf: ["object", "array", "string", "number", "boolean"].map((type) => ({ type })) };
    default:
      return text;
  }
}

/** With `replaces`, the connector drops the rows of all earlier generations once it has the new ones. */
export function configured(target: Target, generation: number, replaces: boolean, syncId: number): object {
  const isMirror = target.key.length > 0;
  // Kept columns are listed, or the connector would drop them.
  const properties = Object.fromEntries(storedColumns(target).map(({ name, type }) => [name, schemaOf(type)]));
  if (isMirror) properties[DELETED_AT] = schemaOf({ kind: "timestamptz" });
  // Without a cursor, a key's row is the one that was emitted last.
  const cursor = target.columns.some(({ name }) => name === CURSOR) ? [CURSOR] : [];
  const key = target.key.map((name) => [name]);
  return {
    stream: {
      ...descriptorOf(target),
      json_schema: { type: "object", properties },
      supported_sync_modes: ["full_refresh", "incremental"],
      source_defined_cursor: true,
      default_cursor_field: cursor,
      source_defined_primary_key: key,
    },
    sync_mode: replaces && !isMirror ? "full_refresh" : "incremental",
    destination_sync_mode: isMirror ? "append_dedup" : replaces ? "overwrite" : "append",
    cursor_field: cursor,
    primary_key: key,
    generation_id: generation,
    minimum_generation_id: replaces ? generation : 0,
    sync_id: syncId,
  };
}
