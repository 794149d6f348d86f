import {
  Batch,
  CURSOR,
  DELETED_AT,
  type DeletionMark,
  EXTRACTED_AT,
  INTERNAL_PREFIX,
  Op,
  placesOf,
  quoteName,
  type Reshaping,
  type Target,
  type TargetColumn,
  UPDATED_AT,
  VALID_FROM,
  VALID_TO,
} from "@rowtide/core";
import { OP, type SplitChanges } from "./delta.ts";
import type { Assignment, Dialect } from "./dialect.ts";
import { notesOf, sourceValues } from "./equal-rows.ts";
import { fillAbsent } from "./merge.ts";
import { columnNamed, insertRows, instant, isLive, nameList, namesWithOwn, sameKey } from "./table-statements.ts";

const VALIDITY: readonly TargetColumn[] = [VALID_FROM, VALID_TO].map((name) => ({
  name,
  type: { kind: "timestamptz" },
  sourceType: "timestamptz",
  source: null,
}));

const [NTH, START, END, GONE] = ["nth", "start", "end", "gone"].map((name) => INTERNAL_PREFIX + name);
/** PostgreSQL takes a temporary table for hundreds of rows, and would read a whole history to join them. This says few. */
const ANY_CHANGE = `s.${OP} IN (${Op.Read}, ${Op.Insert}, ${Op.Update}, ${Op.Delete})`;

/** The table that holds a target: with the two columns that date its versions, if it has any. */
export function withValidity(target: Target): Target {
  return target.versioned ? { ...target, keyedFrom: undefined, columns: [...target.columns, ...VALIDITY] } : target;
}

export function reshapingWithValidity(reshaping: Reshaping): Reshaping {
  return { ...reshaping, before: withValidity(reshaping.before), after: withValidity(reshaping.after) };
}

/** The rows for a table `withValidity`, each valid from its commit on. */
export function datedRows(table: Target, rows: Batch): Batch {
  if (!table.versioned) return rows;
  const time = table.columns.findIndex(({ name }) => name === UPDATED_AT);
  const latestOf = latestOfKey(table, rows);
  const dated = new Batch(table.columns, rows.data, rows.rowCount);
  for (let row = 0; row < rows.rowCount; row++) {
    dated.addRow(rows, row);
    dated.addCell(rows, latestOf(row), time);
    dated.addNull();
  }
  if (rows.sharedFrom <= time) dated.sharedFrom = rows.sharedFrom;
  return dated;
}

/** Commit times can step back. Called for each row in turn, it gives the row of that key with the latest so far. */
function latestOfKey({ key }: Target, rows: Batch): (row: number) => number {
  const { commits } = rows;
  if (commits.every(({ time }, row) => row === 0 || time >= commits[row - 1]!.time)) return (row) => row;
  const places = placesOf(key, rows.columns);
  const latest = new Map<string, number>();
  return (row) => {
    const id = JSON.stringify(places.map((column) => rows.text(row, column)));
    const earlier = latest.get(id) ?? row;
    if (commits[earlier]!.time > commits[row]!.time) return earlier;
    latest.set(id, row);
    return row;
  };
}

/** The statements that turn each change in the temporary table `delta` into a version, or the end of one. */
export function applyVersions(dialect: Dialect, table: Target, delta: string, changes: SplitChanges): string[] {
  const key = table.key.map((name) => ({ sql: quoteName(name), column: columnNamed(table, name) }));
  // A change of key can be one of spelling alone, as from 1.0 to 1.00. Its delete then comes first.
  const window = `PARTITION BY ${dialect.partition(key)} ORDER BY ${CURSOR}, ${OP} DESC`;
  const numbered = `(SELECT ${nameList(table.key)}, ${VALID_FROM}, ${DELETED_AT}, ${EXTRACTED_AT},
    row_number() OVER (${window}) AS ${NTH} FROM ${delta})`;
  const started = `SELECT d.*, ${dialect.latestSoFar(VALID_FROM, window)} AS ${START} FROM ${delta} d`;
  const ended = `SELECT d.*, lead(${START}) OVER (${window}) AS ${END}, lead(${DELETED_AT}) OVER (${window}) AS ${GONE}
    FROM (${started}) d`;
  const computed = new Map([
    [VALID_FROM, START],
    [VALID_TO, END],
    [DELETED_AT, GONE],
  ]);
  const values = namesWithOwn(table.columns).map((name) => computed.get(name) ?? quoteName(name));
  return [
    ...fillAbsent(dialect, table, delta, changes),
    ...(changes.ops.has(Op.Read) ? [dropUnchanged(dialect, table, delta, `t.${OP} = ${Op.Read}`)] : []),
    ...startAfterEarlier(dialect, table, delta, ANY_CHANGE, `s.${OP} IN (${Op.Read}, ${Op.Insert})`),
    endCurrent(dialect, table, numbered, `s.${NTH} = 1`, `s.${EXTRACTED_AT}`),
    insertRows(
      dialect,
      table,
      table.columns,
      `SELECT ${values.join(", ")} FROM (${ended}) d WHERE ${OP} <> ${Op.Delete}`,
    ),
  ];
}

