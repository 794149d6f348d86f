import {
  CURSOR,
  DELETED_AT,
  EXTRACTED_AT,
  INTERNAL_PREFIX,
  META,
  Op,
  OVERFLOW,
  quoteName,
  quoteText,
  storedColumns,
  type Target,
  UPDATED_AT,
} from "@rowtide/core";
import { ABSENT, hasCursor, OP, ORDINAL, ORIGIN, type SplitChanges } from "./delta.ts";
import { type Assignment, assignments, type Dialect } from "./dialect.ts";
import { deleteEqualRows, pairEqualRows, type Thrice } from "./equal-rows.ts";
import {
  columnList,
  columnNamed,
  insertRows,
  instant,
  keyDefinition,
  nameList,
  namesWithOwn,
  sameKey,
  sameValue,
} from "./table-statements.ts";

/** The statements that apply the temporary table `delta` to the mirror. */
export function applyDelta(
  dialect: Dialect,
  target: Target,
  delta: string,
  changes: SplitChanges,
  softDelete: boolean,
  extractedAt: string,
): string[] {
  if (target.key.length === 0) return applyWithoutKey(dialect, target, delta, changes, softDelete);
  const statements = fillAbsent(dialect, target, delta, changes);
  if (softDelete && statements.length > 0) statements.unshift(dropIdleDeletes(dialect, target, delta));
  if (dialect.writesBy === "delete-insert") return [...statements, ...replaceRows(dialect, target, delta)];
  if (changes.ops.has(Op.Delete)) statements.push(removeRows(dialect, target, delta, `= ${Op.Delete}`));
  statements.push(...removeListed(dialect, target, changes));
  if (!changes.ops.has(Op.Update)) return statements;
  const written = namesWithOwn(target.columns).filter((name) => softDelete || !target.key.includes(name));
  return dialect.writesBy === "upsert"
    ? [
        ...statements,
        upsertRows(dialect, target, delta, { written, softDelete, extractedAt, count: changes.ops.get(Op.Update)! }),
      ]
    : [...statements, ...updateOrInsertRows(dialect, target, delta, written)];
}

/** A delete that has only its key, and finds no live row to mark, would leave a mark for a row that was never there. */
function dropIdleDeletes(dialect: Dialect, target: Target, delta: string): string {
  const atOrigin = sameKey(dialect, target, (_, index) => `t.${ORIGIN}${index}`, "m");
  // A count, since a planner may turn NOT EXISTS into a look through the whole mirror.
  const live = `SELECT count(*) FROM ${dialect.tables.name(target)} m WHERE ${atOrigin} AND m.${DELETED_AT} IS NULL`;
  const isBare = `t.${ABSENT} IS NOT NULL AND t.${DELETED_AT} IS NOT NULL`;
  return dialect.deleteMatching(delta, "(SELECT 1)", `${isBare} AND (${live}) = 0`);
}

function removeRows(dialect: Dialect, target: Target, delta: string, op: string): string {
  return dialect.deleteMatching(dialect.tables.name(target), delta, `${sameKey(dialect, target)} AND s.${OP} ${op}`);
}

/** Whether a mirror's deletes are best given as a list of keys, which then need no quotes. */
export function listsDeletes(dialect: Dialect, target: Target): boolean {
  const kinds = target.key.map((name) => columnNamed(target, name).type.kind);
  const isPrimary = !target.keyedFrom && !target.keyMayBeNull;
  return dialect.writesBy === "upsert" && isPrimary && ["integer", "uuid"].includes(kinds.join());
}

/** As a subquery, the list is looked up in one scan of the index, however long it is. */
export function removeListed(dialect: Dialect, target: Target, { listedKeys }: SplitChanges): string[] {
  if (listedKeys === "") return [];
  const key = columnNamed(target, target.key[0]!);
  const type = `${dialect.typeOf(key)}[]`;
  const keys = `(SELECT ${quoteText(`{${listedKeys}}`)}::${type})::${type}`;
  return [`DELETE FROM ${dialect.tables.name(target)} WHERE ${quoteName(key.name)} = ANY (${keys})`];
}

