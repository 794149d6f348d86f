import { eventually, startMariadb, startPostgres } from "@rowtide/testkit";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { Visitor } from "./visitor.ts";

const SOURCE_URL = "Paste a connection URL";
const DESTINATION_URL = "Paste a connection URL, or name a file";

const user = new Visitor({ signedIn: true });
const postgres = await startPostgres();
afterAll(() => postgres.stop());

const shop = await postgres.createDatabase("shop");
const warehouse = await postgres.createDatabase("warehouse");
await shop.query(`
  CREATE ROLE app LOGIN PASSWORD 'p@ss/word';
  GRANT CREATE ON DATABASE shop TO app;
  GRANT CREATE ON SCHEMA public TO app;
  SET ROLE app;
  CREATE TABLE customers (id int PRIMARY KEY, name text, email text);
  CREATE TABLE orders (id int PRIMARY KEY, total numeric);
  CREATE TABLE visits (page text);
  INSERT INTO customers VALUES (1, 'first', 'a@example.com');
  INSERT INTO orders SELECT generate_series(1, 1200), 9.5;
  ANALYZE customers, orders;
  RESET ROLE`);

const urlOf = (scheme, { username, password, host, port, database }) =>
  `${scheme}://${username}:${encodeURIComponent(password)}@${host}:${port}/${database}`;
const checklist = () => user.card("Checklist");
const key = (name) => user.page.keyboard.press(name);
const stored = async () => (await user.rowtide.api("GET", "/connections")).data.at(-1);
const focusedLabel = () => user.page.evaluate(() => document.activeElement.getAttribute("aria-label"));

async function paste(label, text) {
  await user.page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await user.page.evaluate((copied) => navigator.clipboard.writeText(copied), text);
  await user.field(label).press("ControlOrMeta+a");
  await key("ControlOrMeta+v");
}

/** Runs the SQL of the line that says this, and checks again with one key. */
async function mend(database, text) {
  await user.press("Copy SQL", checklist().getByRole("listitem").filter({ hasText: text }));
  await database.query(await user.page.evaluate(() => navigator.clipboard.readText()));
  await key("r");
}

test("a pasted URL fills the form and is tested, and a red line turns green", async () => {
  user.expectRefusals(400);
  const requested = [];
  user.page.on("request", (request) => requested.push(request.url()));
  await user.follow("Connect a source");
  await user.sees("Or choose a type");
  await user.looksRight("setup-source");
  await paste(SOURCE_URL, "postgers://app:word@db/shop");
  expect(await user.errorAt(SOURCE_URL)).toContain("Did you mean postgres?");
  expect(await user.field(SOURCE_URL).inputValue()).toContain("postgers");

  const url = urlOf("postgresql", { ...shop.configuration, username: "app", password: "p@ss/word" });
  await paste(SOURCE_URL, ` DATABASE_URL="${url}?sslmode=Disable"\n`);
  await user.sees(/1 problem.*may not use replication/s, checklist());
  const values = [SOURCE_URL, "Name", "Password", "TLS mode"].map((label) => user.field(label).inputValue());
  expect(await Promise.all(values)).toEqual(["", "shop", "p@ss/word", "disable"]);
  await user.looksRight("setup-red-line");

  await mend(shop, "may not use replication");
  await user.sees(/app may use replication.\s+Now met/, checklist());
  await user.looksRight("setup-green-line");
  await user.press("Test and save");
  await user.sees("Or choose a type");
  expect(requested.join()).not.toContain("word");
});

