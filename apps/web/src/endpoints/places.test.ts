import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { placeOf, readingOf } from "./places.ts";

const duckdb = (path) => ({ id: "", name: "", type: "duckdb", configuration: { destination_path: path } });

test.each([
  ["/a/shop.duckdb", "/data/a/shop.duckdb"],
  ["./a//shop.duckdb", "/data/a/shop.duckdb"],
  ["/local/shop.duckdb", "/data/shop.duckdb"],
  ["local/shop.duckdb", "/data/local/shop.duckdb"],
])("the path %s is shown as %s", (path, place) => {
  expect(placeOf(duckdb(path), "/data")).toBe(place);
});

test("a shell takes the path in a command as one word", () => {
  const name = `it's "$(echo x)" *.duckdb`;
  const { command } = readingOf({ holder: "", command: "duckdb -readonly {place}" }, duckdb(name), "/my data");
  const words = execFileSync("sh", ["-c", `printf '%s|' ${command}`], { encoding: "utf8" });
  expect(words).toBe(`duckdb|-readonly|/my data/${name}|`);
});

test("a webhook is shown by its host, since the rest of its address may hold a token", () => {
  const webhook = {
    id: "",
    name: "",
    type: "webhook",
    configuration: { url: "https://example.com:8443/in/t0ken?k=1" },
  };
  expect(placeOf(webhook, "/data")).toBe("example.com:8443");
});
