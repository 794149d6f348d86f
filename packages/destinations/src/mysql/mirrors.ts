import { type Mirrors, quoteName, quoteTable, quoteText, type Target } from "@rowtide/core";
import { identityOf, printedWriter, selectRows } from "@rowtide/mysql";
import { type Adopter, adoptTable, type ColumnChange, type FoundColumn } from "../sql/adoption.ts";
import { andNotes, NO_COMMIT, selectMirror, withNotes } from "../sql/mirrors.ts";
import type { SqlSession } from "../sql/session.ts";
import { enforceLimits } from "../values/limits.ts";
import { PRIMARY, type StoredColumn } from "./catalog.ts";
import { tableOptions } from "./definitions.ts";
import { mysqlDialect } from "./dialect.ts";
import type { SessionParts } from "./session.ts";
import { limitsOf } from "./types.ts";

type Found = FoundColumn & StoredColumn;

export function mysqlMirrors(parts: SessionParts, session: SqlSession, database: string, collation: string): Mirrors {
  const { connection, catalog, books, tables } = parts;
  const adopter: Adopter<Found> = {
    ...{ dialect: mysqlDialect(tables, quoteName(database)), session, books },
    async describe(target) {
      const [table] = await connection.query(`SELECT 1 FROM information_schema.tables WHERE table_type = 'BASE TABLE'
        AND table_schema = ${quoteText(target.namespace)} AND table_name = ${quoteText(target.name)}`);
      const columns = table ? await catalog.columns(target) : [];
      if (columns.length === 0) return [];
      const indexes = await catalog.indexes(target);
      return columns.map((column) => ({
        ...column,
        isPinned: [...indexes.values()].flat().includes(column.name),
        isInPrimaryKey: indexes.get(PRIMARY)?.includes(column.name) ?? false,
      }));
    },
    // Each of these commits by itself, and can be done again after a crash.
    async alter(target, changes) {
      const emptied = changes.filter(({ values }) => values === "dropped").map(({ found }) => found!);
      await catalog.alter(
        target,
        emptied.map((found) => `MODIFY ${definition(found, found.type, found.collation)}`),
      );
      const nulls = emptied.map(({ name }) => `${quoteName(name)} = NULL`);
      if (nulls.length > 0) await connection.query(`UPDATE ${quoteTable(target)} SET ${nulls.join(", ")}`);
      const actions = changes.flatMap((change) => actionOf(target, change, collation));
      await catalog.alter(target, [...actions, tableOptions(collation)]);
      // The commit then sees to the key, as it does after any change of columns.
      return tables.alterColumns(target, target, true);
    },
  };
  return {
    open: (target) => ({
      target,
      conform: (batch) => enforceLimits(batch, target, limitsOf),
      read(request) {
        const columns = andNotes(request.columns);
        const sql = selectMirror(
          target,
          columns.map(({ name }) => quoteName(name)),
          request,
        );
        const writers = columns.map(({ type }) => printedWriter(type));
        return withNotes(selectRows(connection, sql, { table: target, columns, writers, commit: NO_COMMIT }));
      },
    }),
    identify: () => identityOf(connection),
    adopt: (target, softDelete) => adoptTable(adopter, target, softDelete),
  };
}

function actionOf(target: Target, change: ColumnChange & { found?: Found }, ownCollation: string): string[] {
  const { name, type, found, values } = change;
  if (!found) return [`ADD COLUMN ${quoteName(name)} ${type}`];
  const isWritten = !target.kept.some((column) => column.name === name);
  // Keys must differ by their bytes, and two binary collations cannot be mixed.
  const collationStays =
    !isWritten || (!target.key.includes(name) && /^utf8mb4_(?!.*bin$)/.test(found.collation ?? ""));
  const collation = /CHAR|TEXT/.test(type) ? (collationStays ? found.collation : ownCollation) : null;
  const stays = !values && collation === found.collation && (found.isNullable || found.isInPrimaryKey);
  return stays ? [] : [`MODIFY ${definition(found, type, collation)}`];
}

function definition({ name, isInPrimaryKey, comment }: Found, type: string, collation: string | null): string {
  const collate = collation ? ` COLLATE ${collation}` : "";
  return `${quoteName(name)} ${type}${collate} ${isInPrimaryKey ? "NOT " : ""}NULL COMMENT ${quoteText(comment)}`;
}