test("the preselected streams and schedule lead to the first rows", async () => {
  await paste(DESTINATION_URL, `psql '${urlOf("postgres", warehouse.configuration)}'`);
  await user.sees("All passed", checklist());
  await key("Enter");
  await user.sees("3 of 3 selected · about 1,201 rows");
  await user.sees(/Mirror · 2 streams\s+Keeps a copy.*Overwrite · 1 stream/s, user.card("What the modes do"));
  await user.press("3 columns");
  await user.looksRight("setup-streams");
  await user.press("Continue");
  expect(await user.page.getByRole("radio", { name: "Continuous" }).isChecked()).toBe(true);
  await user.looksRight("setup-settings");

  await user.fill({ Name: "Shop" });
  await user.pick("On a schedule");
  await user.field("Preset").selectOption({ label: "Every day at midnight" });
  await user.sees("00:00:00", user.page.getByRole("list", { name: "Next runs" }));
  await user.press("Check and create");
  await user.sees("1 warning", checklist());
  await user.looksRight("setup-schedule");
  await user.press("Back");
  await user.press("Continue");
  expect(await user.field("Name").inputValue()).toBe("Shop");
  await user.pick("Continuous");
  await user.press("Check and create");
  await user.heading("Shop");
  await eventually(async () => expect(await warehouse.query("SELECT FROM orders")).toHaveLength(1200));
});

test("an edit of the streams says what it costs, and leaving asks first", async () => {
  await user.tab("Streams");
  await user.field("public.visits").uncheck();
  await user.field("Mode of public.orders").selectOption({ label: "History" });
  await user.field("Set the columns of the selected streams").selectOption({ label: "email" });
  await user.sees(/No longer synced: public.visits.*new mode or cursor: public.orders.*left out of public.customers/s);
  await user.looksRight("setup-losses");
  await user.field("Mode of public.orders").selectOption({ label: "Mirror" });

  await user.follow("Sources");
  await user.sees("edits of this connection are lost", user.page.getByRole("alertdialog"));
  await user.press("Cancel");
  await user.press("Check and save");
  await user.sees("Saved");
  await user.rowtide.sync((await stored()).connectionId);
  expect(await warehouse.query("SELECT email FROM customers")).toEqual([{ email: "a@example.com" }]);

  await user.field("public.orders").uncheck();
  await user.follow("Sources");
  await user.confirm("Leave", /are lost/);
  await user.sees(/shop.*1 connection/s);
  await user.looksRight("setup-sources");
  expect((await stored()).configurations.streams).toHaveLength(2);
});

test("a source's page names what goes with it, and the Back button asks first too", async () => {
  await user.page.getByRole("link", { name: "shop PostgreSQL" }).click();
  await user.fill({ Name: "half typed" });
  await user.looksRight("setup-source-page");
  await user.press("Delete");
  await user.sees("1 connection (Shop)", user.page.getByRole("alertdialog"));
  await user.press("Cancel");
  await user.page.evaluate(() => history.back());
  await user.confirm("Leave", /entered for this source/);
  await user.heading("Sources");
});

test("a URL's certificates are asked for, and a file's name makes a destination, also after a failure", async () => {
  await user.page.goto("/destinations/new");
  await paste(DESTINATION_URL, `${urlOf("postgres", warehouse.configuration)}?sslrootcert=ca.pem`);
  await user.sees("Add ca.pem under TLS");
  await user.fill({ [DESTINATION_URL]: "shop.duckdb" });
  await key("Enter");
  await user.sees("All passed", checklist());
  user.expectRefusals(502);
  await user.page.route("**/destinations/check", (route) => route.fulfill({ status: 502, body: "" }), { times: 1 });
  await key("r");
  const failure = user.page.getByText("Rowtide does not answer");
  expect((await failure.boundingBox()).y).toBeLessThan(user.page.viewportSize().height);
  await user.looksRight("setup-no-answer");
  await key("Enter");
  await user.heading("shop.duckdb");
});

test("each red line of a stock MariaDB has its SQL or setting", async () => {
  const mariadb = await startMariadb({ settings: { skip_log_bin: "", binlog_format: "MIXED" } });
  onTestFinished(() => mariadb.stop());
  const garage = await mariadb.createDatabase("garage");
  await garage.query("CREATE TABLE cars (id int PRIMARY KEY); CREATE USER reader IDENTIFIED BY 'x'");
  await user.page.goto("/sources/new");
  await paste(SOURCE_URL, `jdbc:${urlOf("mariadb", { ...garage.configuration, username: "reader", password: "x" })}`);
  await user.sees("5 problems", checklist());
  const red = checklist()
    .getByRole("listitem")
    .filter({ has: user.page.getByRole("img", { name: "failed" }) });
  expect(await red.getByRole("button", { name: /^Copy/ }).count()).toBe(5);
  await user.looksRight("setup-mariadb");
  for (const [done, text] of [
    "GRANT SELECT",
    "binlog_format is",
    "REPLICATION CLIENT",
    "REPLICATION SLAVE",
  ].entries()) {
    await mend(garage, text);
    await user.sees(`${4 - done} problem`, checklist());
  }
  await user.sees("log_bin = binlog", red);
});

