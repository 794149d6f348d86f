import {
  Batch,
  COPY_BATCH_BYTES,
  type Column,
  type Commit,
  type Condition,
  conditionSql,
  displayName,
  nowInMicroseconds,
  Op,
  quoteName,
  quoteTable,
  quoteText,
  type RowRange,
  RowtideError,
  type RunContext,
  type Snapshot,
  type Table,
  type TableName,
} from "@rowtide/core";
import { awaitAgent } from "./agent.ts";
import { describeTables } from "./catalog.ts";
import { Connection, type Server } from "./connection.ts";
import { type Page, Rewinder } from "./copy.ts";
import { RowShape } from "./rows.ts";

/** Db2 casts a quoted value to its column's type. */
function whereClause(condition: Condition): string {
  const like = (name: string, pattern: string): string => `${quoteName(name)} LIKE ${quoteText(pattern)} ESCAPE '\\'`;
  return ` WHERE ${conditionSql(condition, { column: quoteName, value: (_name, text) => quoteText(text), like })}`;
}

/** It holds nothing on the server. Tables without captured changes are read as they are by then. */
export async function openSnapshot(
  server: Server,
  { signal, log }: RunContext,
  names: readonly TableName[],
  positioned: boolean,
): Promise<Snapshot> {
  const connection = await Connection.open(server, signal);
  try {
    // In this order, no change after the position was captured under an earlier layout.
    const tables = await describeTables(connection, names);
    const position = positioned ? await awaitAgent(connection, log) : null;
    const commit: Commit = { time: nowInMicroseconds(), log: position ? [position.sequence] : [] };

    async function* pages(shape: RowShape, where: Condition | undefined): AsyncGenerator<Page> {
      const { table } = shape;
      const select = `SELECT ${shape.list} FROM ${quoteTable(table)}${where ? whereClause(where) : ""}`;
      if (!position || table.captureObstacle) {
        for await (const rows of connection.scan(select)) yield { rows };
      } else if (where && table.key.length === 0) {
        throw new RowtideError("DB2_NO_KEY", `${displayName(table)} has no key, so it cannot be backfilled in part.`, {
          hint: "Backfill it without a condition.",
        });
      } else yield* new Rewinder(server, connection, log, shape, position).pages(select, where !== undefined);
    }

    return {
      position,
      tables,
      async *read(table: Table, columns: readonly Column[], range?: RowRange): AsyncGenerator<Batch> {
        const shape = new RowShape(table, columns);
        let batch = new Batch(columns);
        for await (const { rows, late } of pages(shape, range?.where)) {
          for (const row of rows) {
            batch.startRow(Op.Read, commit);
            shape.write(batch, row, late);
          }
          if (batch.size < COPY_BATCH_BYTES) continue;
          yield batch;
          batch = new Batch(columns);
        }
        if (batch.rowCount > 0) yield batch;
      },
      close: () => connection.close(),
    };
  } catch (error) {
    await connection.close();
    throw error;
  }
}
