import { freePort, LOOPBACK, startRowtide } from "@rowtide/testkit";
import { expect, onTestFinished, test } from "vitest";

// With DB2_URL, the driver is installed.
test.skipIf(process.env.DB2_URL)("the built product says how to install the missing driver", async () => {
  const rowtide = await startRowtide();
  onTestFinished(() => rowtide.stop());
  const server = { host: LOOPBACK, port: await freePort(), database: "TESTDB", username: "db2inst1", password: "x" };
  const configuration = { sourceType: "db2", ...server };
  const { sourceId } = await rowtide.api("POST", "/sources", { name: "Db2", configuration });
  const missing = { code: "DB2_DRIVER_MISSING", hint: expect.stringContaining("npm install ibm_db@4") };
  expect(await rowtide.api("POST", `/sources/${sourceId}/check`)).toMatchObject({ findings: [missing] });
  await expect(rowtide.api("GET", `/streams?sourceId=${sourceId}`)).rejects.toMatchObject({ problem: missing });
});
