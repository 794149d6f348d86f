import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import {
  CHECKOUT,
  createConnection,
  eventually,
  freePort,
  readJsonl,
  spawnRowtide,
  startPostgres,
  startRedis,
  temporaryFolder,
  untilHealthy,
} from "@rowtide/testkit";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";

/** The compose file's services, with variables filled in as Compose would. */
function readServices(variables) {
  const text = readFileSync(join(CHECKOUT, "docker-compose.yml"), "utf8");
  const filled = text.replace(/\$\{(\w+):([-?])([^}]*)\}/g, (_, name, kind, rest) => {
    if (kind === "?" && !variables[name]) throw new Error(`${name} is required`);
    return variables[name] ?? rest;
  });
  return parse(filled, { merge: true, schema: "failsafe" }).services;
}

test("the compose file has no default password, and publishes only the web port, on loopback", () => {
  expect(() => readServices({ REDIS_PASSWORD: "x" })).toThrow("POSTGRES_PASSWORD");
  expect(() => readServices({ POSTGRES_PASSWORD: "x" })).toThrow("REDIS_PASSWORD");
  const services = Object.values(readServices({ POSTGRES_PASSWORD: "x", REDIS_PASSWORD: "x" }));
  expect(services.flatMap((service) => service.ports ?? [])).toEqual(["127.0.0.1:8000:8000"]);
});

test("the compose file's web, worker, PostgreSQL and Redis, run as plain processes, sync a table", async () => {
  const secret = () => randomBytes(24).toString("hex");
  const variables = {
    POSTGRES_PASSWORD: secret(),
    REDIS_PASSWORD: secret(),
    ROWTIDE_API_TOKEN: secret(),
    PORT: await freePort(),
  };
  const services = readServices(variables);

  const postgres = await startPostgres();
  const redis = await startRedis({ args: services.redis.command.slice(1) });
  const { POSTGRES_USER, POSTGRES_PASSWORD } = services.postgres.environment;
  await postgres.query(`CREATE ROLE ${POSTGRES_USER} SUPERUSER LOGIN PASSWORD '${POSTGRES_PASSWORD}'`);
  await postgres.createDatabase(POSTGRES_USER);

  // Only the network's names and the volume are replaced.
  expect(services.worker.volumes).toEqual(services.web.volumes);
  const home = temporaryFolder();
  const optionsOf = ({ command, environment }) => ({
    home,
    args: command,
    env: {
      ...environment,
      DATABASE_URL: environment.DATABASE_URL.replace("@postgres:5432", `@127.0.0.1:${postgres.port}`),
      REDIS_URL: environment.REDIS_URL.replace("@redis:6379", `@127.0.0.1:${redis.port}`),
    },
  });
  const [webProcess, worker] = await Promise.all(
    [services.web, services.worker].map((service) => spawnRowtide(optionsOf(service))),
  );
  onTestFinished(async () => {
    await Promise.all([webProcess.stop("SIGKILL"), worker.stop("SIGKILL"), redis.stop(), postgres.stop()]);
  });
  const web = await untilHealthy(webProcess, optionsOf(services.web));
  const [, program, ...args] = services.web.healthcheck.test;
  const healthcheck = () => spawnSync(program, args, { env: { ...process.env, ...services.web.environment } }).status;
  expect(healthcheck()).toBe(0);

  // The worker can sign in to the source only if it shares the key with which web stored the password.
  const source = await postgres.createDatabase();
  await source.query("CREATE TABLE cars (id int PRIMARY KEY); INSERT INTO cars VALUES (1), (2)");
  const connectionId = await createConnection(
    web,
    { sourceType: "postgres", ...source.configuration },
    { destinationType: "local-json", destination_path: "/cars" },
  );
  expect(await web.sync(connectionId)).toMatchObject({ status: "succeeded", rowsSynced: 2 });
  expect(readJsonl(join(web.localRoot, "cars/_airbyte_raw_cars.jsonl"))).toMatchObject([{ id: 1 }, { id: 2 }]);

  await worker.stop("SIGTERM");
  expect(await worker.exited).toBe(0);
  await eventually(() => healthcheck() === 1);
  expect(await web.stop()).toBe(0);
});
