import { expect, test } from "vitest";
import { routeTables } from "./routes.ts";

const route = (pattern, replacement, name = "users") =>
  routeTables([{ pattern, replacement }], [{ namespace: "shard1", name }])[0];

test("a pattern has to match the whole name", () => {
  expect(route("shard\\d\\.(.*)", "all.$1.v2")).toEqual({ route: 0, namespace: "all", name: "users.v2" });
  expect(route(".*\\.(?<table>.*)", "x_$<table>")).toEqual({ route: 0, name: "x_users" });
  expect(route("shard1|users", "x")).toBeUndefined();
});

test("a route that gives no name, or would take for ever, is refused", () => {
  expect(() => route(".*", "all.$1")).toThrow("Route 1 has no group for the $1");
  expect(() => route("(x)?.*", "all.$1")).toThrow("which is no name");
  expect(() => route("shard1\\.(a+)+b", "x", "a".repeat(60))).toThrow("Route 1 takes too long");
});
