import {
  ABSENT_CELL,
  Batch,
  type Column,
  CURSOR,
  DELETED_AT,
  EXTRACTED_AT,
  INTERNAL_PREFIX,
  META,
  type NetChanges,
  Op,
  OVERFLOW,
  quoteName,
  quoteTable,
  quoteText,
  type Target,
  UPDATED_AT,
} from "@rowtide/core";
import { deleteEqualRows, pairEqualRows } from "./equal-rows.ts";
import type { Dialect } from "./session.ts";
import { columnList, keyDefinition, sameKey } from "./table-statements.ts";

const OP = `${INTERNAL_PREFIX}op`;
/** A `1` for each column whose value is absent, and a `0` for the others. */
const ABSENT = `${INTERNAL_PREFIX}absent`;
const ORIGIN = `${INTERNAL_PREFIX}origin_`;
/** The order of changes that are not read from a log. Their mirror may have kept a cursor column from when they were. */
const ORDINAL = `${INTERNAL_PREFIX}ordinal`;

/** Net changes, split by the way that they reach the mirror. */
export interface SplitChanges {
  /** Loaded straight into it. */
  readonly inserts: Batch;
  /** Loaded into a temporary table, and applied from there. */
  readonly delta: Batch;
  readonly ops: ReadonlySet<Op>;
  readonly absentColumns: ReadonlySet<Column>;
}

export function splitChanges(target: Target, { batch, origins }: NetChanges, insertsDirectly: boolean): SplitChanges {
  const inserts = new Batch(target.columns, batch.data);
  const delta = new Batch(deltaColumns(target), batch.data);
  const isStamped = hasCursor(target);
  const ops = new Set<Op>();
  const absentColumns = new Set<Column>();
  for (let row = 0; row < batch.rowCount; row++) {
    const op = batch.ops[row] as Op;
    const direct = target.key.length === 0 ? op === Op.Insert || op === Op.Update : op === Op.Insert && insertsDirectly;
    const into = direct ? inserts : delta;
    into.startRowFrom(batch, row, op);
    for (let column = 0; column < batch.width; column++) into.addCell(batch, row, column);
    if (direct) continue;

    ops.add(op);
    if (!isStamped) addInteger(delta, batch.ordinals[row]!);
    addInteger(delta, op);
    const origin = origins.size > 0 ? origins.get(row) : undefined;
    if (origin) {
      const absent = target.columns.map(
        ({ name }, column) => name === OVERFLOW || batch.start(row, column) === ABSENT_CELL,
      );
      for (const [index, column] of target.columns.entries()) if (absent[index]) absentColumns.add(column);
      for (const text of [absent.map(Number).join(""), ...origin]) delta.addText(text);
    } else {
      for (let extra = 0; extra <= target.key.length; extra++) delta.addNull();
    }
  }
  return { inserts, delta, ops, absentColumns };
}

function addInteger(batch: Batch, value: number): void {
  const start = batch.data.length;
  batch.data.integer(value);
  batch.endCell(start);
}

function hasCursor({ columns }: Target): boolean {
  return columns.some(({ name }) => name === CURSOR);
}

function deltaColumns(target: Target): Column[] {
  return [
    ...target.columns,
    ...(hasCursor(target)
      ? []
      : [{ name: ORDINAL, type: { kind: "integer", bits: 64 }, sourceType: "bigint" } as const]),
    { name: OP, type: { kind: "integer", bits: 16 }, sourceType: "smallint" },
    { name: ABSENT, type: { kind: "text" }, sourceType: "text" },
    ...target.key.map((key, index) => ({ ...target.columns.find(({ name }) => name === key)!, name: ORIGIN + index })),
  ];
}

