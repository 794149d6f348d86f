import { join } from "node:path";
import { eventually, queryDuckdb, startRowtide } from "@rowtide/testkit";
import { expect, onTestFinished, test } from "vitest";

test("--demo keeps landing changes in DuckDB by itself, and a second start adds no second demo", async () => {
  let rowtide = await startRowtide({ args: ["start", "--demo"] });
  onTestFinished(() => rowtide.stop());
  const file = join(rowtide.localRoot, "demo/shop.duckdb");
  const newestChange = async () =>
    (await queryDuckdb(file, "SELECT max(_ab_cdc_cursor) AS cursor FROM orders"))[0].cursor;
  await eventually(async () => expect(await newestChange()).not.toBeNull(), { intervalMs: 250 });

  await rowtide.stop();
  const stopped = await newestChange();
  rowtide = await startRowtide({ home: rowtide.home, args: ["start", "--demo"] });
  await eventually(async () => (await newestChange()) > stopped, { intervalMs: 250, timeoutMs: 90_000 });
  expect((await rowtide.api("GET", "/connections")).data).toHaveLength(1);
});
