import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createConnection, eventually, startKafkaMock, startPostgres, startRowtide } from "@rowtide/testkit";
import { expect, onTestFinished, test } from "vitest";

test("the example in docs/outbox.md puts its row on its topic, through the built product", async () => {
  const blocks = [...readFileSync("docs/outbox.md", "utf8").matchAll(/```\w+\n(.*?)```/gs)].map(([, text]) => text);
  const [createTable, fields, publish, command, output] = blocks;
  const [postgres, kafka, rowtide] = await Promise.all([startPostgres(), startKafkaMock(), startRowtide()]);
  onTestFinished(async () => {
    await rowtide.stop();
    await Promise.all([postgres.stop(), kafka.stop()]);
  });
  const db = await postgres.createDatabase();
  await db.query(createTable);
  const connectionId = await createConnection(
    rowtide,
    { sourceType: "postgres", ...db.configuration },
    { destinationType: "kafka", bootstrap_servers: kafka.servers },
    JSON.parse(fields),
  );
  expect(await rowtide.sync(connectionId)).toMatchObject({ status: "succeeded" });

  await db.query(publish);
  const read = () => execSync(command.replace("localhost:9092", kafka.servers), { encoding: "utf8" });
  await eventually(() => expect(read()).toBe(output), { intervalMs: 200 });
});
