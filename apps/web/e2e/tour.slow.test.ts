import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { connectView, eventually, freePort, startPostgres, untilStreaming } from "@rowtide/testkit";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { PASSWORD, Visitor } from "./visitor.ts";

const user = new Visitor({ signedIn: true });
const postgres = await startPostgres();
afterAll(() => postgres.stop());

const shop = await postgres.createDatabase("shop");
const warehouse = await postgres.createDatabase("warehouse");
await shop.query(`
  CREATE TABLE customers (id int PRIMARY KEY, name text);
  CREATE TABLE orders (id int PRIMARY KEY, customer_id int, total numeric(10, 2));
  INSERT INTO customers SELECT n, 'Customer ' || n FROM generate_series(1, 40) n;
  INSERT INTO orders SELECT n, n % 40 + 1, n * 1.5 FROM generate_series(1, 2000) n`);

const api = (...call) => user.rowtide.api(...call);
const press = (key) => user.page.keyboard.press(key);
const rows = () => user.page.getByRole("main").getByRole("listitem");
const row = (name) => rows().filter({ hasText: name });
const focused = () => user.page.locator(":focus");
const titled = (title) => eventually(async () => expect(await user.page.title()).toBe(`${title} · Rowtide`));
const toWarehouse = { destinationType: "postgres", ...warehouse.configuration };
const made = {};

async function connect(name, destination, configuration, more) {
  const { destinationId } = await api("POST", "/destinations", { name: destination, configuration });
  return api("POST", "/connections", { name, sourceId: made.sourceId, destinationId, ...more });
}

/** Opens a page by its address, and looks at it once the text is there. */
async function visit(name, address, text) {
  await user.page.goto(address);
  await user.sees(text);
  await user.looksRight(name);
}

test("a new installation's pages say what is still to come", async () => {
  await user.looksRight("welcome");
  await visit("sources-empty", "/sources", "No sources yet");
  await visit("views-empty", "/views", "No views yet");
  await visit("alerts-empty", "/alerts", /No incidents.*No channels yet/s);
  await visit("set-password", "/setup#token=used", "Choose the admin password");
  user.expectRefusals(404);
  await visit("not-found", "/nowhere", "There is no such page");
  await titled("There is no such page");
});

test("Home says that all is fine, with each connection's figures", async () => {
  const source = { sourceType: "postgres", ...shop.configuration, replication_method: { method: "CDC" } };
  made.sourceId = (await api("POST", "/sources", { name: "Shop", configuration: source })).sourceId;
  made.live = await connect("Live orders", "Warehouse", toWarehouse, { schedule: { scheduleType: "continuous" } });
  made.hourly = await connect(
    "Hourly copy",
    "Reporting",
    { ...toWarehouse, schema: "reporting" },
    { namespaceDefinition: "destination", schedule: { scheduleType: "cron", cronExpression: "0 * * * *" } },
  );
  await connect("Archive", "Files", { destinationType: "local-json", destination_path: "old" }, { status: "inactive" });
  await user.rowtide.sync(made.hourly.connectionId);
  await api("POST", "/jobs", { connectionId: made.hourly.connectionId, jobType: "verify" });
  await untilStreaming(user.rowtide, made.live.connectionId);

  await user.page.goto("/");
  await user.sees(/Everything is fine\s+3 connections, none failing, 1 paused\.\s+4,080\s+rows in the last hour/);
  await user.sees(
    /Streaming\s+Freshness\s+Up to date.*Lag\s+\d.*rows?\/s\s+Retained WAL\s+\d.*of 10 GiB\s+Verification\s+Never/s,
    row("Live orders"),
  );
  await user.sees(/Healthy\s+Freshness\s+\d+[sm] ago.*Next in.*2K rows\/h.*Matches/s, row("Hourly copy"));
  await user.looksRight("home-fine");
});