/** Whether `applyDelta` takes `_airbyte_extracted_at` from the delta table, where it is parsed for each row. */
export function readsExtractedAt(dialect: Dialect, target: Target): boolean {
  return dialect.writesBy !== "upsert" || target.key.length === 0;
}

interface Upsert {
  readonly written: readonly string[];
  readonly softDelete: boolean;
  readonly extractedAt: string;
  /** How many of the delta's rows are updates. */
  readonly count: number;
}

function upsertRows(
  dialect: Dialect,
  target: Target,
  delta: string,
  { written, softDelete, extractedAt, count }: Upsert,
): string {
  const [table, key, columns] = [dialect.tables.name(target), nameList(target.key), columnList(target.columns)];
  const time = `${instant(dialect, extractedAt)} AS ${EXTRACTED_AT}`;
  const selected = [...target.columns.map(({ name }) => quoteName(name)), time, META];
  const updated = `${selected.join(", ")} FROM ${delta} s WHERE ${OP} = ${Op.Update}`;
  const valuesOf = (row: string): Assignment[] => written.map((name) => [quoteName(name), `${row}.${quoteName(name)}`]);
  if (softDelete) {
    // A key can be deleted and come back in another spelling, as 1.0 and 1.00, which folding takes for two keys. The
    // alias is for a table that is itself called "excluded".
    return `INSERT INTO ${table} AS t (${columns}) SELECT DISTINCT ON (${key}) ${updated} ORDER BY ${key}, ${CURSOR} DESC
      ON CONFLICT ${keyDefinition(target)} DO UPDATE SET ${assignments(valuesOf("excluded"))}`;
  }
  // Nearly always every row is there. ON CONFLICT would lock each before updating it, which takes an eighth longer.
  // In the order of the index, the next row's pages are at hand.
  const matches = sameKey(dialect, target);
  const update = dialect.updateMatching(table, "t", valuesOf("s"), `(SELECT ${updated} ORDER BY ${key}) s`, matches);
  const found = `${INTERNAL_PREFIX}found`;
  return `WITH ${found} AS (${update} RETURNING 1) INSERT INTO ${table} (${columns}) SELECT ${updated}
    AND (SELECT count(*) FROM ${found}) < ${count} AND NOT EXISTS (SELECT FROM ${table} t WHERE ${matches})`;
}

/** MySQL's own upsert would also overwrite a row that clashes in a unique index of the user's. */
function updateOrInsertRows(dialect: Dialect, target: Target, delta: string, written: string[]): string[] {
  const { tables } = dialect;
  const [table, matches, updated] = [tables.name(target), sameKey(dialect, target), `s.${OP} = ${Op.Update}`];
  const values = written.map((name): Assignment => [tables.column(target, name), `s.${quoteName(name)}`]);
  const columns = namesWithOwn(target.columns).map((name) => `s.${quoteName(name)}`);
  const neverNull = target.keyMayBeNull ? dialect.rowId : tables.column(target, target.key[0]!);
  const missing = `SELECT ${columns.join(", ")} FROM ${delta} s LEFT JOIN ${table} t ON ${matches}
    WHERE ${updated} AND t.${neverNull} IS NULL`;
  return [
    dialect.updateMatching(table, "t", values, `${delta} s`, `${matches} AND ${updated}`),
    insertRows(dialect, target, target.columns, missing),
  ];
}

/** These hold for the changes of several batches too, in which a key can recur. */
function replaceRows(dialect: Dialect, target: Target, delta: string): string[] {
  const [key, columns] = [nameList(target.key), storedColumns(target)];
  const order = hasCursor(target) ? CURSOR : ORDINAL;
  const matches = target.key
    .map(quoteName)
    .map((name, place) => sameValue(dialect, target, place, `d.${name}`, `s.${name}`));
  const latest = `SELECT ${columnList(columns)} FROM ${delta} d
    SEMI JOIN (SELECT ${key}, max(${order}) AS ${order} FROM ${delta} GROUP BY ${key}) s
      ON ${matches.join(" AND ")} AND d.${order} = s.${order}
    WHERE ${OP} <> ${Op.Delete}`;
  return [
    ...carryKept(dialect, target, delta, "", `${sameKey(dialect, target)} AND s.${OP} = ${Op.Update}`),
    removeRows(dialect, target, delta, `<> ${Op.Insert}`),
    insertRows(dialect, target, columns, latest),
  ];
}