/**
 * Ends the versions of the rows that a staged copy lacks or has otherwise, and leaves in staging only the rows that
 * start one. Under a new key, every row does.
 */
export function compareWithCopy(
  dialect: Dialect,
  table: Target,
  staging: string,
  { mark, extractedAt, keepsKey }: { mark: DeletionMark; extractedAt: string; keepsKey: boolean },
): string[] {
  const vanished = `NOT EXISTS (SELECT 1 FROM ${staging} s WHERE ${sameKey(dialect, table)})`;
  return [
    `${endAll(dialect, table, mark, extractedAt)} AND ${vanished}`,
    ...(keepsKey ? [dropUnchanged(dialect, table, staging, "true")] : []),
    ...startAfterEarlier(dialect, table, staging, "true", "true"),
    endCurrent(dialect, table, staging, "true", instant(dialect, extractedAt)),
  ];
}

/** Ends every current version `t`, as a delete would. */
export function endAll(dialect: Dialect, table: Target, mark: DeletionMark, extractedAt: string): string {
  const time = instant(dialect, mark.time);
  return `UPDATE ${dialect.tables.name(table)} t SET ${VALID_TO} = greatest(${VALID_FROM}, ${time}),
    ${DELETED_AT} = ${time}, ${EXTRACTED_AT} = ${instant(dialect, extractedAt)} WHERE ${isLive(table, "t.")}`;
}

/** Removes from `rows` those that say what their key's current version does. */
function dropUnchanged(dialect: Dialect, table: Target, rows: string, which: string): string {
  const { tables } = dialect;
  const arrived = (name: string): string => `t.${quoteName(name)}`;
  const stored = (name: string): string => `s.${tables.column(table, name)}`;
  const same = `${dialect.content([...sourceValues(table, arrived), notesOf("t.")])}
    = ${dialect.content([...sourceValues(table, stored), notesOf("s.")])}`;
  return dialect.deleteMatching(
    rows,
    tables.name(table),
    `${which} AND ${sameKey(dialect, table, arrived, "s")} AND ${same}`,
  );
}

/**
 * A copy's time comes from another clock than a commit's, and MariaDB's commits have whole seconds. So a version may
 * have to start later than its time says. Only the `returning` rows can have a key whose versions have all ended.
 */
function startAfterEarlier(dialect: Dialect, table: Target, rows: string, all: string, returning: string): string[] {
  const name = dialect.tables.name(table);
  const anyVersion = sameKey(dialect, { ...table, versioned: undefined });
  const endedLater = `FROM ${name} t WHERE ${anyVersion} AND t.${VALID_TO} > s.${VALID_FROM}`;
  const startedLater = `${all} AND ${sameKey(dialect, table)} AND t.${VALID_FROM} > s.${VALID_FROM}`;
  return [
    dialect.updateMatching(rows, "s", [[VALID_FROM, `t.${VALID_FROM}`]], `${name} t`, startedLater),
    `UPDATE ${rows} s SET ${VALID_FROM} = (SELECT max(t.${VALID_TO}) ${endedLater})
      WHERE ${returning} AND EXISTS (SELECT 1 ${endedLater})`,
  ];
}

function endCurrent(dialect: Dialect, table: Target, rows: string, which: string, extractedAt: string): string {
  const values: Assignment[] = [
    [VALID_TO, `s.${VALID_FROM}`],
    [DELETED_AT, `s.${DELETED_AT}`],
    [EXTRACTED_AT, extractedAt],
  ];
  const condition = `${sameKey(dialect, table)} AND ${which}`;
  return dialect.updateMatching(dialect.tables.name(table), "t", values, `${rows} s`, condition);
}