test("Home puts trouble first, and filters and searches", async () => {
  const down = { ...toWarehouse, port: await freePort() };
  made.failing = await connect("Replica", "Standby", down, { schedule: { scheduleType: "continuous" } });
  await user.sees(/1 connection needs attention\s+4 connections, 1 failing/);
  await user.sees(/Replica.*Reconnecting.*ECONNREFUSED/s, rows().first());
  await user.looksRight("home-trouble");

  const shows = (...names) => eventually(async () => expect(await rows().locator("b").allInnerTexts()).toEqual(names));
  await user.press("Attention 1");
  await shows("Replica");
  await rows().first().click();
  await user.heading("Replica");
  await user.sees(/customers.*Not synced yet/s, user.card("Streams"));
  await user.page.goBack();
  await shows("Replica");
  await user.press("Fine 2");
  await user.fill({ "Search connections": " REPORTING " });
  await shows("Hourly copy");
  await user.press("Paused 1");
  await user.sees("No connection fits the search");
  await user.press("Show all");
  await shows("Replica", "Live orders", "Hourly copy", "Archive");
});

test("Home asks nothing about single connections, and vouches for nothing while Rowtide does not answer", async () => {
  const asked = [];
  const note = (request) => asked.push(request.url());
  user.page.on("request", note);
  await user.page.reload();
  await user.sees("needs attention");
  await user.page.waitForResponse(/\/overview/);
  user.page.off("request", note);
  expect(asked.filter((url) => /[\da-f]{8}-[\da-f]{4}-/.test(url))).toEqual([]);

  user.expectRefusals(502);
  await user.page.route(/\/overview/, (route) => route.fulfill({ status: 502, body: "Bad gateway" }));
  onTestFinished(() => user.page.unrouteAll());
  await user.sees(/Rowtide does not answer.*This is the last known state.*Live orders/s);
  await user.looksRight("home-unreachable");
});

test("the other pages look right with data and with failures", async () => {
  await api("POST", "/tokens", { name: "Deploy script" });
  await warehouse.query("DELETE FROM reporting.orders WHERE id <= 3");
  const check = await api("POST", "/jobs", { connectionId: made.hourly.connectionId, jobType: "verify" });
  await user.rowtide.jobEnd(check.jobId);

  await visit("sources", "/sources", "Shop");
  await visit("source", `/sources/view?id=${made.sourceId}`, /Rows differ.*3 differences/s);
  await titled("Shop");
  await visit("destinations", "/destinations", "Standby");
  await visit("connection", `/connections/view?id=${made.live.connectionId}`, /Streaming.*orders/s);
  await titled("Live orders");
  await visit("connection-failing", `/connections/view?id=${made.failing.connectionId}`, "ECONNREFUSED");
  await visit("alerts", "/alerts", /Failed verification.*3 missing/s);
  await visit("settings", "/settings", "Deploy script");
});

test("a view's pages look right, and its log names only the user's tables", async () => {
  const inputs = [{ sourceId: made.sourceId, namespace: "public", name: "orders" }];
  const sql = "SELECT customer_id, count(*) AS orders, sum(total) AS revenue\nFROM orders\nGROUP BY customer_id";
  const view = await api("POST", "/views", { name: "revenue", sql, inputs });
  await untilStreaming(user.rowtide, await connectView(user.rowtide, view, toWarehouse));
  await visit("views", "/views", /revenue.*Live/s);
  await visit(
    "view",
    `/views/view?id=${view.viewId}`,
    /40 rows.*public\.orders: copied 2,000 rows to the views database/s,
  );
  await visit("view-editor", `/views/edit?id=${view.viewId}`, /GROUP BY.*Run preview/s);
  user.expectRefusals(404);
  await visit("view-gone", "/views/view?id=gone", "Cannot show this view");
});

