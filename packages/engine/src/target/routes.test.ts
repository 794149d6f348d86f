import { expect, test } from "vitest";
import { routeTables } from "./routes.ts";

const route = (pattern, replacement, name = "users") =>
  routeTables([{ pattern, replacement }], [{ namespace: "shard1", name }])[0];

test("a pattern has to match the whole name", () => {
  expect(route("shard\\d\\.(.*)", "all.$1.v2")).toEqual({ route: 0, namespace: "all", name: "users.v2" });
  expect(route(".*\\.(?<table>.*)", "x_$<table>")).toEqual({ route: 0, name: "x_users" });
  expect(route("shard1|users", "x")).toBeUndefined();
});

test("a replacement means what it does in JavaScript", () => {
  const pattern = "(?<shard>.*?)(\\d)\\.(x)?(.*)";
  for (const replacement of ["$4_$2", "$21", "$04", "$<shard>$3$$1", "$4$", "$x$4"]) {
    expect(route(pattern, replacement).name).toBe("shard1.users".replace(new RegExp(pattern), replacement));
  }
  expect(route("s.*", "all.$&")).toMatchObject({ name: "shard1.users" });
  expect(route("shard1.(.)(.*)", "$2$1", "😀\nb")).toMatchObject({ name: "\nb😀" });
});

test("patterns that would make a backtracking matcher run for years are simply answered", () => {
  for (const pattern of ["shard1\\.(a+)+b", "shard1\\.(a|aa)*b", "shard1(.*a){20}b"]) {
    expect(route(pattern, "x", "a".repeat(256))).toBeUndefined();
    expect(route(pattern, "x", `${"a".repeat(256)}b`)).toMatchObject({ name: "x" });
  }
});

test("a route that gives no name, or cannot be matched in linear time, is refused", () => {
  expect(() => route(".*", "all.$1")).toThrow("Route 1 has no group for the $1");
  expect(() => route("(x)?.*", "all.$1")).toThrow("which is no name");
  expect(() => route(".*", "$<constructor>")).toThrow("has no group");
  for (const pattern of ["(a)\\1", "(?!a).*", "(?<=a)b", "(a{1000}){1000}", "("]) {
    expect(() => route(pattern, "x")).toThrow("Route 1 has a pattern that cannot be used");
  }
  for (const pattern of ["a{1000}".repeat(100), "a".repeat(1025)])
    expect(() => route(pattern, "x")).toThrow("too large");
});
