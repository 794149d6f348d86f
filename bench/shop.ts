import { connectView, type TestDatabase, untilStreaming } from "@rowtide/testkit";
import { checkpoint, type Servers } from "./servers.ts";
import { GeneratedTable, orders, type Shape, type Table } from "./workloads.ts";

/** A view, with the layout of its result. */
export interface View extends Table {
  readonly sql: string;
  readonly inputs: readonly string[];
}

export const ENRICHED_ORDERS: View = {
  name: "enriched_orders",
  sql: `SELECT o.id AS order_id, u.email, p.name AS product, o.quantity, o.quantity * p.unit_price AS order_value
    FROM orders o JOIN users u ON u.id = o.customer_id JOIN products p ON p.id = o.product_id`,
  inputs: ["orders", "users", "products"],
  columns: [
    { name: "order_id", kind: "integer" },
    { name: "email", kind: "text" },
    { name: "product", kind: "text" },
    { name: "quantity", kind: "integer" },
    { name: "order_value", kind: "decimal" },
  ],
  key: ["order_id"],
};

/** Each of its two groups has half of all orders. */
export const GIFT_TOTALS: View = {
  name: "gift_totals",
  sql: "SELECT gift, sum(quantity) AS quantity FROM orders GROUP BY gift",
  inputs: ["orders"],
  columns: [
    { name: "gift", kind: "boolean" },
    { name: "quantity", kind: "integer" },
  ],
  key: ["gift"],
};

const ORDERS: Shape = {
  ...orders("postgres"),
  columns: orders("postgres").columns.filter(({ kind }) => kind !== "text"),
};

/** A source with orders, their users and products, and a destination for views of them. */
export interface Shop {
  readonly source: TestDatabase;
  readonly target: TestDatabase;
  readonly orders: GeneratedTable;
  /** Makes the view and syncs it continuously. Once it streams, gives the call that deletes both. */
  follow(view: View): Promise<() => Promise<void>>;
}

export async function openShop(servers: Servers, rows: number): Promise<Shop> {
  const { upstream, downstream, rowtide } = servers;
  const [source, target] = [await upstream.createDatabase(), await downstream.createDatabase()];
  const table = new GeneratedTable("postgres", rows, ORDERS);
  await table.create(source);
  await source.query(`
    CREATE TABLE users (id int PRIMARY KEY, email text NOT NULL);
    CREATE TABLE products (id int PRIMARY KEY, name text NOT NULL, unit_price numeric(10,2) NOT NULL);
    INSERT INTO users SELECT n, 'user' || n || '@example.com' FROM generate_series(0, 49999) n;
    INSERT INTO products SELECT n, 'product ' || n, 1 + n / 100.0 FROM generate_series(0, 899) n;
    ANALYZE users, products`);
  const configuration = { sourceType: "postgres", ...source.configuration };
  const { sourceId } = await rowtide.api("POST", "/sources", { name: source.name, configuration });

  async function follow({ name, sql, inputs }: View): Promise<() => Promise<void>> {
    const view = await rowtide.api("POST", "/views", { name, sql, inputs: inputs.map((name) => ({ sourceId, name })) });
    const id = await connectView(rowtide, view, { destinationType: "postgres", ...target.configuration });
    await untilStreaming(rowtide, id);
    await checkpoint(servers);
    return async () => {
      await rowtide.api("DELETE", `/connections/${id}`);
      await rowtide.api("DELETE", `/views/${view.viewId}`);
    };
  }
  return { source, target, orders: table, follow };
}
