import { isDeepStrictEqual } from "node:util";
import {
  CURSOR,
  DELETED_AT,
  type DeletionMark,
  EXTRACTED_AT,
  META,
  type PublishMode,
  quoteName,
  type Reshaping,
  storedColumns,
  type TableName,
  type Target,
} from "@rowtide/core";
import type { Dialect } from "./dialect.ts";
import { pairEqualRows } from "./equal-rows.ts";
import { carryKept } from "./merge.ts";
import {
  columnNamed,
  deleteAll,
  inShard,
  insertRows,
  instant,
  markAllDeleted,
  sameKey,
  sameValue,
} from "./table-statements.ts";
import { compareWithCopy } from "./versions.ts";

export interface Publication {
  readonly target: Target;
  readonly staging: TableName;
  readonly previous: Reshaping | null;
  readonly mode: PublishMode;
  readonly mark: DeletionMark;
  readonly extractedAt: string;
}

/** How to join the table's rows `t` to the staged rows `s` that stand for them: FROM items to put first, and a condition. */
interface Pairing {
  readonly through: string;
  readonly on: string;
}

/**
 * Makes staged rows the target's. A table that exists is refilled, not replaced: a rename would strand the user's
 * views, indexes and grants, and TRUNCATE would show readers an empty table.
 */
export function publish(dialect: Dialect, publication: Publication): string[] {
  const { target, previous: reshaping, mark, extractedAt } = publication;
  const { tables } = dialect;
  if (!reshaping) return tables.rename(publication.staging, target, extractedAt);

  const [table, staging] = [tables.name(target), tables.name(publication.staging)];
  const previous = reshaping.after;
  // Rows that are not versions were only a copy of the source.
  const mode = publication.mode === "add-versions" && !previous.versioned ? "replace" : publication.mode;
  const rekeys = keyShape(dialect, target) !== keyShape(dialect, previous);
  const statements = tables.reshape(reshaping);
  const pairing = mode === "append" || mode === "add-versions" ? null : pairRows(dialect, target, reshaping, staging);
  if (pairing) statements.push(...carryKept(dialect, target, staging, pairing.through, pairing.on));
  if (rekeys) statements.push(...tables.dropKey(previous));
  statements.push(...tables.alterColumns(target, previous, mode !== "replace" || target.shard !== undefined));
  if (mode === "replace") statements.push(deleteAll(dialect, target));
  if (mode === "mark-deleted") {
    const byKey = target.key.length > 0 && { through: "", on: sameKey(dialect, target) };
    // A key of a wider type is still the key, and a row that is back takes the place of its deleted self.
    for (const same of [(rekeys || !byKey) && pairing, byKey]) {
      if (same) statements.push(dialect.deleteMatching(table, same.through + staging, same.on));
    }
    statements.push(markAllDeleted(dialect, target, mark, extractedAt));
  }
  if (mode === "add-versions") {
    const keepsKey = isDeepStrictEqual(target.key, previous.key);
    statements.push(...compareWithCopy(dialect, target, staging, { mark, extractedAt, keepsKey }));
  }
  const columns = storedColumns(target);
  // The rows may have been staged over many commits, but become visible now.
  const values = [
    ...columns.map(({ name }) => quoteName(name)),
    `${instant(dialect, extractedAt)} AS ${EXTRACTED_AT}`,
    META,
  ];
  statements.push(
    insertRows(dialect, target, columns, `SELECT ${values.join(", ")} FROM ${staging}`),
    ...tables.drop(publication.staging),
  );
  return rekeys ? [...statements, ...tables.addKey(target)] : statements;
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
    const matches = key.map((name) => {
      const [held, staged] = dialect.asTexts(
        { sql: `t.${dialect.tables.column(target, name)}`, column: columnNamed(previous, name) },
        { sql: `s.${quoteName(name)}`, column: columnNamed(target, name) },
      );
      return previous.keyMayBeNull ? dialect.notDistinct(held, staged, { kind: "text" }) : `${held} = ${staged}`;
    });
    return {
      through: "",
      on: [...matches, inShard(target, "t."), ...(isShared(DELETED_AT) ? [`t.${DELETED_AT} IS NULL`] : [])].join(
        " AND ",
      ),
    };
  }
  if (!isShared(CURSOR) || shared.every(({ source }) => source === null)) return null;
  const identity = target.key.length > 0 ? target.key.map(quoteName) : [dialect.rowId];
  const table = { ...previous, shard: target.shard, columns: shared };
  const pairs = pairEqualRows(dialect, table, [staging, staging, staging], identity);
  const matches = identity.map((name, index) =>
    sameValue(dialect, target, index, `s.${name}`, `pairs.carried_${index}`),
  );
  return { through: `(${pairs}) pairs, `, on: [`t.${dialect.rowId} = pairs.id`, ...matches].join(" AND ") };
}

function keyShape(dialect: Dialect, target: Target): string {
  const { key, keyMayBeNull, keyedFrom, versioned } = target;
  return JSON.stringify([
    keyMayBeNull,
    keyedFrom,
    versioned,
    key.map((name) => [name, dialect.typeOf(columnNamed(target, name))]),
  ]);
}