test("the command menu leads anywhere by keyboard, and gives the focus back", async () => {
  const menu = user.page.getByRole("dialog", { name: "Go to" });
  const goTo = async (typed, heading) => {
    await press("Control+k");
    await user.page.keyboard.type(typed);
    await menu.getByRole("option", { name: heading, selected: true }).waitFor();
    await press("Enter");
    await user.heading(heading);
  };
  await user.page.goto("/");
  await user.field("Search connections").focus();
  await press("Control+k");
  await user.sees(/Connections.*Hourly copy.*Sources.*Shop.*Standby.*revenue/s, menu);
  await user.looksRight("command-menu");
  await user.page.keyboard.type("no such thing");
  await user.sees("Nothing has that name", menu);
  await press("Escape");
  await user.field("Search connections").and(focused()).waitFor();

  await goTo("hourly", "Hourly copy");
  await goTo("standby", "Standby");
  await user.fill({ Name: "Half typed" });
  await press("Control+k");
  await menu.getByRole("option", { name: "Settings" }).click();
  await user.confirm("Leave", /What you have entered/);
  await user.heading("Settings");
  await goTo("alerts", "Alerts");
  await user.page.getByRole("main").and(focused()).waitFor();
});

test("the keyboard skips the navigation and follows it into a page, and a phone unfolds it", async () => {
  await user.page.goto("/settings");
  await user.heading("Settings");
  for (const key of ["Tab", "Enter", "Tab"]) await press(key);
  expect(await focused().innerText()).toBe("Read the reference");
  await user.page.getByRole("link", { name: "Views" }).press("Enter");
  await user.heading("Views");
  await press("Tab");
  expect(await focused().innerText()).toBe("New view");

  const [size, links] = [user.page.viewportSize(), user.page.getByRole("navigation", { name: "Main" })];
  onTestFinished(() => user.page.setViewportSize(size));
  await user.page.setViewportSize({ width: 360, height: 720 });
  await user.press("Menu");
  await user.looksRight("phone-menu");
  await user.follow("Alerts");
  await user.heading("Alerts");
  expect(await links.isVisible()).toBe(false);
});

test("the API reference has every operation, is searched, and its example runs", async () => {
  const { paths } = await api("GET", "/openapi.json");
  const operations = user.page.getByRole("main").getByRole("button", { name: /^[A-Z]+ \// });
  await visit("reference", "/reference", "List connections");
  expect(await operations.count()).toBe(Object.values(paths).flatMap(Object.keys).length);

  await user.fill({ "Search operations": " Create  SOURCES " });
  await operations.click();
  await user.press("Fields of configuration", rows().first().locator("h3:text-is('Body') + *"));
  await user.sees(/Body.*configuration.*PostgreSQL.*host\s+string\s+required.*Answer 200.*sourceId.*Any error/s);
  await user.looksRight("reference-operation");

  await user.page.goto("about:blank");
  await user.page.goto("/reference#postTokens");
  await user.press("Copy example");
  const example = await user.page.evaluate(() => navigator.clipboard.readText());
  const env = { PATH: process.env.PATH, TOKEN: user.rowtide.apiToken };
  const { stdout } = await promisify(execFile)("sh", ["-c", example], { env });
  expect(JSON.parse(stdout)).toMatchObject({ name: "<name>", token: expect.any(String) });
  await user.fill({ "Search operations": "no such thing" });
  await user.sees("No operation fits the search");
});

test("a page that breaks leaves the navigation working", async () => {
  const page = await user.page
    .context()
    .browser()
    .newPage({ storageState: await user.page.context().storageState() });
  onTestFinished(() => page.close());
  await page.route(/\/overview/, (route) => route.fulfill({ json: { data: [{ from: "another version" }] } }));
  await page.goto(user.rowtide.url);
  await page.getByRole("heading", { name: "Cannot show this page" }).waitFor();
  await page.getByRole("link", { name: "Alerts" }).click();
  expect(await page.getByRole("region", { name: "Channels" }).innerText()).toContain("New webhook");
});

test("signing in says when the password is wrong", async () => {
  user.expectRefusals(401);
  await user.press("Sign out");
  await user.fill({ "Admin password": `not ${PASSWORD}` });
  await user.press("Sign in");
  await user.sees("The password is wrong");
  await user.looksRight("sign-in");
});
