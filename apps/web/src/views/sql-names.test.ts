import { expect, test } from "vitest";
import { spellingOf, tablesNamedIn } from "./sql-names.ts";

test.each([
  [
    "SELECT * FROM Orders o JOIN users u ON u.id = o.user_id LEFT JOIN shop.products p USING (id)",
    "orders users shop.products",
  ],
  [
    'select a, b from "Order ""Lines""", ONLY b x, "user" where a in (1, 2) group by a, b',
    '"Order ""Lines""" b "user"',
  ],
  ["select extract(year from at), a is distinct from b, trim(both from c) from t", "t"],
  ["select 'from a', E'\\' from b', $x$ from c $x$ -- from d\n /* from\ne */ from t", "t"],
  ["select * from (select * from a) x join (b join c on array[1, d] = e) on true, f", "a b c f"],
  ["with recent as (select * from a) select * from recent, jsonb_each(x) union all select * from a, b", "a b"],
  ["select * from a join a b on a.id = b.parent", "a"],
  ["select * from where", ""],
  ["select o. from a join public.", "a"],
])("%s reads %s", (sql, tables) => {
  expect(tablesNamedIn(sql).map(spellingOf).join(" ")).toBe(tables);
});