test("of 2,000 tables only those in sight are drawn, and all can be reached, edited and saved", async () => {
  const large = await postgres.createDatabase("large");
  const columns = "email text, name text, total numeric, note text, made timestamptz";
  for (let first = 1; first <= 2000; first += 250) {
    await large.query(`DO $$ BEGIN FOR n IN ${first}..${first + 249} LOOP
      EXECUTE format('CREATE TABLE t%s (id int %s, ${columns})', to_char(n, 'FM0000'), CASE WHEN n % 100 <> 50 THEN 'PRIMARY KEY' END);
    END LOOP; END $$`);
  }
  await user.page.goto("/connections/new");
  await user.sees("Or use a saved source");
  await user.looksRight("setup-saved-sources");
  await paste(SOURCE_URL, urlOf("postgres", large.configuration));
  await user.sees("And 19 more like it", checklist());
  await user.looksRight("setup-many-findings");
  await key("Enter");
  await user.pick("shop.duckdb");
  await user.press("Continue");
  await user.sees("2,000 of 2,000 selected");
  const rows = user.page.getByRole("list", { name: "Tables" }).getByRole("listitem");
  await user.press("Options for public.t0002");
  await user.looksRight("setup-2000-tables");

  await user.field("public.t0001").press("End");
  await key("ArrowUp");
  await key("Space");
  expect(await focusedLabel()).toBe("public.t1999");
  await user.sees("1,999 of 2,000 selected");
  expect(await rows.last().getAttribute("aria-posinset")).toBe("2000");
  expect(await rows.count()).toBeLessThan(40);
  await key("Tab");
  expect(await user.page.locator(":focus").innerText()).toBe("Continue");
  await user.field("public.t1999").press("Home");
  await user.field("Options of public.t0002").waitFor();

  await user.field("Set the columns of the selected streams").selectOption({ label: "email" });
  await user.field("Set the columns of the selected streams").selectOption({ label: "Hash name" });
  await user.press("No CDC");
  await user.field("Select all found").uncheck();
  await user.sees("1,979 of 2,000 selected");
  await user.press("Continue");
  await user.pick("Manual");
  await user.press("Check and create");
  await user.press("Save anyway");
  await user.heading("large → shop.duckdb");

  await user.tab("Streams");
  await user.fill({ "Search tables": "t199" });
  await user.field("Set the mode of the selected streams").selectOption({ label: "History" });
  await user.sees("public.t1994 and 4 more");
  await user.press("Check and save");
  await user.press("Save anyway");
  await user.sees("Saved");
  const { streams } = (await stored()).configurations;
  expect(streams.filter(({ selectedFields }) => selectedFields.length === 5)).toHaveLength(1979);
  expect(streams.filter(({ mappers }) => mappers[0].mapperConfiguration.targetField === "name")).toHaveLength(1979);
  expect(streams.filter(({ syncMode }) => syncMode === "incremental_history")).toHaveLength(9);
});

test("among many saved sources the newest show, and a search finds the others", async () => {
  const configuration = { sourceType: "postgres", host: "127.0.0.1", database: "unused", username: "unused" };
  for (const name of ["Oldest", ...Array.from({ length: 10 }, (_, index) => `Region ${index}`)]) {
    await user.rowtide.api("POST", "/sources", { name, configuration });
  }
  await user.page.goto("/connections/new");
  await user.sees(/The newest 10 of \d+ are shown/);
  const choices = user.page.getByRole("radio");
  expect(await choices.count()).toBe(10);
  await user.fill({ "Search saved sources": "oldest" });
  await user.pick("Oldest");
  await user.fill({ "Search saved sources": "" });
  await user.sees(/Oldest.*Region 0/s);
  expect(await choices.count()).toBe(11);
  await user.looksRight("setup-many-sources");
});
