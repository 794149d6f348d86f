import type { Case } from "./case.ts";
import { itemTexts, jsonMembers, listMeaning, meaning, scalarText } from "./meaning.ts";
import type { Sheet } from "./sheets.ts";

/** A row at a destination: what tells it from others, the meaning of each case's cell, and its notes. */
export interface LandedRow {
  readonly label: string;
  readonly cells: (string | null)[];
  readonly notes: { field: string; reason: string; original?: string; originalEncoding?: string }[];
}

/** PostgreSQL's own output of a value, which a cast to text is not for every type. */
export function printed(value: string): string {
  return `CASE WHEN num_nulls(${value}) = 0 THEN format('%s', ${value}) END`;
}

export const PRINTING = `SET datestyle = iso; SET intervalstyle = postgres; SET timezone = 'UTC';
  SET extra_float_digits = 3; SET bytea_output = hex; SET standard_conforming_strings = on; SET array_nulls = on;
  SET xmloption = content; SET client_encoding = utf8; SET jit = off`;

/** The live rows of each sheet, read as the destination's user would. */
export async function readLanded(place, sheets: readonly Sheet[]): Promise<LandedRow[][]> {
  if (place.type === "local-json") return sheets.map((sheet) => replay(place.lines(sheet.name), sheet));
  if (place.type === "mysql") return Promise.all(sheets.map((sheet) => readFromMysql(place, sheet)));
  const inPostgres = place.type === "postgres";
  const selects = sheets.map(({ name, cases, label }, index) => {
    const cells = cases.map((entry, column) => (inPostgres ? printed(`c${column}`) : duckdbText(entry, `c${column}`)));
    return `SELECT ${index} AS sheet, ${label}::text AS label, to_json(ARRAY[${cells}])::text AS cells,
      _airbyte_meta::text AS meta FROM ${name}`;
  });
  const rows = await place.query(`${inPostgres ? `${PRINTING};` : ""} ${selects.join(" UNION ALL ")}`);
  const landed = sheets.map(() => []);
  for (const { sheet, label, cells, meta } of rows) {
    const meanings = JSON.parse(cells).map((text, column) => {
      const entry = sheets[sheet].cases[column];
      if (text === null || (entry.dimensions && inPostgres)) return text;
      if (entry.dimensions === 1) return listMeaning(entry.form, JSON.parse(text));
      if (entry.dimensions) return entry.form === "json" ? text : fromJson(entry, text);
      return meaning(entry.form, text);
    });
    landed[sheet].push({ label, cells: meanings, notes: JSON.parse(meta)?.changes ?? [] });
  }
  return landed;
}

async function readFromMysql(place, { name, cases, label }: Sheet): Promise<LandedRow[]> {
  const cells = cases.map(
    ({ form, dimensions }, column) => `${form === "bytes" && !dimensions ? "HEX" : "CONCAT"}(c${column}) AS c${column}`,
  );
  const rows = await place.query(`SELECT ${label} AS label, ${cells}, _airbyte_meta AS meta FROM ${name}`);
  const meaningOf = ({ form, dimensions }: Case, text: string | null) => {
    if (text === null || !dimensions) return text === null ? null : meaning(form, text);
    if (form !== "span") return text;
    // The source prints these in another style, so the elements are compared.
    const json = text.replace(/[^{},]+/g, (item) => (item === "NULL" ? "null" : `"${item}"`));
    return listMeaning(form, JSON.parse(json.replaceAll("{", "[").replaceAll("}", "]")));
  };
  return rows.map((row) => ({
    label: String(row.label),
    cells: cases.map((entry, column) => meaningOf(entry, row[`c${column}`])),
    notes: JSON.parse(row.meta)?.changes ?? [],
  }));
}

function duckdbText({ form, dimensions }: Case, column: string): string {
  const text = (value) => (form === "bytes" ? `hex(${value})` : `${value}::VARCHAR`);
  if (dimensions === 1) return `to_json(list_transform(${column}, lambda item: ${text("item")}))::VARCHAR`;
  return dimensions ? `${column}::VARCHAR` : text(column);
}

function fromJson({ form, dimensions }: Case, json: string): string | null {
  if (json.trim() === "null") return null;
  if (!dimensions) return meaning(form, scalarText(form, json));
  if (json.startsWith('"')) return JSON.parse(json);
  return form === "json" ? json : listMeaning(form, itemTexts(form, json));
}

/** A file holds every change, so a row is its last line. */
function replay(lines: readonly string[], { shape, cases, label }: Sheet): LandedRow[] {
  const rows = new Map<string, LandedRow>();
  for (const line of lines) {
    const { _airbyte_data: parsed, _airbyte_meta: meta } = JSON.parse(line);
    const data = jsonMembers(jsonMembers(line).get("_airbyte_data"));
    const identity = data.get(shape === "as a key" ? "c0" : "id");
    const cells = cases.map((entry, column) => fromJson(entry, data.get(`c${column}`)));
    if (parsed._ab_cdc_deleted_at) rows.delete(identity);
    else rows.set(identity, { label: String(parsed[label]), cells, notes: meta?.changes ?? [] });
  }
  return [...rows.values()];
}
