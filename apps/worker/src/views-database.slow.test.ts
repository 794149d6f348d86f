import { startPostgres } from "@rowtide/testkit";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { JOINED, openViewsPlatform } from "../test/viewed.ts";

const [postgres, other] = await Promise.all([startPostgres(), startPostgres({ settings: { wal_level: "replica" } })]);
afterAll(() => Promise.all([postgres.stop(), other.stop()]));

/** A database that belongs to a user with no other rights. */
async function ownedDatabase(server, user) {
  const database = await server.createDatabase();
  await server.query(
    `CREATE ROLE ${user} LOGIN PASSWORD 'p@ss/word'; ALTER DATABASE ${database.name} OWNER TO ${user}`,
  );
  return database.url.replace(/\/\/.*@/, `//${user}:${encodeURIComponent("p@ss/word")}@`);
}

async function open(overrides) {
  const rowtide = await openViewsPlatform(postgres, overrides);
  const worker = await rowtide.addWorker();
  onTestFinished(() => worker.close().then(() => rowtide.platform.close()));
  const shop = await rowtide.addShop();
  const view = { name: "joined", sql: JOINED, inputs: shop.inputs("orders", "users") };
  async function expectKept() {
    const added = await rowtide.addView(view.name, view.sql, view.inputs);
    const mirror = await rowtide.connect(added);
    await mirror.sync();
    await shop.database.query("UPDATE users SET email = 'c@x'");
    await mirror.sync();
    expect(await mirror.rows("email")).toEqual([{ email: "c@x" }, { email: "c@x" }]);
    await rowtide.ok("DELETE", added.path);
    expect(await rowtide.ok("GET", "/cleanups")).toMatchObject({ data: [] });
  }
  return { expectKept, refusal: async () => (await rowtide.call("POST", "/views", view)).body };
}

test("a store's server that cannot hold views names the steps, and holds them once those are taken", async () => {
  const { refusal, expectKept } = await open({ databaseUrl: await ownedDatabase(other, "keeper") });
  const { code, hint } = await refusal();
  expect(code).toBe("VIEWS_DATABASE_UNFIT");
  const steps = [...hint.matchAll(/Run: (.*?;)/g)].map(([, sql]) => sql);
  expect(steps.join()).toMatch(/wal_level.*CREATEROLE.*REPLICATION.*CREATE DATABASE/);
  for (const sql of steps) await other.query(sql);
  await other.restart({ wal_level: "logical" });
  await expectKept();
});

test("views are kept in the database of their own setting", async () => {
  const viewsUrl = await ownedDatabase(postgres, "viewer");
  await postgres.query("ALTER ROLE viewer CREATEROLE REPLICATION");
  const made = () => postgres.query("SELECT FROM pg_database WHERE datname ~ '_views$'");
  await (await open({ viewsUrl })).expectKept();
  expect(await made()).toEqual([]);
});
