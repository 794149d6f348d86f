import { homedir } from "node:os";
import { expect, test } from "vitest";
import { browserUrl, readEnvironment } from "./environment.ts";

test("with nothing set, Rowtide listens on loopback and keeps local files in its home", () => {
  const environment = readEnvironment({});
  expect(browserUrl(environment)).toBe("http://127.0.0.1:8000");
  expect(environment.localRoot).toBe(`${environment.home}/local`);
});

test("values are taken as people type them", () => {
  const environment = readEnvironment({
    PORT: " 9000\r",
    ROWTIDE_HOST: "[::1]",
    ROWTIDE_HOME: "~/my home/",
    ROWTIDE_API_TOKEN: "token\n",
    DATABASE_URL: "postgres://me@/rowtide?host=/run/postgresql",
    REDIS_URL: "",
  });
  expect(environment).toMatchObject({ home: `${homedir()}/my home`, apiToken: "token", redisUrl: undefined });
  expect(browserUrl(environment)).toBe("http://[::1]:9000");
});

test.each([
  ["PORT", "0"],
  ["PORT", "65536"],
  ["PORT", "8e3"],
  ["ROWTIDE_HOST", "http://localhost"],
  ["ROWTIDE_HOST", "localhost:8000"],
  ["ROWTIDE_API_TOKEN", "two words"],
  ["DATABASE_URL", "mysql://me:hunter2@db/rowtide"],
  ["DATABASE_URL", "postgres://me:hunter2#1@db/rowtide"],
  ["REDIS_URL", "localhost:6379"],
])("%s=%s is refused by name, without repeating the value", (name, value) => {
  expect(() => readEnvironment({ [name]: value })).toThrow(
    expect.objectContaining({ code: "BAD_ENVIRONMENT", message: `The variable ${name} is not valid.` }),
  );
});
