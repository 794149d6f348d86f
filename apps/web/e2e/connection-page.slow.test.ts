import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { eventually, startPostgres } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { Visitor } from "./visitor.ts";

const postgres = await startPostgres();
const [shop, warehouse] = [await postgres.createDatabase(), await postgres.createDatabase()];
const user = new Visitor({ signedIn: true });

/** A slow line to the source, so that a copy can be watched. */
let pauseMs = 0;
const line = createServer((client) => {
  const server = connect(postgres.port, "127.0.0.1");
  client.pipe(server).on("data", (chunk: Buffer) => {
    client.write(chunk);
    if (chunk.length < 16_000) return;
    server.pause();
    setTimeout(() => server.resume(), pauseMs);
  });
  for (const [one, other] of [
    [client, server],
    [server, client],
  ] as const) {
    one.on("error", () => other.destroy()).on("close", () => other.end());
  }
}).listen(0, "127.0.0.1");
await once(line, "listening");

afterAll(() => {
  line.close();
  return postgres.stop();
});

const ODD = "100%_<i>odd";
let connectionId: string;
const timeline = () => user.card("Timeline");
const log = () => user.page.getByRole("log");
const streamRows = () => user.card("Streams").getByRole("listitem");
const distanceFromEnd = () => log().evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight);

test("a connection that has never run says so on each tab", async () => {
  const { api } = user.rowtide;
  const regions = Array.from({ length: 14 }, (_, n) => `CREATE TABLE region_${n + 10} (id int PRIMARY KEY);`);
  await shop.query(`${regions.join("")}
    CREATE TABLE "${ODD}" (id int PRIMARY KEY);
    CREATE TABLE visits AS SELECT id, repeat('x', 400) AS page FROM generate_series(1, 100000) id;
    ALTER TABLE visits ADD PRIMARY KEY (id); ANALYZE visits`);
  const { port } = line.address() as AddressInfo;
  const { sourceId } = await api("POST", "/sources", {
    name: "Shop",
    configuration: { sourceType: "postgres", ...shop.configuration, port },
  });
  const { destinationId } = await api("POST", "/destinations", {
    name: "Warehouse",
    configuration: { destinationType: "postgres", ...warehouse.configuration },
  });
  ({ connectionId } = await api("POST", "/connections", { name: "Shop to warehouse", sourceId, destinationId }));
  await user.page.goto(`/connections/view?id=${connectionId}`);
  await user.sees(/Not synced yet.*Nothing was synced in this time.*Connection created/s);
  await user.looksRight("connection-new");
  await user.tab("Logs");
  await user.sees("Nothing is logged");
  await user.tab("Timeline");
  await user.press("Jobs");
  await user.sees("No jobs yet");
});

test("a copy comes first among many streams, with its time left; cancelling says what is lost", async () => {
  await user.tab("Overview");
  pauseMs = 100;
  const job = await user.jobFrom(() => user.press("Sync now"));
  await user.sees(/visits\s+Mirror\s+Copying\s+\d+% · about [\d.]+ (sec|min) left/, streamRows().first());
  pauseMs = 300;
  await user.looksRight("connection-copying");
  await user.press("Cancel job");
  await user.sees("Its other work is lost", user.page.getByRole("alertdialog"));
  await user.press("Let it run");
  pauseMs = 0;
  await user.sees(/100,000 rows.*Succeeded/s, job);
  await user.fill({ "Find a stream": " VISITS" });
  await eventually(async () => (await streamRows().count()) === 1);
  await user.sees(/Done\s+100,000 rows/, streamRows());
  await user.sees(/Throughput.*Peak [1-9].*Lag: time since the last sync/s, user.card("Activity"));
});

