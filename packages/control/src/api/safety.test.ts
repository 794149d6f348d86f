import { existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { freePort, startPostgres, temporaryFolder } from "@rowtide/testkit";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { openTestPlatform } from "../../test/platform.ts";

const MASK = "**********";
const postgres = await startPostgres();
const outside = temporaryFolder();
const localRoot = join(outside, "root");
mkdirSync(localRoot);
const { platform, call, ok, addCars } = await openTestPlatform(postgres, { localRoot });
const cars = await addCars();
const server = cars.database.configuration;
const [port, otherPort] = [await freePort(), await freePort()];
afterAll(async () => {
  await platform.close();
  await postgres.stop();
});

const create = (role, type, settings) =>
  call("POST", `/${role}s`, { name: type, configuration: { [`${role}Type`]: type, ...settings } });

async function saved(role, type, settings) {
  const { status, body, text } = await create(role, type, settings);
  expect(status, text).toBe(200);
  const path = `/${role}s/${body[`${role}Id`]}`;
  return { body, path, patch: (configuration) => call("PATCH", path, { configuration }) };
}

const askedFor = ({ body }) => body.errors?.map(({ path }) => path.slice(1).join("."));

describe("a saved secret never goes to another server", () => {
  const sasl = { security_protocol: "SASL_PLAINTEXT", username: "me", password: "pw" };
  const hook = { url: `http://127.0.0.1:${port}/hook`, secret: "signing", username: "me", password: "pw" };

  test.each([
    ["source", "postgres", server, { host: "localhost" }, ["password"]],
    ["source", "mysql", server, { port }, ["password"]],
    ["destination", "postgres", server, { port }, ["password"]],
    ["destination", "mysql", server, { host: "localhost" }, ["password"]],
    [
      "destination",
      "kafka",
      { bootstrap_servers: `127.0.0.1:${port}`, protocol: sasl },
      { bootstrap_servers: `127.0.0.1:${port},127.0.0.1:${otherPort}` },
      ["protocol.password"],
    ],
    ["destination", "webhook", hook, { url: `http://127.0.0.1:${otherPort}/hook` }, ["secret", "username", "password"]],
  ])("%s %s: by no edit and no check", async (role, type, settings, move, secrets) => {
    const { body, path, patch } = await saved(role, type, settings);
    const configuration = { ...body.configuration, ...move };
    for (const refused of [
      await patch(move),
      await patch(configuration),
      await call("PUT", path, { ...body, configuration }),
      await call("POST", `/${role}s/check`, { [`${role}Id`]: body[`${role}Id`], configuration }),
    ]) {
      expect([refused.status, refused.body.code, askedFor(refused)]).toEqual([400, "SECRET_REQUIRED", secrets]);
    }
    expect(await ok("GET", path)).toEqual(body);
    expect((await patch({ ...settings, ...move })).body.configuration).toEqual(configuration);
  });

  test("nor to the same one on weaker terms", async () => {
    const ca = (name) => `-----BEGIN CERTIFICATE-----\n${name}\n-----END CERTIFICATE-----`;
    const strict = { mode: "verify-ca", ca_certificate: ca("AAAA"), channel_binding: "require" };
    const source = await saved("source", "postgres", { ...server, ssl_mode: strict });
    for (const ssl_mode of [{ mode: "require" }, { ca_certificate: ca("BBBB") }, { channel_binding: null }])
      expect(askedFor(await source.patch({ ssl_mode }))).toEqual(["password"]);
    expect((await source.patch({ ssl_mode: { mode: "verify-full" } })).status).toBe(200);
    const protocol = { ...sasl, security_protocol: "SASL_SSL" };
    const kafka = await saved("destination", "kafka", { bootstrap_servers: `127.0.0.1:${port}`, protocol });
    const plain = { protocol: { security_protocol: "SASL_PLAINTEXT" } };
    expect(askedFor(await kafka.patch(plain))).toEqual(["protocol.password"]);
  });

  test("it stays for the same server however that is typed, and can be removed with the move", async () => {
    const { path, patch } = await saved("source", "postgres", { ...server, host: "localhost" });
    const retyped = { host: " LOCALHOST\n", port: ` ${server.port}`, password: MASK, ssl_mode: { mode: "prefer" } };
    expect((await patch(retyped)).status).toBe(200);
    expect(await ok("POST", `${path}/check`)).toMatchObject({ status: "succeeded" });
    expect((await patch({ port, password: null })).body.configuration).not.toHaveProperty("password");
    const webhook = await saved("destination", "webhook", hook);
    expect((await webhook.patch({ url: `${hook.url}/2` })).status).toBe(200);
  });

  test("the tunnel and its pinned key are part of the address", async () => {
    const tunnel_method = {
      ...{ tunnel_method: "SSH_PASSWORD_AUTH", tunnel_host: "127.0.0.1", tunnel_port: port },
      ...{ tunnel_user: "me", tunnel_user_password: "pw" },
    };
    const both = ["password", "tunnel_method.tunnel_user_password"];
    const pin = (letter) => ({ tunnel_method: { tunnel_host_key: `SHA256:${letter.repeat(42)}A` } });
    const { patch } = await saved("source", "postgres", server);
    expect(askedFor(await patch({ tunnel_method }))).toEqual(["password"]);
    expect((await patch({ tunnel_method, password: "pw" })).status).toBe(200);
    expect((await patch(pin("a"))).status).toBe(200);
    for (const move of [{ tunnel_method: { tunnel_port: otherPort } }, pin("b")]) {
      expect(askedFor(await patch(move))).toEqual(both);
    }
    expect(askedFor(await patch({ host: "localhost" }))).toEqual(["password"]);
    expect(askedFor(await patch({ tunnel_method: { tunnel_method: "NO_TUNNEL" } }))).toEqual(["password"]);
  });
});

test("a URL is refused as a host, where its password would be no secret", async () => {
  const refused = await create("source", "postgres", { ...server, host: "postgres://me:hunter2@localhost/shop" });
  expect(askedFor(refused)).toEqual(["host"]);
  expect(refused.text).not.toContain("hunter2");
});

describe("no setting leaves the local root", () => {
  test.each(["local-json", "duckdb"])("%s: not by dots, a link, a URL or an absolute path", async (type) => {
    const elsewhere = temporaryFolder();
    symlinkSync(elsewhere, join(localRoot, type));
    const check = (destination_path) =>
      call("POST", "/destinations/check", { configuration: { destinationType: type, destination_path } });
    for (const path of ["../x", "/local/../x", "a\\..\\..\\x", `file://${elsewhere}/x`, "a/.rowtide/x"]) {
      expect(askedFor(await check(path)), path).toContain("destination_path");
    }
    expect((await check(`${type}/x`)).body.findings).toMatchObject([{ status: "failed", code: "PATH_OUTSIDE_ROOT" }]);
    expect((await check(`${elsewhere}/x`)).body.findings[0].message).toContain(join(localRoot, elsewhere, "x"));
    expect([readdirSync(elsewhere), readdirSync(outside)]).toEqual([[], ["root"]]);
  });

  test("nor does a socket's folder", async () => {
    for (const host of [temporaryFolder(), `${localRoot}/../x`, `${localRoot}-beside`]) {
      for (const role of ["source", "destination"]) {
        expect((await create(role, "postgres", { ...server, host })).body.code).toBe("PATH_OUTSIDE_ROOT");
      }
    }
    await saved("source", "postgres", { ...server, host: join(localRoot, "socket") });
  });

  test("a certificate or key is text, never the name of a file", async () => {
    const secure = await startPostgres({ tls: true });
    onTestFinished(() => secure.stop());
    const source = { sourceType: "postgres", ...(await secure.createDatabase()).configuration, host: "localhost" };
    const check = (ssl_mode) => call("POST", "/sources/check", { configuration: { ...source, ssl_mode } });
    expect((await check({ mode: "verify-full", ca_certificate: secure.ca })).body.status).toBe("succeeded");
    const file = join(temporaryFolder(), "ca.pem");
    writeFileSync(file, secure.ca);
    for (const field of ["ca_certificate", "client_certificate", "client_key"]) {
      const { body, text } = await check({ mode: "verify-full", [field]: file });
      expect(["failed", 400]).toContain(body.status);
      expect(text).not.toContain(secure.ca.split("\n")[1]);
    }
  });

  test("and a type is never the name of a program", async () => {
    const [program, trace] = ["program", "trace"].map((name) => join(localRoot, name));
    writeFileSync(program, `#!/bin/sh\n: > '${trace}'`, { mode: 0o755 });
    for (const sourceType of [program, "../root/program"]) {
      expect((await call("POST", "/sources/check", { configuration: { sourceType } })).status).toBe(400);
    }
    expect(existsSync(trace)).toBe(false);
  });
});

describe("bounds", () => {
  test("every list that is answered in pages has a largest page", async () => {
    const { paths } = await ok("GET", "/openapi.json");
    const limits = Object.values(paths).flatMap(
      ({ get }) => get?.parameters.filter(({ name }) => name === "limit") ?? [],
    );
    expect(limits.length).toBeGreaterThan(5);
    for (const { schema } of limits) expect(schema.maximum).toBeLessThanOrEqual(1000);
    expect((await call("GET", "/sources?limit=1001")).status).toBe(400);
  });

  test("a list or an object in a body has at most 20,000 items", async () => {
    const names = Array.from({ length: 20_001 }, (_, index) => `t${index}`);
    const configuration = Object.fromEntries(names.map((name) => [name, 1]));
    for (const [path, body] of [
      ["/jobs", { connectionId: cars.connectionId, streams: names }],
      ["/sources", { name: "Wide", configuration }],
    ]) {
      expect((await call("POST", path, body)).body.detail).toContain("at most 20000 items");
    }
  });

  test("a pattern is answered without backtracking, or refused", async () => {
    const preview = (pattern) =>
      call("POST", "/routes/preview", {
        routes: [{ pattern, replacement: "x" }],
        streams: [{ namespace: "a", name: "a".repeat(250) }],
      });
    expect((await preview("(.+)+b")).body.data).toMatchObject([{ route: null }]);
    expect((await preview("(.*)\\1")).body).toMatchObject({ status: 400, code: "ROUTE_INVALID" });
    expect((await preview("a".repeat(1025))).status).toBe(400);
  });
});
