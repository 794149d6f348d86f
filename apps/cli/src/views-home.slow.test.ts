import { spawnSync } from "node:child_process";
import { cpSync, lstatSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import {
  CHECKOUT,
  eventually,
  example,
  spawnRowtide,
  startKafkaMock,
  startPostgres,
  startRowtide,
  temporaryFolder,
} from "@rowtide/testkit";
import { expect, onTestFinished, test } from "vitest";

const page = readFileSync(join(CHECKOUT, "docs/views.md"), "utf8");
const SCHEMA = example("docs/views.md", "tables");
const REQUESTS = [
  example("docs/views.md", "view"),
  example("docs/views.md", "to-table"),
  example("docs/views.md", "to-topic"),
].map((request) => /^(\w+) (\S+)\n(.*)/s.exec(request));
const CHANGES = [...page.matchAll(/^\| `((?:UPDATE|DELETE) .*?)` \|/gm)].map(([, sql]) => sql);

test("the example of docs/views.md runs on the private cluster, and outlasts kill -9 and each kind of restore", async () => {
  const [postgres, kafka] = await Promise.all([startPostgres(), startKafkaMock(1)]);
  let rowtide = await startRowtide();
  onTestFinished(() => rowtide.stop().then(() => Promise.all([postgres.stop(), kafka.stop()])));
  const [shop, warehouse] = [await postgres.createDatabase(), await postgres.createDatabase()];
  await shop.query(SCHEMA);
  const add = async (role, type, settings) => {
    const body = { name: type, configuration: { [`${role}Type`]: type, ...settings } };
    return (await rowtide.api("POST", `/${role}s`, body))[`${role}Id`];
  };
  const ids = {
    shop: await add("source", "postgres", shop.configuration),
    warehouse: await add("destination", "postgres", warehouse.configuration),
    kafka: await add("destination", "kafka", {
      bootstrap_servers: kafka.servers,
      topic_prefix: "shop",
      format: "upsert",
    }),
  };
  const answers = [];
  for (const [, method, path, body] of REQUESTS) {
    answers.push(await rowtide.api(method, path, JSON.parse(body.replace(/<(\w+)>/g, (_, name) => ids[name]))));
    ids.view = answers[0].sourceId;
  }
  const [view, table, topic] = answers;
  expect(view.primaryKey).toEqual(["order_id"]);
  const expectMirrored = async () => {
    expect(await rowtide.sync(table.connectionId), rowtide.output()).toMatchObject({ status: "succeeded" });
    const landed = await warehouse.query(
      `SELECT ${view.columns.map(({ name }) => name)} FROM enriched_orders ORDER BY 1`,
    );
    expect(landed).toEqual(await shop.query(`${view.sql} ORDER BY 1`));
  };
  const expectSent = (rowsSynced) =>
    eventually(async () =>
      expect((await rowtide.api("GET", `/connections/${topic.connectionId}`)).continuous).toMatchObject({ rowsSynced }),
    );
  await expectMirrored();
  await expectSent(3);
  for (const sql of CHANGES) await shop.query(sql);
  await expectMirrored();
  await expectSent(3 + 2 + 0 + 2);
  await rowtide.api("DELETE", `/connections/${topic.connectionId}`);

  const { home } = rowtide;
  const addOrder = () => shop.query("INSERT INTO orders SELECT max(id) + 1, 1, 1, 1 FROM orders");
  const restart = async () => {
    await addOrder();
    rowtide = await startRowtide({ home });
    await expectMirrored();
  };
  view.sql = view.sql.replace("o.quantity * ", "2 * o.quantity * ");
  await rowtide.api("PATCH", `/views/${view.viewId}`, { sql: view.sql });
  await rowtide.kill();
  await restart();
  expect(rowtide.output(), "a crash calls for no copy").not.toContain("copied again");

  const copyHome = () => {
    const saved = join(temporaryFolder(), "home");
    cpSync(home, saved, { recursive: true, filter: (path) => !lstatSync(path).isSocket() });
    return saved;
  };
  const restoreHome = async (saved) => {
    await rowtide.stop();
    rmSync(home, { recursive: true });
    cpSync(saved, home, { recursive: true });
    await restart();
  };
  await rowtide.stop();
  const stopped = copyHome();
  await restart();
  await restoreHome(stopped);

  // With all of its processes frozen, a copy is as good as a snapshot of the file system.
  const processes = rowtide.processes();
  const signal = (name) =>
    spawnSync("sh", ["-c", `kill ${name} "$@"`, "sh", ...processes.map(({ pid }) => String(pid))]);
  signal("-STOP");
  const running = copyHome();
  signal("-CONT");
  await addOrder();
  await expectMirrored();
  await restoreHome(running);

  const store = join(temporaryFolder(), "store.sql");
  const run = async (...args) => expect(await (await spawnRowtide({ home, args })).exited).toBe(0);
  await run("backup", store);
  await rowtide.stop();
  rmSync(join(home, "postgres"), { recursive: true });
  await run("restore", store);
  await restart();
}, 300_000);