/** The statements that apply the temporary table `delta` to the mirror. */
export function applyDelta(
  dialect: Dialect,
  target: Target,
  delta: string,
  changes: SplitChanges,
  softDelete: boolean,
): string[] {
  if (target.key.length === 0) return applyWithoutKey(dialect, target, delta, changes, softDelete);
  const table = quoteTable(target);
  const statements = changes.absentColumns.size > 0 ? [fillAbsent(dialect, target, delta, changes.absentColumns)] : [];
  const remove = (which: string): string =>
    dialect.deleteMatching(table, delta, `${sameKey(target)} AND s.${OP} ${which}`);
  const key = target.key.map(quoteName).join(", ");

  if (dialect.declaresKeys) {
    const updated = `FROM ${delta} WHERE ${OP} = ${Op.Update}`;
    const columns = columnList(target.columns);
    const values = [...target.columns.map(({ name }) => name), EXTRACTED_AT, META]
      .filter((name) => softDelete || !target.key.includes(name))
      .map((name) => `${quoteName(name)} = excluded.${quoteName(name)}`);
    if (changes.ops.has(Op.Delete)) statements.push(remove(`= ${Op.Delete}`));
    if (changes.ops.has(Op.Update)) {
      // A key can be deleted and come back in another spelling, as 1.0 and 1.00, which folding takes for two keys.
      const rows = softDelete
        ? `DISTINCT ON (${key}) ${columns} ${updated} ORDER BY ${key}, ${CURSOR} DESC`
        : `${columns} ${updated}`;
      // The alias is for a table that is itself called "excluded".
      statements.push(`INSERT INTO ${table} AS t (${columns}) SELECT ${rows}
        ON CONFLICT ${keyDefinition(target)} DO UPDATE SET ${values.join(", ")}`);
    }
    return statements;
  }
  if (target.kept.length > 0) {
    const values = target.kept.map(({ name }) => `${quoteName(name)} = t.${quoteName(name)}`);
    statements.push(`UPDATE ${delta} s SET ${values.join(", ")} FROM ${table} t
      WHERE ${sameKey(target)} AND s.${OP} = ${Op.Update}`);
  }
  const columns = columnList([...target.columns, ...target.kept]);
  const order = hasCursor(target) ? CURSOR : ORDINAL;
  // These hold for the changes of several batches too, in which a key can recur.
  return [
    ...statements,
    remove(`<> ${Op.Insert}`),
    `INSERT INTO ${table} (${columns}) SELECT ${columns} FROM ${delta}
      SEMI JOIN (SELECT ${key}, max(${order}) AS ${order} FROM ${delta} GROUP BY ${key}) USING (${key}, ${order})
      WHERE ${OP} <> ${Op.Delete}`,
  ];
}

/** Takes absent values, and the originals of replaced ones, from the mirror's rows as they were. */
function fillAbsent(dialect: Dialect, target: Target, delta: string, absent: ReadonlySet<Column>): string {
  const columns = target.columns.flatMap((column, index) =>
    absent.has(column) ? { name: column.name, ifAbsent: `CASE substr(s.${ABSENT}, ${index + 1}, 1) WHEN '1'` } : [],
  );
  const fields = columns.map(({ name, ifAbsent }) => `${ifAbsent} THEN ${quoteText(name)} END`);
  const values = columns.map(({ name, ifAbsent }) => {
    const column = quoteName(name);
    const merged = `jsonb_strip_nulls(coalesce(t.${column}, '{}') || coalesce(s.${column}, '{}'))`;
    const held = name === OVERFLOW ? `nullif(${merged}, '{}')` : `t.${column}`;
    return `${column} = ${ifAbsent} THEN ${held} ELSE s.${column} END`;
  });
  const notes = dialect.joinNotes(`s.${META}`, `t.${META}`, fields.join(", "));
  values.push(`${META} = CASE WHEN t.${META} IS NULL THEN s.${META} ELSE ${notes} END`);
  const atOrigin = sameKey(target, (_, index) => ORIGIN + index);
  return `UPDATE ${delta} s SET ${values.join(", ")} FROM ${quoteTable(target)} t WHERE ${atOrigin}`;
}

function applyWithoutKey(
  dialect: Dialect,
  target: Target,
  delta: string,
  { ops }: SplitChanges,
  softDelete: boolean,
): string[] {
  if (!softDelete) return [deleteEqualRows(dialect, target, delta)];
  const rows = (op: Op): string => `(SELECT * FROM ${delta} WHERE ${OP} = ${op}) changes`;
  const statements = ops.has(Op.Before) ? [deleteEqualRows(dialect, target, rows(Op.Before))] : [];
  if (ops.has(Op.Delete)) {
    const marks = [DELETED_AT, UPDATED_AT, CURSOR, EXTRACTED_AT];
    statements.push(`UPDATE ${quoteTable(target)} t SET ${marks.map((name, index) => `${name} = s.carried_${index}`).join(", ")}
      FROM (${pairEqualRows(dialect, target, rows(Op.Delete), marks)}) s WHERE t.${dialect.rowId} = s.id`);
  }
  return statements;
}
