import {
  CURSOR,
  DELETED_AT,
  type DeletionMark,
  EXTRACTED_AT,
  META,
  type PublishMode,
  quoteName,
  quoteTable,
  quoteText,
  type Reshaping,
  type TableName,
  type Target,
} from "@rowtide/core";
import { pairEqualRows } from "./equal-rows.ts";
import type { Dialect } from "./session.ts";
import {
  addKey,
  alterColumns,
  columnList,
  deleteAll,
  dropKey,
  freeKeyName,
  inShard,
  markAllDeleted,
  reshape,
  sameKey,
} from "./table-statements.ts";

export interface Publication {
  readonly target: Target;
  readonly staging: TableName;
  readonly previous: Reshaping | null;
  readonly mode: PublishMode;
  readonly mark: DeletionMark;
  readonly extractedAt: string;
}

/** How to join the table's rows `t` to the staged rows `s` that stand for them: further FROM items, and a condition. */
interface Pairing {
  readonly through: string;
  readonly on: string;
}

/**
 * Makes staged rows the target's. A table that exists is refilled, not replaced: a rename would strand the user's
 * views, indexes and grants, and TRUNCATE would show readers an empty table.
 */
export function publish(dialect: Dialect, publication: Publication): string[] {
  const { target, previous: reshaping, mode, mark, extractedAt } = publication;
  const [table, staging] = [quoteTable(target), quoteTable(publication.staging)];
  if (!reshaping) {
    const rename = `ALTER TABLE ${staging} RENAME TO ${quoteName(target.name)}`;
    return [rename, ...freeKeyName(dialect, target, extractedAt), ...addKey(dialect, target)];
  }

  const previous = reshaping.after;
  const rekeys = keyShape(dialect, target) !== keyShape(dialect, previous);
  const pairing = mode === "append" ? null : pairRows(dialect, target, reshaping, staging);
  const statements = reshape(dialect, reshaping);
  if (pairing && target.kept.length > 0) {
    const values = target.kept.map(({ name }) => `${quoteName(name)} = t.${quoteName(name)}`).join(", ");
    statements.push(`UPDATE ${staging} s SET ${values} FROM ${table} t${pairing.through} WHERE ${pairing.on}`);
  }
  if (rekeys) statements.push(...dropKey(dialect, previous));
  statements.push(...alterColumns(dialect, target, previous, mode !== "replace" || target.shard !== undefined));
  if (mode === "replace") statements.push(deleteAll(target));
  if (mode === "mark-deleted") {
    const sameRows = target.key.length > 0 && !rekeys ? { through: "", on: sameKey(target) } : pairing;
    if (sameRows) statements.push(`DELETE FROM ${table} t USING ${staging} s${sameRows.through} WHERE ${sameRows.on}`);
    // A key of a wider type is still the key, and a row that is back takes the place of its deleted self.
    if (rekeys && target.key.length > 0)
      statements.push(`DELETE FROM ${table} t USING ${staging} s WHERE ${sameKey(target)}`);
    statements.push(markAllDeleted(target, mark, extractedAt));
  }
  const columns = [...target.columns, ...target.kept];
  // The rows may have been staged over many commits, but become visible now.
  const values = [
    ...columns.map(({ name }) => quoteName(name)),
    `${quoteText(extractedAt)}::timestamptz AS ${EXTRACTED_AT}`,
    META,
  ];
  statements.push(
    `INSERT INTO ${table} (${columnList(columns)}) SELECT ${values.join(", ")} FROM ${staging}`,
    `DROP TABLE ${staging}`,
  );
  return rekeys ? [...statements, ...addKey(dialect, target)] : statements;
}

/** By a key that both have values for, or else by all the columns that they do. Null if there is nothing to go by. */
function pairRows(
  dialect: Dialect,
  target: Target,
  { after: previous, successions }: Reshaping,
  staging: string,
): Pairing | null {
  const emptied = successions.map(({ column }) => column.name);
  const filled = new Set(previous.columns.map(({ name }) => name).filter((name) => !emptied.includes(name)));
  const shared = target.columns.filter(({ name }) => filled.has(name));
  const isShared = (name: string): boolean => shared.some((column) => column.name === name);
  const key = [previous.key, target.key].find((key) => key.length > 0 && key.every(isShared));
  if (key) {
    // As text, since the key's type may be what changed.
    const matches = key.map((name) => `t.${quoteName(name)}::text = s.${quoteName(name)}::text`);
    return {
      through: "",
      on: [...matches, inShard(target, "t."), ...(isShared(DELETED_AT) ? [`t.${DELETED_AT} IS NULL`] : [])].join(
        " AND ",
      ),
    };
  }
  if (!isShared(CURSOR) || shared.every(({ source }) => source === null)) return null;
  const { rowId } = dialect;
  const pairs = pairEqualRows(dialect, { ...target, columns: shared }, staging, [rowId]);
  return { through: `, (${pairs}) pairs`, on: `t.${rowId} = pairs.id AND s.${rowId} = pairs.carried_0` };
}

function keyShape(dialect: Dialect, { key, keyedFrom, columns, kept }: Target): string {
  const typeOf = (name: string): string =>
    dialect.typeOf([...columns, ...kept].find((column) => column.name === name)!);
  return JSON.stringify([keyedFrom, key.map((name) => [name, typeOf(name)])]);
}
