import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import {
  type DatabaseServer,
  eventually,
  freePort,
  modulesBundledIn,
  queryDuckdb,
  readJsonl,
  startMariadb,
  startPostgres,
} from "@rowtide/testkit";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { COMMAND, SHOP, slotsOn, user } from "../test/user.ts";

let postgres: DatabaseServer;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.stop());

async function shop(server = postgres) {
  const source = await server.createDatabase();
  await source.query(SHOP);
  const me = user({ SHOP_URL: source.url });
  const ids = async (file = "shop.duckdb") =>
    (await queryDuckdb(join(me.folder, file), "SELECT id FROM orders ORDER BY id")).map(({ id }) => id);
  const leftovers = async () => [
    ...(await slotsOn(source)),
    ...(await source.query("SELECT pubname FROM pg_publication")),
  ];
  return { source, me, ids, leftovers };
}

const CHANGE = "DELETE FROM orders WHERE id = 1; INSERT INTO orders VALUES (4, 1)";
const fileWith = (connections, destination = "shop.duckdb") =>
  `sources:\n  shop: \${SHOP_URL}\ndestinations:\n  to: ${destination}\nconnections:\n${Object.entries(connections)
    .map(([name, more]) => `  ${name}:\n    source: shop\n    destination: to\n    ${more}\n`)
    .join("")}`;

test("one line needs only the right to read, leaves nothing, and runs again on the same file or a copy of it", async () => {
  const { source, me, ids, leftovers } = await shop();
  await source.query("CREATE ROLE reader LOGIN PASSWORD 'p@ss/word'; GRANT SELECT ON users, orders TO reader");
  const url = `postgres://reader@127.0.0.1:${postgres.port}/${source.name}`;
  me.env.PGPASSWORD = "p@ss/word";
  expect(await me.run("run", url, "shop.duckdb")).toEqual({
    code: 0,
    stdout: expect.stringMatching(/synced 5 rows of 2 tables in .* s.\n$/),
    stderr: "",
  });
  await source.query(CHANGE);
  mkdirSync(join(me.folder, "sub"));
  copyFileSync(join(me.folder, "shop.duckdb"), join(me.folder, "moved: é.duckdb"));
  expect((await me.launch(COMMAND, ["run", url, "../moved: é.duckdb"], join(me.folder, "sub")).ended).code).toBe(0);
  const { connections } = await me.json(0, "run", source.url, join(me.folder, "shop.duckdb"));
  expect(connections).toMatchObject([{ status: "succeeded", rowsSynced: 5, slot: null }]);
  expect([await ids(), await ids("moved: é.duckdb")]).toEqual([
    [2, 3, 4],
    [2, 3, 4],
  ]);
  expect(await leftovers()).toEqual([]);

  const other = await shop();
  expect((await me.json(1, "run", other.source.url, "shop.duckdb")).error.code).toBe("DESTINATION_NAME_TAKEN");
  expect(await ids()).toEqual([2, 3, 4]);
});

test("a terminal shows bars, Ctrl-C there leaves no slot, and the next run is whole", async () => {
  const { source, me, leftovers } = await shop();
  const warehouse = await postgres.createDatabase();
  await source.query("INSERT INTO orders SELECT g, 1 FROM generate_series(10, 60000) g; ANALYZE");
  const locker = await source.connect();
  await locker.query("BEGIN; LOCK users");
  const running = me.onTerminal("run", source.url, warehouse.url);
  await running.prints(/public\.orders +█{20} 100% +59,994 rows\r\npublic\.users +░{20} +0% +0 of ~2 rows/);
  running.child.stdin.write("\x03");
  expect(await running.ended).toMatchObject({ code: 130, stdout: expect.stringContaining("INTERRUPTED") });
  await locker.close();
  expect(await leftovers()).toEqual([]);

  await source.query(CHANGE);
  expect(await me.run("run", source.url, warehouse.url)).toMatchObject({ code: 0, stderr: "" });
  const summary = "SELECT count(*), sum(id), (SELECT count(*) FROM users) AS users FROM orders";
  expect(await warehouse.query(summary)).toEqual(await source.query(summary));
});

