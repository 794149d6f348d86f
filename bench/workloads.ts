import type { TestDatabase } from "@rowtide/testkit";

export type SourceType = "postgres" | "mysql";

/** What a copy must agree with its source on. Every change moves one of these sums. */
export const SUMMARY = "SELECT concat(count(*), ' ', sum(id), ' ', sum(quantity)) AS summary FROM orders";

const ROWS_PER_STATEMENT = 100;

function series(type: SourceType, first: number, last: number): string {
  return type === "postgres" ? `generate_series(${first}, ${last}) AS seq` : `seq_${first}_to_${last} AS numbers`;
}

export function insertOrders(type: SourceType, first: number, last: number): string {
  const time =
    type === "postgres" ? "timestamptz '2026-01-01' + seq * interval '1 second'" : "from_unixtime(1767225600 + seq)";
  const hash = type === "postgres" ? "md5(seq::text)" : "md5(seq)";
  return `INSERT INTO orders SELECT seq, seq % 50000, seq % 900, seq % 7, seq % 10000 / 100.0, concat('state ', seq % 5),
    seq % 2 = 0, concat(${hash}, '@example.com'), concat(${hash}, ' "fragile" ', ${hash}), ${time}
    FROM ${series(type, first, last)}`;
}

export function ordersTable(type: SourceType): string {
  return `CREATE TABLE orders (id bigint PRIMARY KEY, customer_id int, product_id int, quantity int, price decimal(10,2),
    status varchar(20), gift boolean, email varchar(80), note text, placed_at ${type === "postgres" ? "timestamptz" : "datetime"})`;
}

/** Ten columns, about 180 bytes a row. */
export async function createOrders(db: TestDatabase, type: SourceType, rows: number): Promise<void> {
  await db.query(ordersTable(type));
  await db.query(insertOrders(type, 1, rows));
  if (type === "postgres") await db.query("VACUUM ANALYZE orders");
}

/** Three statements, which insert, update and delete `size` rows each. The round's last new id is `rows + (round + 1) * size`. */
export function changeRound(type: SourceType, rows: number, round: number, size: number): string[] {
  const range = (first: number): string => `id BETWEEN ${first} AND ${first + size - 1}`;
  const offset = round * size;
  return [
    insertOrders(type, rows + offset + 1, rows + offset + size),
    `UPDATE orders SET quantity = quantity + 1, status = 'sent' WHERE ${range(rows / 2 + offset)}`,
    `DELETE FROM orders WHERE ${range(offset + 1)}`,
  ];
}

/** Transactions of 100 rows that insert, update and delete in turn. */
export async function changeOrders(db: TestDatabase, type: SourceType, rows: number, changes: number): Promise<void> {
  for (let round = 0; round < changes / ROWS_PER_STATEMENT / 3; round++)
    for (const statement of changeRound(type, rows, round, ROWS_PER_STATEMENT)) await db.query(statement);
}
