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
  "postgres://db/shop?user=app&password=top&secret",
  "postgres://db/shop?sslpassword=top&charset&secret=1",
])("the refusal of %s repeats no password", (address) => {
  const withoutSecret = expect.not.stringContaining("secret");
  const refusal = { code: "BAD_ADDRESS", message: withoutSecret, hint: withoutSecret };
  expect(() => at(address)).toThrow(expect.objectContaining(refusal));
});

test.each([
  "kafka://app:secret@broker:9092/cdc",
  "kafka://broker:9092/cdc?sasl.password=secret",
  "jdbc:db2://db:50000/shop:user=app;password=secret;",
  "postgres://app:12/secret@db",
  "postgres://app:12/3?secret@db/shop",
])("%s is refused, since its password would land in a field that is shown", (address) => {
  const withoutSecret = expect.not.stringContaining("secret");
  const refusal = { code: "BAD_ADDRESS", message: withoutSecret, hint: withoutSecret };
  expect(() => at(address)).toThrow(expect.objectContaining(refusal));
});

test("an @ may stand as it is in a user, a password or a parameter's value", () => {
  expect(at("postgres://app@eu:p@ss@db/shop")).toMatchObject({ username: "app@eu", password: "p@ss", host: "db" });
  expect(at("postgres://db/shop?user=app@eu")).toMatchObject({ username: "app@eu", host: "db" });
  expect(at("postgres://db/a%40b")).toMatchObject({ database: "a@b" });
});
