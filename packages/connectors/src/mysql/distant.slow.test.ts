import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { Transform } from "node:stream";
import { startMariadb } from "@rowtide/testkit";
import { expect, test } from "vitest";
import { createReader, Trial } from "./trial.ts";

const [TABLES, ROUND_TRIP_MS] = [120, 85];

test("the check of many tables on a distant server may take longer than that of one", async ({ onTestFinished }) => {
  const server = await startMariadb();
  onTestFinished(server.stop);
  await createReader(server);
  const database = await server.createDatabase();
  await database.query(Array.from({ length: TABLES }, (_, n) => `CREATE TABLE t${n} (id int PRIMARY KEY)`).join(";"));
  const distance = createServer({ noDelay: true }, (client) => {
    const delay = new Transform({ transform: (bytes, _, pass) => setTimeout(pass, ROUND_TRIP_MS, null, bytes) });
    const upstream = connect({ host: server.host, port: server.port, noDelay: true });
    for (const socket of [client, upstream]) socket.on("error", () => {});
    client.pipe(delay).pipe(upstream).pipe(client);
  }).listen(0, server.host);
  onTestFinished(() => void distance.close());
  await once(distance, "listening");
  const findings = await new Trial(database, { port: (distance.address() as AddressInfo).port }).source.check();
  expect(findings.filter(({ status }) => status === "failed")).toEqual([]);
  expect(findings.find(({ code }) => code === "MYSQL_SELECT")!.message).toContain(`and ${TABLES - 10} more`);
}, 120_000);
