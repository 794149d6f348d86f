import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startKafkaMock, startPostgres, temporaryFolder } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { Visitor } from "./visitor.ts";

const user = new Visitor({ signedIn: true });
const [postgres, kafka] = await Promise.all([startPostgres(), startKafkaMock(1)]);
afterAll(() => Promise.all([postgres.stop(), kafka.stop()]));
const warehouse = await postgres.createDatabase("warehouse");

const notebook = join(temporaryFolder(), "config.json");
/** What the connector was last checked with. */
const received = () => JSON.parse(readFileSync(notebook, "utf8"));
const group = (name) => user.page.getByRole("group", { name, exact: true });
const inBrand = (number, label) => group(`Brands ${number}`).getByLabel(label);

function install(name, command) {
  const folder = join(user.rowtide.home, "connectors");
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, name), `#!/bin/sh\n${command}\n`, { mode: 0o755 });
}

async function chooseStreams() {
  await user.follow("New connection");
  await user.press("Continue");
  await user.pick("Warehouse");
  await user.press("Continue");
}

test("an Airbyte connector's form is drawn from its spec, and a broken one says why it is missing", async () => {
  install("source-helpdesk", `exec "${process.execPath}" "${import.meta.dirname}/helpdesk.js" "${notebook}" "$@"`);
  install("source-broken", "echo 'No module named helpdesk' >&2; exit 1");
  await user.page.goto("/sources/new");
  await user.sees(/source-broken/);
  await user.fitsAPhone();
  await user.pick("helpdesk");
  await user.press("Test and save");
  expect(await user.errorAt("Subdomain")).toMatch(/required.*See the guide.*<img/s);
  expect(await user.errorAt("Token")).toContain("required");
  expect(await user.field("Token").getAttribute("type")).toBe("password");
  expect(await user.field("Internal").count()).toBe(0);
  await user.sees(/Subdomain.*Authentication.*Page size.*Tags/s);

  await user.fill({ Subdomain: "nowhere", Token: "second thoughts", Tags: "vip" });
  await user.field("Authentication").selectOption({ label: "Key pair" });
  await user.fill({ "Private key": "line one\nline two" });
  await user.field("Page size").selectOption("50");
  await user.field("solved").check();
  for (const number of [1, 2, 3]) {
    await user.press("Add to Brands");
    await inBrand(number, "Brand id").fill(` ${number} `);
    await inBrand(number, "Brand key").fill(`secret-${number}`);
  }
  await user.press("Test and save");
  await user.sees("No helpdesk at nowhere", user.card("Checklist"));
  await user.fitsAPhone();

  await user.fill({ Name: "Helpdesk", Subdomain: "acme" });
  await user.press("Test and save");
  await user.heading("Helpdesk");
  expect(received()).toEqual({
    subdomain: "acme",
    credentials: { kind: "key", private_key: "line one\nline two" },
    page_size: 50,
    tags: ["vip"],
    statuses: ["solved"],
    archived: false,
    brands: [1, 2, 3].map((id) => ({ id, key: `secret-${id}` })),
    internal: "kept",
  });
});

test("its secrets never come back, and stay with their own items through an edit", async () => {
  await user.page.reload();
  expect(await user.field("Private key").getAttribute("placeholder")).toBe("Stored, unchanged");
  expect(JSON.stringify(await user.rowtide.api("GET", "/sources"))).not.toMatch(/secret-|line one/);
  await user.press("Remove Brands 2");
  await user.press("Test and save");
  await user.sees("Enter it again", group("Brands 2"));
  await user.fitsAPhone();
  await inBrand(2, "Brand key").fill("secret-3");
  await user.press("Test and save");
  await user.sees("Saved");
  expect(received()).toMatchObject({
    credentials: { private_key: "line one\nline two" },
    brands: [1, 3].map((id) => ({ id, key: `secret-${id}` })),
  });
});

test("its streams use the connector's cursors and keys, and ask for those that it lacks", async () => {
  const configuration = { destinationType: "postgres", ...warehouse.configuration };
  await user.rowtide.api("POST", "/destinations", { name: "Warehouse", configuration });
  await chooseStreams();
  for (const name of ["tickets", "comments", "agents"])
    await user.field(`Mode of ${name}`).selectOption({ label: "Mirror" });
  await user.sees("The connector finds new rows itself, by updated_at");
  await user.sees(/Choose a key for/);
  expect(await user.field("Cursor of tickets").count()).toBe(0);
  await user.field("Cursor of agents").selectOption("updated_at");
  await user.fitsAPhone();
  for (const name of ["comments", "agents"]) await group(`Key of ${name}`).getByLabel("id", { exact: true }).check();
  await user.press("Continue");
  await user.press("Check and create");
  await user.heading("Helpdesk → Warehouse");
  await user.sees("Succeeded", await user.jobFrom(() => user.press("Sync now")));
  await user.fitsAPhone();
  for (const name of ["tickets", "comments", "agents"]) {
    expect(await warehouse.query(`SELECT updated_at FROM ${name}`)).toEqual([{ updated_at: "2026-01-02" }]);
  }

  await user.tab("Streams");
  expect(await group("Key of comments").getByLabel("id", { exact: true }).isChecked()).toBe(true);
});

test("Debezium's topics in Kafka are offered as streams", async () => {
  const source = { connector: "db2", schema: "TESTSCHEMA", table: "CUSTOMERS", ts_ms: 1 };
  const event = { op: "c", before: null, after: { ID: 1, NAME: "Ann" }, source, ts_ms: 1 };
  await kafka.kcat(["-P", "-t", "db2.TESTSCHEMA.CUSTOMERS", "-K", "|"], `{"ID":1}|${JSON.stringify(event)}\n`);
  await user.page.goto("/sources/new");
  await user.pick("Kafka");
  await user.fill({ Name: "Topics", "Bootstrap servers": kafka.servers, "Topic prefix": "db2" });
  await user.fitsAPhone();
  await user.press("Test and save");
  await user.heading("Topics");
  await chooseStreams();
  await user.sees(/CUSTOMERS.*2 columns/s);
  await user.fitsAPhone();
});

test("Db2's card and form say that it has not been run against a real server", async () => {
  await user.page.goto("/sources/new");
  await user.page.getByRole("radio", { name: /^(IBM )?Db2.*real Db2/ }).check();
  await user.sees("This connector has not been run against a real Db2.");
  await user.fitsAPhone();
});
