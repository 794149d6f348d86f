import { rmSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { openTestPlatform } from "@rowtide/control/test-platform";
import { installConnector, startPostgres, temporaryFolder } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { startWorker } from "./index.ts";

const MASK = "**********";
const postgres = await startPostgres();
const connectorsFolder = join(temporaryFolder(), "connectors");
const { platform, config, call, ok, request, reached, run } = await openTestPlatform(postgres, { connectorsFolder });
const worker = await startWorker(config);
afterAll(async () => {
  await worker.close();
  await platform.close();
  await postgres.stop();
});

const secret = { type: "string", airbyte_secret: true };
const properties = {
  days: { type: "integer", default: 7, minimum: 1 },
  base_url: { type: "string" },
  credentials: {
    type: "object",
    oneOf: [
      { properties: { kind: { const: "key" }, value: secret }, required: ["kind", "value"] },
      {
        properties: { kind: { enum: ["oauth"] }, client: { type: "string" }, refresh_token: secret },
        required: ["refresh_token"],
      },
    ],
  },
  accounts: { type: "array", items: { type: "object", properties: { name: { type: "string" }, password: secret } } },
};
const addSource = (configuration) => call("POST", "/sources", { name: "Source", configuration });
const faultsOf = ({ body }) => body.errors.map(({ path, message }) => `${path.slice(1).join(".")}: ${message}`);

test("a connector appears when it is dropped in, and one that is broken or gone harms no list", async () => {
  expect((await ok("GET", "/definitions")).unavailable).toEqual([]);
  const { path } = installConnector(connectorsFolder, "passing", "scripted", { properties });
  installConnector(connectorsFolder, "broken", "scripted", { spec: [{ stderr: "No module named x" }, { exit: 1 }] });
  installConnector(connectorsFolder, "postgres", "scripted");
  writeFileSync(join(connectorsFolder, "notes.txt"), "");
  const { sources, destinations, unavailable } = await ok("GET", "/definitions");
  const definition = sources.find(({ installed }) => installed);
  expect(definition).toMatchObject({ type: "passing", schema: { properties: { days: { default: 7 } } } });
  expect(destinations.filter(({ installed }) => installed)).toEqual([]);
  expect(unavailable).toMatchObject([
    { type: "broken", message: expect.stringContaining("No module named x") },
    { type: "notes.txt", code: "CONNECTOR_MISSING" },
    { type: "postgres", code: "CONNECTOR_NAME_TAKEN" },
  ]);
  for (const sourceType of ["broken", path, "../connectors/passing", "passing spec", ""])
    expect((await addSource({ sourceType })).status).toBe(400);

  const configuration = { credentials: { kind: "key", value: "private" } };
  const { sourceId } = await ok("POST", "/sources", {
    name: "By id",
    definitionId: definition.definitionId,
    configuration,
  });
  rmSync(path);
  expect((await ok("GET", "/sources")).data[0].configuration).toEqual({
    sourceType: "passing",
    days: 7,
    credentials: { kind: "key", value: MASK },
  });
  expect((await ok("POST", `/sources/${sourceId}/check`)).findings).toMatchObject([{ code: "CONNECTOR_MISSING" }]);
  await ok("PATCH", `/sources/${sourceId}`, { name: "Renamed" });
  await ok("DELETE", `/sources/${sourceId}`);
});

test("settings are checked against the spec, and secrets at any depth are masked, kept and refreshed", async () => {
  const { calls, script } = installConnector(connectorsFolder, "source-crm", "scripted", { properties });
  const wrong = { sourceType: "source-crm", days: 0, credentials: { kind: "key" }, accounts: [{ name: [] }] };
  expect(faultsOf(await addSource(wrong))).toEqual([
    "days: Must be at least 1",
    "credentials.value: Required",
    "accounts.0.name: Must be text",
  ]);
  expect(
    (await call("POST", "/destinations", { name: "D", configuration: { destinationType: "source-crm" } })).status,
  ).toBe(400);

  const accounts = ["a", "b"].map((name) => ({ name, password: `${name}-private` }));
  const created = await addSource({
    sourceType: " Source-CRM",
    days: " 3",
    credentials: { kind: "key", value: "private" },
    accounts,
  });
  expect(created.text).not.toContain("private");
  const path = `/sources/${created.body.sourceId}`;
  const given = async () => (await ok("POST", `${path}/check`)) && calls("check").at(-1).config;
  const shown = created.body.configuration;
  await ok("PUT", path, { name: "Source", configuration: { ...shown, accounts: shown.accounts.slice(1) } });
  await ok("PATCH", path, { configuration: { credentials: { kind: "OAuth", refresh_token: "first" } } });
  expect(await given()).toEqual({
    days: 3,
    credentials: { kind: "oauth", refresh_token: "first" },
    accounts: accounts.slice(1),
  });
  expect((await call("PATCH", path, { configuration: { base_url: "https://other.example" } })).body.code).toBe(
    "SECRET_REQUIRED",
  );

  const config = { credentials: { kind: "oauth", refresh_token: "second" }, access_token: "undeclared" };
  script({
    check: [{ type: "CONTROL", control: { type: "CONNECTOR_CONFIG", connectorConfig: { config } } }, { exit: 1 }],
  });
  await given();
  expect(await given()).toMatchObject({ days: 3, ...config });
  await ok("PATCH", path, { name: "Renamed" });
  expect(await given()).toMatchObject(config);
  expect((await ok("GET", path)).configuration).toMatchObject({
    credentials: { refresh_token: MASK },
    access_token: MASK,
  });
});

test("a source and a destination that are built on faros-airbyte-cdk sync", { timeout: 300_000 }, async () => {
  installConnector(connectorsFolder, "tracker", "faros-source");
  installConnector(connectorsFolder, "journal", "faros-destination");
  const [file, journal] = ["tickets", "journal"].map((name) => join(temporaryFolder(), name));
  const ticket = (id, version = id) => ({ id, version, title: `v${version}` });
  const landed = async () =>
    (await readFile(journal, "utf8"))
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  const refused = await ok("POST", "/sources/check", {
    configuration: { sourceType: "tracker", file, token: "bad-token" },
  });
  expect(refused.findings).toMatchObject([{ status: "failed", message: `${MASK} is not a valid token` }]);
  const { sourceId } = (await addSource({ sourceType: "tracker", file, token: "good-token" })).body;
  const { destinationId } = await ok("POST", "/destinations", {
    name: "Journal",
    configuration: { destinationType: "journal", file: journal },
  });
  expect(await ok("GET", `/streams?sourceId=${sourceId}`)).toMatchObject([
    {
      streamName: "tickets",
      sourceDefinedPrimaryKey: [["id"]],
      sourceDefinedCursorField: true,
      defaultCursorField: ["version"],
    },
  ]);
  const { connectionId } = await ok("POST", "/connections", { sourceId, destinationId });

  writeFileSync(file, JSON.stringify([ticket(1), ticket(2), { fails: true }]));
  const failing = await reached(await request(connectionId), "incomplete");
  await ok("DELETE", `/jobs/${failing.jobId}`);
  await reached(failing);
  expect(failing.error.message).toContain(`The tracker refused ${MASK}`);
  expect(JSON.stringify(await ok("GET", `/jobs/${failing.jobId}/logs`))).not.toContain("good-token");
  writeFileSync(file, JSON.stringify([ticket(2), ticket(1, 3)]));
  expect((await run(connectionId)).rowsSynced).toBe(1);
  expect(await landed()).toEqual([ticket(1), ticket(2), ticket(1, 3)]);
});
