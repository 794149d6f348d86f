import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT, example, queryDuckdb, readJsonl, startPostgres, startRowtide } from "@rowtide/testkit";
import { expect, onTestFinished, test } from "vitest";
import { COMMAND, SHOP, slotsOn, user } from "../test/user.ts";

const FILE = example("docs/cli.md", "file");
const COMMANDS = [
  example("docs/cli.md", "one-line"),
  example("docs/cli.md", "schema"),
  example("docs/cli.md", "run-file"),
  example("docs/cli.md", "server"),
];

test("the examples of docs/cli.md run as they stand", async () => {
  const [postgres, rowtide] = await Promise.all([startPostgres(), startRowtide()]);
  onTestFinished(() => rowtide.stop().then(() => postgres.stop()));
  const shop = await postgres.createDatabase("shop");
  await shop.query(SHOP);
  const me = user({
    SHOP_URL: shop.url,
    HASH_KEY: "pepper",
    ROWTIDE_URL: rowtide.url,
    ROWTIDE_API_TOKEN: rowtide.apiToken,
  });
  symlinkSync(COMMAND, join(me.folder, "rowtide"));
  me.env.PATH += `:${me.folder}`;
  me.write("rowtide.yaml", FILE);

  const { code, stdout, stderr } = await me.launch("sh", ["-exc", COMMANDS.join("")]).ended;
  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toMatch(/No changes.\n$/);
  expect(await queryDuckdb(join(me.folder, "shop.duckdb"), "SELECT id FROM orders")).toHaveLength(3);
  expect(readJsonl(join(me.folder, "out/_airbyte_raw_users.jsonl"))).toHaveLength(2);
  const hashes = (root) => queryDuckdb(join(root, "warehouse.duckdb"), "SELECT email FROM users ORDER BY id");
  expect(await hashes(me.folder)).toEqual(Array(2).fill({ email: expect.stringMatching(/^[\da-f]{64}$/) }));
  expect(await hashes(rowtide.localRoot)).toEqual(await hashes(me.folder));
  expect(await slotsOn(shop), "only the server's").toHaveLength(1);
  const text = (path) => readFileSync(path, "utf8");
  expect(text(join(me.folder, "rowtide.schema.json"))).toBe(text(join(CHECKOUT, "dist/rowtide.schema.json")));

  const shell = (script) => me.launch("sh", ["-ec", script]);
  const refresh = await shell(example("docs/operating/upgrading.md", "refresh")).ended;
  expect(refresh.code, refresh.stderr).toBe(0);
  expect((await rowtide.api("GET", "/jobs?jobType=refresh")).data).toMatchObject([{ status: "succeeded" }]);

  const [follow, caughtUp, leavesSlot, drop] = example("docs/cli.md", "follow").replaceAll("$ ", "").split("\n");
  const following = shell(`exec ${follow}`);
  await following.prints(caughtUp);
  const followed = await following.stop("SIGINT");
  const anySlot = (text) => text.replace(/rowtide_\w+ \(holding .*? of WAL\)/, "a slot");
  expect(anySlot(followed.stdout + followed.stderr)).toContain(anySlot(leavesSlot).replace(" …", ""));
  expect(await shell(drop).ended).toMatchObject({ code: 0 });
  expect(await slotsOn(shop)).toHaveLength(1);

  me.write("rowtide.yaml", FILE.replace("schedule", "shedule"));
  const mistake = example("docs/cli.md", "mistake");
  expect(await me.run("run")).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(mistake) });
});
