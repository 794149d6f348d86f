import { join } from "node:path";
import { createConnection, eventually, readJsonl, startPostgres, startRowtide } from "@rowtide/testkit";
import { expect, onTestFinished, test } from "vitest";

test("a cron connection fires by itself, also after a clean restart and after kill -9", async () => {
  const server = await startPostgres();
  let rowtide = await startRowtide();
  onTestFinished(async () => {
    await rowtide.stop();
    await server.stop();
  });
  const source = await server.createDatabase();
  await source.query("CREATE TABLE ticks (id int PRIMARY KEY); INSERT INTO ticks VALUES (1)");
  const connectionId = await createConnection(
    rowtide,
    { sourceType: "postgres", ...source.configuration },
    { destinationType: "local-json", destination_path: "/ticks" },
    { schedule: { scheduleType: "cron", cronExpression: "*/2 * * * * ? Asia/Kolkata" } },
  );
  const file = join(rowtide.localRoot, "ticks/_airbyte_raw_ticks.jsonl");
  const untilLanded = (ids) => eventually(() => expect(readJsonl(file).map((row) => row.id)).toEqual(ids));
  await untilLanded([1]);

  await rowtide.stop();
  rowtide = await startRowtide({ home: rowtide.home });
  await source.query("INSERT INTO ticks VALUES (2)");
  await untilLanded([1, 2]);

  await rowtide.kill();
  rowtide = await startRowtide({ home: rowtide.home });
  await source.query("INSERT INTO ticks VALUES (3)");
  await untilLanded([1, 2, 3]);

  // A job that was cut short could have brought those rows, but not a job made from here on.
  const jobs = async () => (await rowtide.api("GET", `/jobs?connectionId=${connectionId}&limit=100`)).data;
  const earlier = (await jobs()).length;
  await eventually(async () => (await jobs()).length > earlier);
  expect(new Set((await jobs()).map((job) => job.trigger))).toEqual(new Set(["schedule"]));
});
