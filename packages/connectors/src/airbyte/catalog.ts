import { type AirbyteStream, flatten, nameOf } from "@rowtide/airbyte";
import {
  type Column,
  CURSOR,
  DELETED_AT,
  type PulledStream,
  type ScalarType,
  type Table,
  UPDATED_AT,
} from "@rowtide/core";

/** The one column of a stream that declares no fields. It holds the whole record. */
export const WHOLE_RECORD = "data";
/** Rowtide's own columns of these names stand for them. */
const CHANGE_FIELDS: readonly string[] = [UPDATED_AT, DELETED_AT, CURSOR];

/** faros-airbyte-cdk shows that it lives by a record with this field alone. */
export const HEARTBEAT = "__faros_heartbeat";
/** It declares these for every stream. The second is the whole record again, which would get around the mappers. */
const KIT_FIELDS = [HEARTBEAT, "__faros_data"];

export function fieldsOf({ json_schema: root }: AirbyteStream): Record<string, unknown> {
  return Object(flatten(root, root).properties ?? {});
}

/** A key within a nested object gets a column of its own, such as `owner.id`. */
export function nestedKeysOf(stream: AirbyteStream): Map<string, readonly string[]> {
  const nested = keyPathsOf(stream).filter((path) => path.length > 1);
  return new Map(nested.map((path) => [path.join("."), path]));
}

/** Some connectors give a name where a path belongs. */
function keyPathsOf({ source_defined_primary_key: key }: AirbyteStream): string[][] {
  return (key ?? []).map((path) => [path].flat()).filter((path) => path.join("") !== "");
}

function typeOf({ type, format, airbyte_type: refined, contentEncoding, oneOf }: Record<string, unknown>): ScalarType {
  if (oneOf) return { kind: "json" };
  if (type === "boolean") return { kind: "boolean" };
  if (refined === "big_integer" || refined === "big_number") return { kind: "decimal" };
  if (type === "integer" || (type === "number" && refined === "integer")) return { kind: "integer", bits: 64 };
  if (type === "number") return { kind: "decimal" };
  if (type !== "string") return { kind: "json" };
  if (format === "date") return { kind: "date" };
  if (format === "date-time") return { kind: refined === "timestamp_without_timezone" ? "timestamp" : "timestamptz" };
  if (format === "time" && refined === "time_without_timezone") return { kind: "time" };
  return { kind: contentEncoding === "base64" ? "bytes" : "text" };
}

function columnOf(name: string, schema: Record<string, unknown>): Column {
  const sourceType = [schema.airbyte_type ?? schema.format ?? schema.type ?? "any"].flat().join(" or ");
  return { name, type: typeOf(schema), sourceType };
}

export function tableOf(stream: AirbyteStream): Table {
  const { json_schema: root, supported_sync_modes: given, source_defined_cursor: isFixed } = stream;
  const modes = given?.length ? given : ["full_refresh"];
  const fields = fieldsOf(stream);
  const cursorPath = stream.default_cursor_field ?? [];
  const hasCursor = modes.includes("incremental") && (isFixed === true || cursorPath.length > 0);
  const hasChanges = hasCursor && Object.hasOwn(fields, DELETED_AT);
  const key = keyPathsOf(stream).map((path) => path.join("."));
  const unlisted = [...KIT_FIELDS, ...(hasChanges ? CHANGE_FIELDS : [])];
  const declared = Object.keys(fields).filter((name) => !unlisted.includes(name));
  const schemaAt = (path: readonly string[]): Record<string, unknown> =>
    path.reduce((parent, name) => flatten(Object(parent.properties)[name], root), flatten(root, root));
  // A key that is not declared is taken as text.
  const keyColumn = (name: string): Column =>
    columnOf(name, { type: "string", ...withType(schemaAt(nestedKeysOf(stream).get(name) ?? [name])) });
  const columns = [
    ...declared.map((name) => columnOf(name, flatten(fields[name], root))),
    ...key.filter((name) => !declared.includes(name)).map(keyColumn),
    ...(declared.length === 0 && !key.includes(WHOLE_RECORD) ? [columnOf(WHOLE_RECORD, { type: "object" })] : []),
  ];
  const cursor = cursorPath.length === 1 && declared.includes(cursorPath[0]!) ? cursorPath[0] : "";
  return {
    ...nameOf(stream),
    kind: "table",
    columns,
    key,
    keyMayBeNull: true,
    pulled: {
      isIncremental: modes.includes("incremental"),
      isRefreshable: modes.includes("full_refresh"),
      isResumable: stream.is_resumable === true,
      cursor: hasCursor ? cursor : undefined,
      choosesCursor: !isFixed && !hasChanges,
      hasChanges,
    },
    fingerprint: null,
  };
}

function withType(schema: Record<string, unknown>): Record<string, unknown> {
  return schema.type === undefined ? {} : schema;
}

/** The stream as `read` is to give it. Sources that can leave fields out learn from its schema which are wanted. */
export function configured(stream: AirbyteStream, pulled: PulledStream): object {
  const { table, columns, isIncremental, cursorField, key } = pulled;
  const ownKey = keyPathsOf(stream);
  const cursor = table.pulled!.choosesCursor && cursorField ? [cursorField] : (stream.default_cursor_field ?? []);
  const needed = new Set([...columns.map(({ name }) => name), ...ownKey.map(([first]) => first), cursor[0]]);
  const unwanted = new Set(table.columns.map(({ name }) => name).filter((name) => !needed.has(name)));
  const wanted = Object.entries(fieldsOf(stream)).filter(([name]) => !unwanted.has(name) || name.startsWith("_ab_"));
  const json_schema = { ...stream.json_schema, ...(unwanted.size > 0 && { properties: Object.fromEntries(wanted) }) };
  return {
    stream: { ...stream, json_schema },
    sync_mode: isIncremental ? "incremental" : "full_refresh",
    cursor_field: cursor,
    primary_key: ownKey.length > 0 ? ownKey : key.map((name) => [name]),
    // Some sources forget the state of a stream that overwrites.
    destination_sync_mode: key.length > 0 ? "append_dedup" : isIncremental ? "append" : "overwrite",
  };
}