test("--follow names its slot, goes on from it, and drop or a one-off removes it", async () => {
  const { source, me, ids, leftovers } = await shop();
  const line = [source.url, "shop.duckdb"];
  await me.json(0, "run", ...line);
  const following = me.start("run", ...line, "--follow");
  await following.prints(/leaves the replication slot/);
  expect((await me.json(1, "drop", ...line)).error.code).toBe("STATE_FILE_IN_USE");
  await source.query(CHANGE);
  await eventually(async () => expect(await ids()).toEqual([2, 3, 4]));
  const { code, stdout, stderr } = await following.stop("SIGINT");
  const [slot] = await slotsOn(source);
  expect([code, stdout]).toEqual([0, expect.stringMatching(`${slot}.*rowtide drop.*\n$`)]);
  expect(stdout + stderr).not.toContain(postgres.password);

  await source.query("INSERT INTO orders VALUES (5, 1)");
  const again = me.start("run", ...line, "--follow", "--json");
  await again.prints(/caught up/);
  expect(JSON.parse((await again.stop("SIGTERM")).stdout).connections).toMatchObject([
    { rowsSynced: 1, slot: { name: slot } },
  ]);
  expect((await me.json(0, "drop", source.url)).connections).toMatchObject([{ dropped: { name: slot } }]);
  expect(await leftovers()).toEqual([]);
  expect(await me.run("drop", ...line)).toMatchObject({ code: 0, stdout: expect.stringContaining("no slot") });

  const killed = me.start("run", ...line, "--follow");
  await killed.prints(/caught up/);
  await killed.stop("SIGKILL");
  await source.query("DELETE FROM orders WHERE id = 2");
  expect(await me.run("run", ...line)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining(`dropped the replication slot ${slot}`),
  });
  expect([await ids(), await leftovers()]).toEqual([[3, 4, 5], []]);
});

test("JSON lines from MariaDB are not doubled by --follow, nor their changes erased by a one-off", async () => {
  const mariadb = await startMariadb();
  onTestFinished(() => mariadb.stop());
  const { source, me } = await shop(mariadb);
  const ids = () => readJsonl(join(me.folder, "out/_airbyte_raw_orders.jsonl")).map(({ id }) => id);
  await me.json(0, "run", source.url, "out", "-t", "orders");
  async function catchUp() {
    const following = me.start("run", source.url, "out", "-t", "orders", "-f");
    await following.prints(/caught up/);
    expect(await following.stop("SIGINT")).toMatchObject({ code: 0, stdout: expect.not.stringContaining("slot") });
  }
  const copy = await mariadb.createDatabase();
  await me.json(0, "run", source.url, copy.url);
  expect(
    (await me.json(0, "run", copy.url, "second/")).connections[0].streams,
    "not Rowtide's own tables",
  ).toHaveLength(2);
  await catchUp();
  await source.query(CHANGE);
  await catchUp();
  expect((await me.json(1, "run", source.url, "out")).error.hint).toContain("--follow");
  expect(ids()).toEqual([1, 2, 3, 1, 4]);
});

test("a file's runs read only changes, and no slot is forgotten when a connection leaves it", async () => {
  const { source, me, ids, leftovers } = await shop();
  me.write("rowtide.yaml", fileWith({ first: "streams: [orders]", second: "streams: [users]" }, "data\\shop.duckdb"));
  const slots = (await me.json(0, "run")).connections.map(({ slot }) => slot.name);
  expect(slots.toSorted()).toEqual((await slotsOn(source)).sort());
  await source.query(CHANGE);
  me.write("rowtide.yaml", fileWith({ first: "streams: [orders]" }, "data/shop.duckdb"));
  expect(await me.run("run", "rowtide.yaml")).toEqual({
    code: 0,
    stdout: expect.stringMatching(`synced 2 rows.*\n.*${slots[0]}.*\`rowtide drop rowtide.yaml\``),
    stderr: expect.stringContaining(slots[1]),
  });
  expect(await ids("data/shop.duckdb")).toEqual([2, 3, 4]);
  expect((await me.json(0, "drop")).connections.map(({ dropped }) => dropped.name)).toEqual(slots);
  expect(await leftovers()).toEqual([]);
  await source.query("DELETE FROM orders WHERE id = 2");
  await me.json(0, "run");
  expect(await ids("data/shop.duckdb")).toEqual([3, 4]);
});

test("a slot on a server that the file no longer names is named, and drop does not claim success", async () => {
  const other = await startPostgres();
  onTestFinished(() => other.stop());
  const [{ source, me, leftovers }, moved] = [await shop(), await shop(other)];
  me.write("rowtide.yaml", fileWith({ main: "" }));
  const [{ slot }] = (await me.json(0, "run")).connections;
  me.env.SHOP_URL = moved.source.url;
  const named = `${slot.name} on 127.0.0.1:${postgres.port}/${source.name}`;
  expect((await me.run("run")).stderr).toContain(named);
  await me.json(0, "run", "--refresh");
  expect(await me.run("run")).toMatchObject({ code: 0, stderr: expect.stringContaining(named) });
  expect((await me.json(1, "drop")).error.code).toBe("SLOT_LEFT_BEHIND");
  expect(await moved.leftovers()).toEqual([]);
  me.env.SHOP_URL = source.url.replace("127.0.0.1", "localhost");
  await me.json(0, "drop");
  expect(await leftovers()).toEqual([]);
});

