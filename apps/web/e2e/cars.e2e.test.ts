import { execSync } from "node:child_process";
import { join } from "node:path";
import { readJsonl, startMariadb } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { Visitor } from "./visitor.ts";

const user = new Visitor({ signedIn: true });
const mariadb = await startMariadb();
afterAll(() => mariadb.stop());

test("a MySQL table's rows, and then its changes, land in a JSONL file", async () => {
  const garage = await mariadb.createDatabase("garage");
  await garage.query(`
    CREATE TABLE cars (id INT PRIMARY KEY, name VARCHAR(200));
    INSERT INTO cars VALUES (0, 'mazda'), (1, 'honda');
    CREATE USER reader IDENTIFIED BY 'only reads';
    GRANT SELECT, RELOAD, SHOW DATABASES, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO reader`);

  await user.follow("Connect a source");
  await user.pick("MySQL");
  await user.fillServer({ ...garage.configuration, username: "reader", password: "only reads" });
  await user.press("Test and save");
  await user.pick("Local JSON");
  await user.fill({ Path: "/json_data" });
  await user.press("Test and save");
  await user.field("Mode of garage.cars").selectOption({ label: "Incremental | Append" });
  await user.press("Continue");
  await user.fill({ Name: "Cars" });
  await user.pick("Manual");
  await user.press("Check and create");
  await user.sees(/1 warning.*binlog/s, user.card("Checklist"));
  await user.sees("only warnings");
  await user.press("Save anyway");
  await user.heading("Cars");

  async function syncNow() {
    await user.sees("Succeeded", await user.jobFrom(() => user.press("Sync now")));
    return readJsonl(join(user.rowtide.localRoot, "json_data/_airbyte_raw_cars.jsonl"));
  }

  const copied = await syncNow();
  expect(copied).toMatchObject([
    { id: 0, name: "mazda", _ab_cdc_deleted_at: null },
    { id: 1, name: "honda", _ab_cdc_deleted_at: null },
  ]);
  await user.sees(/cars\s+Incremental \| Append\s+Done\s+2 rows/, user.card("Streams"));
  await user.tab("Logs");
  await user.sees("cars", user.page.getByRole("log"));
  await user.tab("Overview");
  await user.sees(/Binlog (retention|time left)/);
  await user.page.getByText("Rows land in the folder json_data").click();
  await user.press("Copy command");
  const command = await user.page.evaluate(() => navigator.clipboard.readText());
  expect(execSync(command, { encoding: "utf8" })).toContain("mazda");

  await garage.query("INSERT INTO cars VALUES (3, 'tesla'); DELETE FROM cars WHERE name = 'tesla'");
  const changed = await syncNow();
  expect(changed).toMatchObject([
    ...copied,
    { id: 3, name: "tesla", _ab_cdc_deleted_at: null },
    { id: 3, name: "tesla", _ab_cdc_deleted_at: expect.stringMatching(/^\d{4}-\d\d-\d\dT/) },
  ]);

  expect(await syncNow()).toEqual(changed);
});
