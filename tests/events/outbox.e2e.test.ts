import { execSync } from "node:child_process";

import { createConnection, eventually, example, startKafkaMock, startPostgres, startRowtide } from "@rowtide/testkit";
import { expect, onTestFinished, test } from "vitest";

test("the example in docs/outbox.md puts its row on its topic, through the built product", async () => {
  const [postgres, kafka, rowtide] = await Promise.all([startPostgres(), startKafkaMock(), startRowtide()]);
  onTestFinished(async () => {
    await rowtide.stop();
    await Promise.all([postgres.stop(), kafka.stop()]);
  });
  const db = await postgres.createDatabase();
  await db.query(example("docs/outbox.md", "table"));
  const connectionId = await createConnection(
    rowtide,
    { sourceType: "postgres", ...db.configuration },
    { destinationType: "kafka", bootstrap_servers: kafka.servers },
    JSON.parse(example("docs/outbox.md", "connection")),
  );
  expect(await rowtide.sync(connectionId)).toMatchObject({ status: "succeeded" });

  await db.query(example("docs/outbox.md", "publish"));
  const command = example("docs/outbox.md", "read", { "localhost:9092": kafka.servers });
  const read = () => execSync(command, { encoding: "utf8" });
  await eventually(() => expect(read()).toBe(example("docs/outbox.md", "message")), { intervalMs: 200 });
});