test("routine syncs are folded, so that a schema change and a failure with its remedy stand out", async () => {
  user.expectRefusals(400, 404);
  const { api, sync } = user.rowtide;
  const schedule = (to: object) => api("PATCH", `/connections/${connectionId}`, { schedule: to });
  await user.tab("Timeline");
  await schedule({ scheduleType: "cron", cronExpression: "* * * * * ?" });
  await user.sees(/([2-9]|\d\d) scheduled syncs succeeded/, timeline());
  await schedule({ scheduleType: "manual" });
  await shop.query("ALTER TABLE region_10 ADD tier int");
  await sync(connectionId);
  await warehouse.query("ALTER TABLE region_11 ADD CONSTRAINT small CHECK (id < 5)");
  await shop.query("INSERT INTO region_11 VALUES (9)");
  const failed = await user.jobFrom(() => user.press("Sync now"));
  await user.sees("Failed", failed);
  const { jobId, error } = (await api("GET", `/connections/${connectionId}`)).lastJob;
  await user.sees(error.hint.split("`")[0], failed);
  await user.sees(/Column added.*tier.*scheduled syncs succeeded.*Sync #1.*Connection created/s, timeline());
  await user.looksRight("connection-timeline");

  await user.press("Schema changes");
  await eventually(async () => (await timeline().getByRole("listitem").count()) === 1);
  await user.press("Failures");
  await user.follow(`Sync #${jobId}`);
  await user.card(`Log of job ${jobId}`).waitFor();
  await user.page.reload();
  await user.sees(/region_11.*Parked/s, streamRows().first());
  await user.sees("small", log());
  expect(await log().innerText()).not.toContain("visits");
  await user.looksRight("connection-job");

  await user.page.goto(`/connections/view?id=${connectionId}&tab=timeline&job=999`);
  await user.sees("999", user.page.getByRole("main").getByRole("alert"));
  await user.tab("Overview");
  await user.sees(/1 parked stream.*Streams.*Parked/s);
  await user.looksRight("connection-failing");
});

test("the log follows new lines until the reader scrolls up", async () => {
  const { api } = user.rowtide;
  const refresh = async () => {
    const streams = Array.from({ length: 14 }, (_, n) => `region_${n + 10}`);
    const { jobId } = await api("POST", "/jobs", { connectionId, jobType: "refresh", streams });
    await user.sees(`#${jobId}`, log());
  };
  await warehouse.query("ALTER TABLE region_11 DROP CONSTRAINT small");
  await user.tab("Logs");
  await refresh();
  expect(await distanceFromEnd()).toBeLessThan(8);
  await user.looksRight("connection-logs");
  await log().evaluate((box) => box.scrollTo(0, 20));
  await user.page.getByRole("button", { name: "Follow" }).waitFor();
  await refresh();
  expect(await log().evaluate((box) => box.scrollTop)).toBe(20);
  await user.press("Follow");
  await eventually(async () => (await distanceFromEnd()) < 8);
});

test("the log is searched as plain text, filtered by level and downloaded", async () => {
  await user.fill({ "Search the log": "0%_<I>" });
  await eventually(async () => !(await log().innerText()).includes("visits"));
  expect(new Set(await log().locator("mark").allInnerTexts())).toEqual(new Set(["0%_<i>"]));
  await user.looksRight("connection-log-search");
  await user.press("Errors");
  await user.sees("No line fits these filters");
  await user.fill({ "Search the log": "" });
  await user.sees(/Error: .*small/s, log());
  const [download] = await Promise.all([user.page.waitForEvent("download"), user.follow("Download")]);
  const text = readFileSync(await download.path(), "utf8");
  expect(text).toMatch(/^\S+ ERROR \[job \d+\] .*small/s);
  expect(text).not.toContain(" INFO ");
});

test("the streams in which a verification finds differences are repaired with one button", async () => {
  await warehouse.query("DELETE FROM visits WHERE id < 3; UPDATE visits SET page = 'edited' WHERE id = 7");
  await warehouse.query("INSERT INTO region_12 (id) VALUES (1)");
  await user.tab("Verification");
  await user.press("Verify now");
  await user.sees(/Rows differ in 2 streams.*id = 7\s+Differs in page/s);
  await user.looksRight("connection-differences");
  await user.press("Repair 2 streams");
  await user.confirm("Repair 2 streams", /edits that were made there are lost/);
  await user.sees("Rows were mended in 2 streams");
  await user.looksRight("connection-repaired");
  const census = "SELECT count(*), min(page), (SELECT count(*) FROM region_12) AS regions FROM visits";
  expect(await warehouse.query(census)).toEqual(await shop.query(census));
});
