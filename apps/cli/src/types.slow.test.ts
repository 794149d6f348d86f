// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the file's variables look like that.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import {
  installConnector,
  queryDuckdb,
  startKafkaMock,
  startPostgres,
  startRowtide,
  temporaryFolder,
} from "@rowtide/testkit";
import { expect, onTestFinished, test } from "vitest";
import { SHOP, user } from "../test/user.ts";

const FILE = `sources:
  crm:
    sourceType: Source_CRM
    url: https://crm.example.com
    name: Acme
    page_size: 50
    credentials: { kind: token, token: "\${TOKEN}", rotates: yes }
destinations:
  lake: { destinationType: warehouse, file: "\${LAKE}" }
connections:
  contacts: { source: crm, destination: lake }
`;
const SETTINGS = {
  ...{ url: "https://crm.example.com", name: "Acme", page_size: 50 },
  credentials: { kind: "token", token: "007", rotates: true },
};

function withConnectors() {
  const home = temporaryFolder();
  const text = { type: "string" };
  const byToken = { kind: { const: "token" }, token: { ...text, airbyte_secret: true }, rotates: { type: "boolean" } };
  const credentials = { type: "object", oneOf: [{ properties: { kind: { const: "none" } } }, { properties: byToken }] };
  const json_schema = { type: "object", properties: { id: { type: "integer" } } };
  const crm = installConnector(join(home, "connectors"), "source-crm", "scripted", {
    properties: { url: text, name: text, page_size: { type: "integer" }, credentials },
    streams: [{ name: "contacts", json_schema, supported_sync_modes: ["full_refresh"] }],
    read: [{ type: "RECORD", record: { stream: "contacts", data: { id: 1 }, emitted_at: 1 } }],
  });
  installConnector(join(home, "connectors"), "warehouse", "warehouse");
  const variables = { TOKEN: "007", LAKE: join(home, "lake.json") };
  const landed = () => Object.values(JSON.parse(readFileSync(variables.LAKE, "utf8"))).flat();
  return { home, crm, variables, landed };
}

test("run takes the executables of the home's connectors folder, with settings of their spec's types", async () => {
  const { home, crm, variables, landed } = withConnectors();
  const me = user({ ROWTIDE_HOME: home, ...variables });
  for (const [right, wrong, mistake] of [
    ["Source_CRM", "source-crn", { line: 3, message: expect.stringContaining("Did you mean source-crm?") }],
    ["page_size", "page_siz", { line: 6, message: expect.stringContaining("Did you mean page_size?") }],
  ]) {
    me.write("rowtide.yaml", FILE.replace(right, wrong));
    expect((await me.json(2, "run")).error.mistakes).toMatchObject([mistake]);
  }
  me.write("rowtide.yaml", FILE);
  await me.json(0, "run");
  expect([crm.calls("read")[0].config, landed()]).toMatchObject([SETTINGS, [{ data: { id: 1 } }]]);
  await me.json(0, "drop");
});

test("apply and export take a server's executables, Kafka and Db2, and show no secret", async () => {
  const { home, crm, variables, landed } = withConnectors();
  const rowtide = await startRowtide({ home });
  onTestFinished(() => rowtide.stop());
  const me = user({ ROWTIDE_URL: rowtide.url, ROWTIDE_API_TOKEN: rowtide.apiToken, ...variables });
  const others =
    "sources:\n  topics: kafka://localhost:9092/shop\n  legacy: db2://me:hunter2@localhost/SAMPLE?schema=A\n";
  me.write("rowtide.yaml", FILE.replace("sources:\n", others));
  expect((await me.json(0, "apply")).changes).toHaveLength(5);
  const { stdout: exported } = await me.run("export");
  expect(exported).not.toMatch(/hunter2|007/);
  me.write("exported.yaml", exported);
  for (const file of ["rowtide.yaml", "exported.yaml"]) expect((await me.json(0, "apply", file)).changes).toEqual([]);
  await me.json(0, "sync", "--wait");
  expect([crm.calls("read")[0].config, landed()]).toMatchObject([SETTINGS, [{ data: { id: 1 } }]]);
});

test("one line reads Debezium's topics, and the next goes on from there", async () => {
  const [postgres, kafka] = await Promise.all([startPostgres(), startKafkaMock(1)]);
  onTestFinished(() => Promise.all([postgres.stop(), kafka.stop()]));
  const shop = await postgres.createDatabase();
  await shop.query(SHOP);
  const [me, topics] = [user(), `kafka://${kafka.servers}/shop`];
  const connections = { out: { source: "shop", destination: "topics" } };
  me.write("rowtide.yaml", JSON.stringify({ sources: { shop: shop.url }, destinations: { topics }, connections }));
  async function relay() {
    await me.json(0, "run");
    return (await me.json(0, "run", topics, "shop.duckdb")).connections[0].rowsSynced;
  }
  expect(await relay()).toBe(5);
  await shop.query("DELETE FROM orders WHERE id > 1");
  expect(await relay()).toBe(2);
  expect(await queryDuckdb(join(me.folder, "shop.duckdb"), "SELECT id::int AS id FROM orders")).toEqual([{ id: 1 }]);
});