test("an address in the place of a file is not repeated", async () => {
  const { error } = await user().json(2, "run", "postgres:/me:hunter2@localhost/shop");
  expect(error).toMatchObject({ code: "FILE_NOT_FOUND", message: expect.not.stringContaining("hunter2") });
});

test.each(["one line", "a file"])("verify finds what differs after %s, and repair mends it", async (form) => {
  const { source, me, ids, leftovers } = await shop();
  me.write("rowtide.yaml", fileWith({ all: "" }));
  const target = form === "a file" ? ["rowtide.yaml"] : [source.url, "shop.duckdb"];
  expect((await me.json(1, "verify", ...target)).error.code).toBe("NEVER_RUN");
  await source.query("CREATE TABLE keyless (n int)");
  await me.json(0, "run", ...target);
  const damage = "DELETE FROM orders WHERE id = 1; UPDATE orders SET total = 0 WHERE id = 2";
  await queryDuckdb(join(me.folder, "shop.duckdb"), damage, "READ_WRITE");
  expect(await me.run("verify", ...target)).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/1 missing, 0 extra, 1 different.*missing +id=1.*different +id=2: total/s),
  });
  await me.json(0, "verify", ...target, "--stream", "Users");
  const [{ verification }] = (await me.json(0, "repair", ...target)).connections;
  expect(verification).toMatchObject({ missing: 1, extra: 0, different: 1 });
  await me.json(0, "verify", ...target);
  expect(await ids()).toEqual([1, 2, 3]);
  if (form === "one line") expect(await leftovers()).toEqual([]);
});

test("a copy into the source's own database does not copy its output the next time", async () => {
  const { source, me } = await shop();
  for (const _run of [1, 2]) {
    const { connections } = await me.json(0, "run", source.url, `${source.url}?schema=copy`);
    expect(connections).toMatchObject([{ rowsSynced: 5 }]);
  }
});

test("a run loads neither the store nor the queue", async () => {
  const { source, me } = await shop();
  me.env.NODE_V8_COVERAGE = join(me.folder, "loaded");
  await me.json(0, "run", source.url, "out/");
  const { result } = JSON.parse(
    readFileSync(join(me.folder, "loaded", readdirSync(me.env.NODE_V8_COVERAGE)[0]), "utf8"),
  );
  const modules = result.flatMap(({ url }) => modulesBundledIn(url) ?? []);
  const bundled = new Set(modules.map((path) => /.*node_modules\/([^/]+)/.exec(path)?.[1]));
  expect(["pg", "@prisma", "bullmq", "hono", "yaml"].filter((name) => bundled.has(name))).toEqual(["pg"]);
});

test("a connection that fails does not stop the others, and its mistake has its line", async () => {
  const { me, ids } = await shop();
  const mapper = "streams:\n      - name: users\n        selectedFields:\n          - id\n          - emial";
  me.write("rowtide.yaml", fileWith({ table: "streams: [public.usres]", column: mapper, right: "streams: [orders]" }));
  const { connections } = await me.json(2, "run");
  expect(connections.map(({ error }) => error?.mistakes)).toMatchObject([
    [{ line: 9, message: expect.stringContaining("Did you mean public.users?") }],
    [{ line: 17, message: expect.stringContaining("Did you mean email?") }],
    undefined,
  ]);
  expect(await ids()).toEqual([1, 2, 3]);
  expect((await me.run("run", "--follow")).code).toBe(2);
});

test("a wrong command or address fails at once, with its own exit code and no password", async () => {
  const me = user();
  const nowhere = `postgres://me:hunter2@127.0.0.1:${await freePort()}/shop`;
  for (const [code, words, ...args] of [
    [1, "CONNECTION_REFUSED", "run", nowhere, "shop.duckdb", "--follow"],
    [2, "destination is missing", "run", nowhere],
    [2, "source comes first", "run", "shop.duckdb", nowhere],
    [2, "rowtide.yaml does not exist", "run"],
    [1, "CONNECTION_REFUSED", "run", nowhere, "shop.duckdb", "--table", "users, orders,"],
    [2, "Give a table's name", "run", nowhere, "shop.duckdb", "--table", " "],
    [2, "Did you mean --follow?", "run", "--folow"],
  ]) {
    const ended = await me.run(...args);
    expect(ended).toEqual({ code, stdout: "", stderr: expect.stringContaining(words) });
    expect(ended.stderr).not.toMatch(/hunter2|Trying again/);
  }
  expect(existsSync(join(me.folder, "shop.duckdb"))).toBe(false);
});
