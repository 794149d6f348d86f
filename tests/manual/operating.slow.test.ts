import { existsSync } from "node:fs";
import { join } from "node:path";
import {
  CHECKOUT,
  createConnection,
  eventually,
  example,
  freePort,
  queryDuckdb,
  startPostgres,
  startRedis,
  startRowtide,
  startWebhookReceiver,
} from "@rowtide/testkit";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { SHOP } from "../../apps/cli/test/user.ts";
import { expectShapeOf, reader } from "./reader.ts";

const postgres = await startPostgres();
afterAll(() => postgres.stop());
const shop = await postgres.createDatabase();
await shop.query(SHOP);

/** A reader whose Rowtide has its home where the pages say, also under root. */
async function operator(variables = {}) {
  const me = await reader({ PORT: String(await freePort()), ROWTIDE_API_TOKEN: "token", ...variables });
  me.env.ROWTIDE_HOME = join(me.folder, ".rowtide");
  const get = (path) =>
    fetch(`http://127.0.0.1:${me.env.PORT}/api/public/v1${path}`, { headers: { authorization: "Bearer token" } });
  return { ...me, get };
}

test("the first commands start the demo, and copy a database with no server", async () => {
  const start = example("README.md", "start");
  expect(example("docs/getting-started.md", "demo")).toBe(start);
  const me = await operator({ SHOP_URL: shop.url });
  const demo = me.paste(`exec ${start}`, CHECKOUT);
  await demo.prints(/http\S+#token=/);
  await eventually(async () =>
    expect((await (await me.get("/jobs?status=succeeded")).json()).data.length).toBeGreaterThan(0),
  );
  expect((await (await me.get("/connections")).json()).data).toMatchObject([{ name: "Demo shop to DuckDB" }]);
  await demo.stop("SIGINT");

  const file = join(me.folder, "shop.duckdb");
  await me.shell(example("docs/getting-started.md", "one-line", { "shop.duckdb": file }), { cwd: CHECKOUT });
  expect(await queryDuckdb(file, "SELECT id FROM orders")).toHaveLength(3);
});

test("alerts, the heartbeat and the log come as shown, and the store can be opened, backed up and restored", async () => {
  const receiver = await startWebhookReceiver();
  const { url, secret } = receiver.configuration;
  receiver.intercept = (_request, response) => response.writeHead(204).end();
  const me = await operator({ SLACK_URL: `${url}/slack`, HEARTBEAT_URL: `${url}/heartbeat` });
  const start = () => startRowtide({ home: me.env.ROWTIDE_HOME, env: { ROWTIDE_API_TOKEN: "token" } });
  let rowtide = await start();
  onTestFinished(() => rowtide.stop().then(() => receiver.stop()));
  await me.shell(example("docs/operating/monitoring.md", "channels", { "http://127.0.0.1:8000": rowtide.url }));
  await rowtide.api("POST", "/alert-channels", { type: "webhook", url, secret });

  const source = { sourceType: "postgres", ...shop.configuration };
  const connectionId = await createConnection(rowtide, source, {
    destinationType: "local-json",
    destination_path: "out",
  });
  expect(await rowtide.sync(connectionId)).toMatchObject({ status: "succeeded" });
  const logLine = example("docs/operating/monitoring.md", "log-line");
  const isSame = (line) => line.includes(JSON.parse(logLine).message);
  expectShapeOf(logLine, JSON.parse(await eventually(() => rowtide.output().split("\n").find(isSame) ?? false)));

  const { sourceId } = await rowtide.api("GET", `/connections/${connectionId}`);
  await rowtide.api("PATCH", `/sources/${sourceId}`, { configuration: { password: "wrong" } });
  await rowtide.sync(connectionId);
  const sentTo = (path) => eventually(() => receiver.requests.find((request) => request.url === path) ?? false);
  expectShapeOf(example("docs/operating/monitoring.md", "alert"), JSON.parse((await sentTo("/hook")).body));
  expect((await sentTo("/hook/slack")).body).toContain("has failed");
  await sentTo("/hook/heartbeat");

  const input = "SELECT current_database();";
  expect(await me.shell(example("docs/operating/running.md", "psql"), { input })).toMatch(/^ rowtide$/m);
  await rowtide.stop();
  await me.shell(example("docs/operating/upgrading.md", "copy-home"));
  expect(existsSync(join(me.folder, "rowtide-backup/secret.key"))).toBe(true);
  await me.shell(example("docs/operating/upgrading.md", "backup-and-restore"));
  rowtide = await start();
  expect((await rowtide.api("GET", "/connections")).data).toMatchObject([{ connectionId }]);
});

test("a web process and a worker with the same variables can run jobs", async () => {
  const [store, redis] = await Promise.all([postgres.createDatabase(), startRedis()]);
  onTestFinished(() => redis.stop());
  const script = example("docs/operating/scaling.md", "web-and-worker", {
    "postgresql://rowtide:secret@store.internal:5432/rowtide": store.url,
    "redis://:secret@redis.internal:6379": redis.url,
  });
  const [variables, commands] = script.trim().split("\n\n");
  const [web, worker] = [await operator(), await operator()];
  const processes = commands.split("\n").map((line, index) => [web, worker][index].paste(`${variables}\nexec ${line}`));
  await eventually(async () => expect((await web.get("/health")).status).toBe(200));
  expect(await Promise.all(processes.map((one) => one.stop("SIGTERM")))).toMatchObject([{ code: 0 }, { code: 0 }]);
});
