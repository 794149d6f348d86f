// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the file's variables look like that.
import {
  createConnection,
  type DatabaseServer,
  freePort,
  type Rowtide,
  startPostgres,
  startRowtide,
} from "@rowtide/testkit";
import Ajv from "ajv";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { parse } from "yaml";
import { SHOP, user } from "../test/user.ts";
import { fileSchema } from "./project/schema.ts";

const FILE = `sources:
  shop:
    url: \${SHOP_URL}
    password: \${PASSWORD}
destinations:
  warehouse: \${WAREHOUSE_URL}
connections:
  nightly:
    source: shop
    destination: warehouse
    streams:
      - Orders
      - name: public.users
        mappers:
          - type: hashing
            mapperConfiguration: { targetField: email, key: "\${KEY}" }
`;

let postgres: DatabaseServer;
let rowtide: Rowtide;
beforeAll(async () => {
  [postgres, rowtide] = await Promise.all([startPostgres(), startRowtide()]);
});
afterAll(() => rowtide.stop().then(() => postgres.stop()));

const list = async (kind) => (await rowtide.api("GET", `/${kind}s`)).data;
beforeEach(async () => {
  for (const kind of ["source", "destination"]) {
    for (const one of await list(kind)) await rowtide.api("DELETE", `/${kind}s/${one[`${kind}Id`]}`);
  }
});

async function shop() {
  const [source, warehouse] = [await postgres.createDatabase(), await postgres.createDatabase()];
  await source.query(SHOP);
  const me = user({
    ...{ SHOP_URL: source.url, WAREHOUSE_URL: warehouse.url, PASSWORD: postgres.password, KEY: "pepper" },
    ...{ ROWTIDE_URL: rowtide.url, ROWTIDE_API_TOKEN: rowtide.apiToken },
  });
  return { source, warehouse, me, apply: me.apply };
}

test("apply saves what differs, secrets included, and deletes only when asked", async () => {
  const { me, apply } = await shop();
  const created = ["create shop", "create warehouse", "create nightly"];
  expect(await apply(FILE, "--dry-run")).toEqual(created);
  expect(await list("source")).toEqual([]);
  expect(await apply(FILE)).toEqual(created);
  expect(await apply(FILE)).toEqual([]);

  me.env.KEY = "salt";
  const more = `${FILE}    prefix: x_\n    schedule: 0 3 * * *\n    monitoring: { lockWaitSeconds: 5 }\n    verification: { cronExpression: 0 4 * * * }\n`;
  expect(await apply(more)).toEqual(["update nightly schedule verification monitoring prefix streams"]);
  expect(await apply(more)).toEqual([]);
  const [{ connectionId }] = await list("connection");
  await rowtide.api("PATCH", `/connections/${connectionId}`, { status: "inactive" });
  expect(await apply(FILE)).toEqual(["update nightly schedule verification monitoring prefix"]);
  expect(await list("connection")).toMatchObject([
    { status: "inactive", prefix: "", schedule: { scheduleType: "manual" }, verification: null },
  ]);

  const fewer = `${FILE.replace("      - Orders\n", "")}    nonBreakingSchemaUpdatesBehavior: propagate_fully\n`;
  expect(await apply(fewer)).toEqual(["update nightly nonBreakingSchemaUpdatesBehavior"]);
  expect(await apply(fewer, "--prune")).toEqual(["update nightly streams"]);
  expect(await list("connection")).toMatchObject([{ configurations: { streams: [{ name: "users" }] } }]);

  const ends = FILE.slice(0, FILE.indexOf("connections:"));
  me.env.PASSWORD = "rotated";
  expect(await apply(ends)).toEqual(["update shop password"]);
  expect(await apply(ends, "--prune", "--dry-run")).toEqual(["delete nightly"]);
  expect(await list("connection")).toHaveLength(1);
  me.env.PASSWORD = postgres.password;
  expect(await apply(ends, "--prune")).toEqual(["update shop password", "delete nightly"]);
  expect(await list("connection")).toEqual([]);
});

test("what only the server can find has its line too, and nothing is saved", async () => {
  const { me, apply } = await shop();
  const mistakeIn = (content) => me.mistakeIn(content, "apply");
  expect(await mistakeIn(FILE.replace("Orders", "ordres"))).toMatch(/^12: .*Did you mean orders\?/);
  expect(await mistakeIn(FILE.replace("email", "emial"))).toMatch(/^16: .*Did you mean email\?/);
  expect(await mistakeIn(`${FILE}    schedule: 61 * * * *\n`)).toMatch(/^17: /);
  expect(await mistakeIn(FILE.replace("PASSWORD", "UNSET:-**********"))).toMatch(/^4: .*UNSET is not set/);
  expect(await list("source")).toEqual([]);
  await apply(FILE);
  expect(await mistakeIn(FILE.replaceAll("warehouse", "other"))).toMatch(/^10: .*keeps its destination/);
});

