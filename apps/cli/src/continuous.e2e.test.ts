import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { eventually, example, startMariadb, startRowtide, temporaryFolder } from "@rowtide/testkit";
import { expect, onTestFinished, test } from "vitest";

test("the page's MySQL customers reach a second server as they change, also after the worker is killed", async () => {
  const create = example("docs/destinations/mysql.md", "customer");
  const program = example("docs/destinations/mysql.md", "program");
  const changes = example("docs/destinations/mysql.md", "changes");
  const [rowtide, ...servers] = await Promise.all([startRowtide(), startMariadb(), startMariadb()]);
  onTestFinished(() => rowtide.stop().then(() => Promise.all(servers.map((server) => server.stop()))));
  const [first, second] = await Promise.all(servers.map((server) => server.createDatabase()));
  const arrives = (rows) =>
    eventually(async () => expect(await second.query("SELECT id, name FROM customer")).toEqual(rows));

  await first.query(create);
  const file = join(temporaryFolder(), "mirror.mjs");
  writeFileSync(file, program);
  const env = { PORT: new URL(rowtide.url).port, ROWTIDE_API_TOKEN: rowtide.apiToken };
  await promisify(execFile)(process.execPath, [file, first.url, second.url], { env });
  await arrives([]);

  const [insert, update, remove] = changes.trim().split("\n");
  await first.query(insert);
  await arrives([{ id: 1, name: "Ada" }]);
  await first.query(update);
  await arrives([{ id: 1, name: "Grace" }]);
  await first.query(remove);
  await arrives([]);

  await rowtide.kill("worker");
  await first.query(insert);
  await arrives([{ id: 1, name: "Ada" }]);
  expect((await rowtide.api("GET", "/jobs")).data).toEqual([]);
});
