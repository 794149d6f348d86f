import { expect, test } from "vitest";
import { configurationAt, nameAt } from "./addresses.ts";

const at = (address, role = "source") => configurationAt(address, role, () => undefined);
const URL = "postgresql://app:p%40ss%2Fword@[::1]:6543/shop?sslmode=require";

test.each([
  URL,
  ` ${URL}\r\n`,
  `"${URL}"`,
  `jdbc:${URL}`,
  `DATABASE_URL=${URL}`,
  `export DATABASE_URL='${URL}'`,
  `"DATABASE_URL=${URL}"`,
  `spring.datasource.url = jdbc:${URL}`,
  `url: "${URL}",`,
  `psql '${URL}'`,
  `$ psql -d "${URL}"\n`,
])("%j is read as the URL in it", (pasted) => {
  expect(at(pasted)).toEqual({
    ...{ sourceType: "postgres", host: "::1", port: "6543", database: "shop" },
    ...{ username: "app", password: "p@ss/word", ssl_mode: { mode: "require" } },
  });
});

test("JDBC's flags ask for TLS, unless a mode is given", () => {
  const modeOf = (url) => at(url).ssl_mode.mode;
  expect(modeOf("jdbc:postgresql://db/shop?ssl=true")).toBe("verify-full");
  expect(modeOf("jdbc:postgresql://db/shop?ssl=true&sslmode=require")).toBe("require");
  expect(modeOf("jdbc:mysql://db/shop?useSSL=true&serverTimezone=UTC")).toBe("required");
});

test.each([
  ["mariadb://app:secret@db/shop?reconnect=true", "mysql", "shop"],
  ["'data/shop.duckdb'", "duckdb", "shop.duckdb"],
  ["year=2026/", "local-json", "year=2026"],
  ["kafka://broker:9092/cdc", "kafka", "cdc"],
  ["https://me:secret@example.com/in/secret", "webhook", "example.com"],
])("the destination %s is of type %s, and is named %s", (address, type, name) => {
  const configuration = at(address, "destination");
  expect([configuration.destinationType, nameAt(configuration)]).toEqual([type, name]);
});

test.each([
  "postgers://app:secret@db/shop",
  "DATABASE_URL=app:secret@db",
  "postgres://app:secret@db/shop?sslmod=require",
])("the refusal of %s repeats no password", (address) => {
  const withoutSecret = expect.not.stringContaining("secret");
  const refusal = { code: "BAD_ADDRESS", message: withoutSecret, hint: withoutSecret };
  expect(() => at(address)).toThrow(expect.objectContaining(refusal));
});