test("an export has no secret, changes nothing when applied, and rebuilds the set-up elsewhere", async () => {
  const { source, warehouse, me, apply } = await shop();
  await source.query(
    'CREATE TABLE "a.b ${c}" (n int); CREATE TABLE signals (id text PRIMARY KEY, type text, data text)',
  );
  const from = { sourceType: "postgres", ...source.configuration };
  const to = { destinationType: "postgres", ...warehouse.configuration, cdc_deletion_mode: "Soft delete" };
  const hashing = { type: "hashing", mapperConfiguration: { targetField: "email", key: "pepper" } };
  await createConnection(rowtide, from, to, {
    ...{ namespaceDefinition: "custom_format", namespaceFormat: "raw_${SOURCE_NAMESPACE}", prefix: "007" },
    ...{
      schedule: { scheduleType: "continuous", pollSeconds: 5 },
      status: "inactive",
      signalTable: { name: "signals" },
    },
    ...{ tags: [{ name: "null", rank: 1 }], routes: [{ pattern: "public\\.(ord.*)", replacement: "all.$1" }] },
  });
  const byCursor = { name: "a.b ${c}", cursorField: ["n"], primaryKey: [["n"]] };
  const users = {
    name: "users",
    selectedFields: [{ fieldPath: ["id"] }, { fieldPath: ["email"] }],
    mappers: [hashing],
  };
  await createConnection(rowtide, { ...from, replication_method: { method: "Standard" } }, to, {
    configurations: { streams: [byCursor, users] },
  });
  const webhook = {
    destinationType: "webhook",
    url: `http://me:hunter2@127.0.0.1:${await freePort()}/hooks/hunter2?token=hunter2`,
    secret: "hunter2",
  };
  await createConnection(rowtide, from, webhook, { schedule: { cronExpression: "0 0 1 1 * Europe/Paris" } });

  const { stdout: exported } = await me.run("export");
  expect(exported).not.toMatch(new RegExp(`${postgres.password}|pepper|hunter2|rowtide_[0-9a-f]{16}`));
  expect(new Ajv({ strict: false }).validate(JSON.parse(JSON.stringify(fileSchema())), parse(exported)), exported).toBe(
    true,
  );
  await postgres.query(`ALTER DATABASE ${source.name} ALLOW_CONNECTIONS false`);
  expect(await apply(exported, "--prune")).toEqual([]);
  await postgres.query(`ALTER DATABASE ${source.name} ALLOW_CONNECTIONS true`);
  expect(await apply(JSON.stringify(await me.json(0, "export")))).toEqual([]);

  expect(await apply("sources:", "--prune")).toHaveLength(9);
  for (const [, name] of exported.matchAll(/\$\{(ROWTIDE_\w+)/g))
    me.env[name] = name.endsWith("URL") ? webhook.url : postgres.password;
  expect(await apply(exported)).toHaveLength(9);
  expect(await apply(exported)).toEqual([]);
  const gist = (text) => text.replace(/ id: .*|"(?=1")|(?<="1)"/g, "");
  expect(gist((await me.run("export")).stdout)).toBe(gist(exported));
});

test("sync, verify, repair and status end as their jobs do", async () => {
  const { source, warehouse, me, apply } = await shop();
  await apply(FILE);
  const locker = await source.connect();
  await locker.query("BEGIN; LOCK orders");
  expect((await me.json(1, "sync", "--timeout", "0.1")).error.code).toBe("TIMED_OUT");
  await locker.close();
  const watched = await me.onTerminal("sync", " Nightly", "--wait").ended;
  expect(watched).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/public\.orders +█{20} 100%.*job \d+ synced/s),
  });
  expect(await me.run("status")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/nightly +active +manual +sync succeeded/),
  });

  await warehouse.query("UPDATE orders SET total = 0 WHERE id = 2");
  const [{ verification }] = (await me.json(3, "verify", "nightly", "--stream", "public.orders")).connections;
  expect(verification).toMatchObject({
    different: 1,
    streams: [{ rows: [{ kind: "different", key: { id: "2" }, columns: ["total"] }] }],
  });
  expect((await me.json(3, "status")).connections[0].troubles).toEqual([expect.stringContaining("1 different")]);
  await me.json(0, "repair");
  await me.json(0, "verify");

  me.env.PASSWORD = "wrong";
  await apply(FILE.slice(0, FILE.indexOf("connections:")));
  expect((await me.json(1, "sync", "nightly", "--wait")).connections).toMatchObject([
    { status: "failed", error: { code: expect.stringMatching(/^PG_/) } },
  ]);
  await me.json(3, "status", "nightly");
  expect((await me.json(2, "sync", "nightyl")).error.message).toContain("Did you mean nightly?");
  expect((await me.json(1, "status", "--server", `127.0.0.1:${await freePort()}`)).error.code).toBe(
    "SERVER_UNREACHABLE",
  );
  me.env.ROWTIDE_API_TOKEN = "";
  expect((await me.json(1, "export")).error.hint).toContain("ROWTIDE_API_TOKEN");
});