/** Gives the `rows`, as `s`, what the table's rows `t` hold in the columns that no longer get values. */
export function carryKept(
  dialect: Dialect,
  target: Target,
  rows: string,
  through: string,
  condition: string,
): string[] {
  const { tables } = dialect;
  if (target.kept.length === 0) return [];
  const values = target.kept.map(({ name }): Assignment => [quoteName(name), `t.${tables.column(target, name)}`]);
  return [dialect.updateMatching(rows, "s", values, `${through}${tables.name(target)} t`, condition)];
}

/** Takes absent values, and the originals of replaced ones, from the table's rows as they were. */
export function fillAbsent(dialect: Dialect, target: Target, delta: string, { absentColumns }: SplitChanges): string[] {
  if (absentColumns.size === 0) return [];
  const { tables } = dialect;
  const columns = target.columns.flatMap((column, index) =>
    absentColumns.has(column) ? { name: column.name, byFlag: `CASE substr(s.${ABSENT}, ${index + 1}, 1)` } : [],
  );
  const fields = columns.map(({ name, byFlag }) => `${byFlag} WHEN '1' THEN ${quoteText(name)} END`);
  const values = columns.map(({ name, byFlag }): Assignment => {
    const [column, stored] = [quoteName(name), `t.${tables.column(target, name)}`];
    const merged = `jsonb_strip_nulls(coalesce(${stored}, '{}') || coalesce(s.${column}, '{}'))`;
    const filled = name === OVERFLOW ? `nullif(${merged}, '{}')` : stored;
    return [column, `${byFlag} WHEN '0' THEN s.${column} ELSE ${filled} END`];
  });
  const notes = dialect.joinNotes(`s.${META}`, `t.${META}`, fields.join(", "));
  values.push([META, `CASE WHEN t.${META} IS NOT NULL OR s.${META} IS NOT NULL THEN ${notes} END`]);
  const atOrigin = sameKey(dialect, target, (_, index) => `s.${ORIGIN}${index}`);
  // A row with no origin has nulls in its place, which may be a key too.
  const condition = target.keyMayBeNull ? `${atOrigin} AND s.${ABSENT} IS NOT NULL` : atOrigin;
  return [dialect.updateMatching(delta, "s", values, `${tables.name(target)} t`, condition)];
}

function applyWithoutKey(
  dialect: Dialect,
  target: Target,
  delta: string,
  { ops }: SplitChanges,
  softDelete: boolean,
): string[] {
  const [second, third] = dialect.duplicate ? [`${delta}_2`, `${delta}_3`] : [delta, delta];
  const copies = [second, third].flatMap((copy) => dialect.duplicate?.(delta, copy) ?? []);
  const only = (table: string, op: Op): string => `(SELECT * FROM ${table} WHERE ${OP} = ${op}) changes`;
  const rows = (op: Op): Thrice => [only(delta, op), only(second, op), only(third, op)];
  const statements = copies.map(({ make }) => make);
  if (!softDelete) statements.push(deleteEqualRows(dialect, target, [delta, second, third]));
  if (softDelete && ops.has(Op.Before)) statements.push(deleteEqualRows(dialect, target, rows(Op.Before)));
  if (softDelete && ops.has(Op.Delete)) {
    const marks = [DELETED_AT, UPDATED_AT, CURSOR, EXTRACTED_AT];
    const values = marks.map((name, index): Assignment => [name, `s.carried_${index}`]);
    const pairs = `(${pairEqualRows(dialect, target, rows(Op.Delete), marks)}) s`;
    statements.push(
      dialect.updateMatching(dialect.tables.name(target), "t", values, pairs, `t.${dialect.rowId} = s.id`),
    );
  }
  return [...statements, ...copies.map(({ drop }) => drop)];
}
