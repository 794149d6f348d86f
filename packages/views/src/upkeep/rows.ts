import { quoteText } from "@rowtide/core";
import { CATALOG } from "../names.ts";
import { select } from "../plan/plan.ts";

export function within(alias: string, columns: readonly string[]): string[] {
  return columns.map((column) => `${alias}.${column}`);
}

/** Adds up the weights of equal rows, and drops those that come to nothing. Rows are equal if their bytes are. */
export function net(changes: string, columns: readonly string[]): string {
  const same = `WINDOW same AS (PARTITION BY record_send(ROW(${columns.join(", ")})))`;
  const summed = select(["(sum(w) OVER same)::integer AS w", "row_number() OVER same AS place", ...columns], changes);
  return `${select(["w", ...columns], `${summed} ${same}`)} WHERE place = 1 AND w <> 0`;
}

/** Whether an index takes every value of a type. */
export function fitsIndex(type: string): boolean {
  return /^(smallint|integer|bigint|numeric\(.*\)|real|double precision|boolean|uuid|date|time.* zone)$/.test(type);
}

/** What to index, to find rows by values that may be null or too long for an index. */
export function hashOf(columns: readonly string[]): string {
  return `hash_record_extended(ROW(${columns.join(", ")}), 0)`;
}

/** The condition that such values are equal, null to null. */
export function sameValues(a: readonly string[], b: readonly string[]): string {
  if (a.length === 0) return "true";
  const pairs = a.map((column, place) => `${column} IS NOT DISTINCT FROM ${b[place]}`);
  return [`${hashOf(a)} = ${hashOf(b)}`, ...pairs].join(" AND ");
}

/** What to index, to find rows by their bytes. */
export function digestOf(columns: readonly string[]): string {
  return `${CATALOG}.digest(ROW(${columns.join(", ")}))`;
}

/** A table that takes changes, which have `columns` for its own `storedAs`. */
export interface Store {
  readonly table: string;
  readonly columns: readonly string[];
  readonly storedAs: readonly string[];
}

/** For a table whose rows may repeat, and that has an index on their `digestOf`. */
export function applyToBag({ table, columns, storedAs }: Store, changes: string): string {
  const equal = `SELECT ctid FROM ${table} t WHERE ${digestOf(within("t", storedAs))} = ${digestOf(within("s", columns))}`;
  return `WITH changes AS MATERIALIZED (${net(changes, columns)}),
    removed AS (DELETE FROM ${table} WHERE ctid = ANY (ARRAY(
      SELECT t.ctid FROM changes s, LATERAL (${equal} LIMIT greatest(-s.w, 0)) t WHERE s.w < 0)))
    INSERT INTO ${table} (${storedAs.join(", ")}) SELECT ${columns.join(", ")} FROM changes, generate_series(1, w)`;
}

/** For a table with a key, given by the places of its columns. It raises an error for a key that would be there twice. */
export function applyByKey(store: Store, places: readonly number[], mayBeNull: boolean, changes: string): string {
  const { table, columns, storedAs } = store;
  const [key, storedKey] = [places.map((place) => columns[place]!), places.map((place) => storedAs[place]!)];
  const [ours, theirs] = [within("s", key), within("t", storedKey)];
  const matches = mayBeNull ? sameValues(theirs, ours) : `(${theirs.join(", ")}) = (${ours.join(", ")})`;
  const sums = ["sum(w) OVER same AS growth", "sum(greatest(w, 0)) OVER same AS added"];
  // Of a key's rows, the one that is added stands for all.
  const byKey = `SELECT DISTINCT ON (${key.join(", ")}) ${[...sums, ...columns].join(", ")} FROM (${net(changes, columns)}) s
    WINDOW same AS (PARTITION BY ${key.join(", ")}) ORDER BY ${key.join(", ")}, w DESC`;
  const described = ours.map((column, place) => `${quoteText(`${storedKey[place]} = `)} || quote_nullable(${column})`);
  const assignments = storedAs.map((column, place) => `${column} = s.${columns[place]}`);
  return `WITH changes AS MATERIALIZED (${byKey}),
    removed AS (DELETE FROM ${table} t USING changes s WHERE s.growth < 0 AND ${matches}),
    updated AS (UPDATE ${table} t SET ${assignments.join(", ")} FROM changes s WHERE s.growth = 0 AND ${matches}),
    inserted AS (INSERT INTO ${table} (${storedAs.join(", ")}) SELECT ${columns.join(", ")} FROM changes WHERE growth > 0)
    SELECT count(${CATALOG}.refuse_key(${described.join(" || ', ' || ")})) INTO unused FROM changes s
    WHERE added > 1 OR growth > 0 AND EXISTS (SELECT FROM ${table} t WHERE ${matches} OFFSET 0)`;
}
