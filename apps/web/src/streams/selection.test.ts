import { expect, test } from "vitest";
import { APPEND, MIRROR } from "./modes.ts";
import { withHash, withMode } from "./selection.ts";

const REFRESH = "full_refresh_overwrite";
const table = {
  syncModes: [MIRROR, APPEND, REFRESH],
  sourceDefinedCursorField: true,
  defaultCursorField: ["_ab_cdc_cursor"],
  sourceDefinedPrimaryKey: [["id"]],
  columns: [{ name: "id" }, { name: "total" }],
};
const orders = { namespace: "public", name: "orders" };

test.each([[["total"]], [["id", "total"]]])("the chosen columns %j stay a list when the mode changes", (columns) => {
  expect(withMode(table, { ...orders, syncMode: REFRESH, columns }, MIRROR).columns).toEqual(["id", "total"]);
});

test("starting at the present lasts as long as the stream reads the log", () => {
  const choice = { ...orders, syncMode: MIRROR, initialCopy: false };
  expect(withMode(table, choice, APPEND).initialCopy).toBe(false);
  expect(withMode(table, choice, REFRESH).initialCopy).toBeUndefined();
});

test("hashing a column of many streams passes over those that lack it, or hash it already", () => {
  const hashed = withHash(table, orders, "total");
  expect(hashed.mappers).toEqual([{ type: "hashing", mapperConfiguration: { targetField: "total" } }]);
  expect(withHash(table, hashed, "total")).toBe(hashed);
  expect(withHash(table, orders, "email")).toBe(orders);
});

test("setting the mode of many streams passes over an outbox", () => {
  const choice = { ...orders, syncMode: APPEND, outbox: {} };
  expect(withMode(table, choice, REFRESH)).toBe(choice);
});
