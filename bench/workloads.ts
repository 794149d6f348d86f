import type { TestDatabase } from "@rowtide/testkit";

export type SourceType = "postgres" | "mysql";

export interface Column {
  readonly name: string;
  /** How its values are brought to one text in all databases, to be compared. */
  readonly kind: "integer" | "decimal" | "boolean" | "time" | "text" | "json";
}

export interface Table {
  readonly name: string;
  readonly columns: readonly Column[];
  readonly key: readonly string[];
}

/** Rows to copy, and then a backlog of changes to them. */
export interface Workload {
  readonly name: string;
  readonly source: SourceType;
  readonly tables: readonly Table[];
  /** How many changes the backlog has, and how many of them are deletes. */
  readonly changes: number;
  readonly deletes: number;
  create(db: TestDatabase): Promise<void>;
  change(db: TestDatabase): Promise<void>;
  /** Run in each destination after the copy. */
  readonly indexes?: string;
  /** The server that is behind a slow network. A baseline has only one link, which is then the slow one. */
  readonly distant?: "source" | "destination";
}

export interface GeneratedColumn extends Column {
  readonly type: string;
  /** An expression of the row's number, `seq`. */
  readonly value: string;
}

/** A table that is made of the numbers from 1 up. It has a `quantity`, which its updates raise. */
export interface Shape {
  readonly columns: readonly GeneratedColumn[];
  readonly key: readonly string[];
  /** The condition for the rows with these numbers. */
  where(first: number, last: number): string;
}

const ROWS_PER_TRANSACTION = 100;
const CHANGES_PER_ROW = 0.45;

export function orders(source: SourceType): Shape {
  const isPostgres = source === "postgres";
  const hash = "md5(concat(seq))";
  const time = isPostgres ? "timestamptz '2026-01-01' + seq * interval '1 second'" : "from_unixtime(1767225600 + seq)";
  return {
    columns: [
      { name: "id", kind: "integer", type: "bigint", value: "seq" },
      { name: "customer_id", kind: "integer", type: "int", value: "seq % 50000" },
      { name: "product_id", kind: "integer", type: "int", value: "seq % 900" },
      { name: "quantity", kind: "integer", type: "int", value: "seq % 7" },
      { name: "price", kind: "decimal", type: "decimal(10,2)", value: "seq % 10000 / 100.0" },
      { name: "status", kind: "text", type: "varchar(20)", value: "concat('state ', seq % 5)" },
      { name: "gift", kind: "boolean", type: "boolean", value: "seq % 2 = 0" },
      { name: "email", kind: "text", type: "varchar(80)", value: `concat(${hash}, '@example.com')` },
      { name: "note", kind: "text", type: "text", value: `concat(${hash}, ' "fragile" ', ${hash})` },
      { name: "placed_at", kind: "time", type: isPostgres ? "timestamptz" : "datetime", value: time },
    ],
    key: ["id"],
    where: (first, last) => `id BETWEEN ${first} AND ${last}`,
  };
}

/** The statements that make and change one table of a shape. */
export class GeneratedTable implements Table {
  readonly name: string;
  readonly columns: readonly GeneratedColumn[];
  readonly key: readonly string[];
  readonly rows: number;
  private readonly source: SourceType;
  private readonly shape: Shape;

  constructor(source: SourceType, rows: number, shape = orders(source), name = "orders") {
    this.name = name;
    this.columns = shape.columns;
    this.key = shape.key;
    this.source = source;
    this.shape = shape;
    this.rows = rows;
  }

  async create(db: TestDatabase): Promise<void> {
    const columns = this.columns.map(({ name, type }) => `${name} ${type}`);
    const charset = this.source === "mysql" ? "CHARSET utf8mb4" : "";
    await db.query(`CREATE TABLE ${this.name} (${columns}, PRIMARY KEY (${this.key})) ${charset}`);
    await db.query(this.insert(1, this.rows));
    if (this.source === "postgres") await db.query(`VACUUM ANALYZE ${this.name}`);
  }

  insert(first: number, last: number): string {
    const series =
      this.source === "postgres" ? `generate_series(${first}, ${last}) AS seq` : `seq_${first}_to_${last} AS numbers`;
    return `INSERT INTO ${this.name} SELECT ${this.columns.map(({ value }) => value)} FROM ${series}`;
  }

  update(first: number, last: number): string {
    return `UPDATE ${this.name} SET quantity = quantity + 1 WHERE ${this.shape.where(first, last)}`;
  }

  /** Three statements, which insert, update and delete `size` rows each. The last new row is `rows + (round + 1) * size`. */
  changeRound(round: number, size: number): string[] {
    const [offset, middle] = [round * size, Math.floor(this.rows / 2)];
    return [
      this.insert(this.rows + offset + 1, this.rows + offset + size),
      this.update(middle + offset, middle + offset + size - 1),
      `DELETE FROM ${this.name} WHERE ${this.shape.where(offset + 1, offset + size)}`,
    ];
  }
}

/** Each statement is a transaction. */
export async function runAll(db: TestDatabase, source: SourceType, statements: readonly string[]): Promise<void> {
  if (source === "postgres") await db.query("SET synchronous_commit = off");
  for (const statement of statements) await db.query(statement);
  if (source === "postgres") await db.query("RESET synchronous_commit");
}

/** Tables of one shape, and a backlog of transactions of 100 rows that insert, update and delete in turn. */
export function generated(name: string, source: SourceType, rows: number, shape = orders(source), count = 1): Workload {
  const each = Math.ceil(rows / count);
  const tables = Array.from(
    { length: count },
    (_, index) => new GeneratedTable(source, each, shape, count === 1 ? "orders" : `orders_${index}`),
  );
  const deletes = Math.ceil((each * CHANGES_PER_ROW) / 3);
  const size = Math.min(ROWS_PER_TRANSACTION, deletes);
  const rounds = Array.from({ length: Math.floor(deletes / size) }, (_, round) => round);
  return {
    name,
    source,
    tables,
    changes: 3 * rounds.length * size * count,
    deletes: rounds.length * size * count,
    async create(db) {
      for (const table of tables) await table.create(db);
    },
    change: (db) =>
      runAll(
        db,
        source,
        rounds.flatMap((round) => tables.flatMap((table) => table.changeRound(round, size))),
      ),
  };
}
