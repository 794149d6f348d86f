import { randomUUID } from "node:crypto";
import { startKafkaMock } from "@rowtide/testkit";
import { expect, onTestFinished, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { destinationOf } from "../events/places.ts";
import { connect, createSource, sorted } from "../pipeline.ts";
import { CUSTOMERS, newDb2 } from "./setting.ts";

/** Upserts and deletes must reach the MySQL table CUSTOMERS. `start` gives the call that syncs into it. */
async function expectCustomersInMysql(start) {
  const db2 = await newDb2();
  await db2.create("CUSTOMERS", '"ID" INTEGER NOT NULL PRIMARY KEY, "NAME" VARCHAR(255), "BALANCE" DECIMAL(22,2)');
  await db2.run(`INSERT INTO ${CUSTOMERS} VALUES (1, 'first', 0.5), (2, 'second', NULL), (3, 'third', 3)`);
  const mysql = await newDestination("mysql");
  const sync = await start(db2, mysql);
  await sync();
  expect(await mysql.rows("CUSTOMERS")).toHaveLength(3);

  await db2.transaction(`INSERT INTO ${CUSTOMERS} VALUES (4, 'fourth é', 12345678901234567890.12);
    UPDATE ${CUSTOMERS} SET "NAME" = 'changed' WHERE "ID" = 1; DELETE FROM ${CUSTOMERS} WHERE "ID" = 2`);
  await db2.run(`UPDATE ${CUSTOMERS} SET "ID" = 5 WHERE "ID" = 3`);
  await sync();
  expect(await mysql.names()).toEqual(["CUSTOMERS"]);
  expect(sorted(await mysql.rows("CUSTOMERS"), "ID", "NAME", "BALANCE")).toEqual([
    [1, "changed", "0.50"],
    [4, "fourth é", "12345678901234567890.12"],
    [5, "third", "3.00"],
  ]);
}

test("TESTSCHEMA.CUSTOMERS reaches MySQL directly", () =>
  expectCustomersInMysql(async (db2, mysql) => (await connect(db2.source, mysql)).sync));

test("TESTSCHEMA.CUSTOMERS reaches MySQL by way of Kafka, with its topic renamed by a regular expression", async () => {
  const kafka = await startKafkaMock(1);
  onTestFinished(() => kafka.stop());
  const topics = { bootstrap_servers: kafka.servers, topic_prefix: `db2${randomUUID().slice(0, 8)}` };
  await expectCustomersInMysql(async (db2, mysql) => {
    const place = { type: "kafka", configuration: { ...topics, schemas_enable: true } };
    const sending = await connect(db2.source, place, [], {
      routes: [{ pattern: "TESTSCHEMA\\.(.*)", replacement: "shop.db2_$1" }],
    });
    sending.destination = destinationOf(place);
    await sending.sync();
    const receiving = await connect(createSource("kafka", topics), mysql, [], {
      routes: [{ pattern: "shop\\.db2_(.*)", replacement: "$1" }],
    });
    return () => sending.sync().then(() => receiving.sync());
  });
  const envelopes = (await kafka.read(`${topics.topic_prefix}.shop.db2_CUSTOMERS`)).flatMap(
    ({ value }) => JSON.parse(value)?.payload ?? [],
  );
  expect(envelopes.map(({ op }) => op).sort()).toEqual(["c", "c", "d", "d", "r", "r", "r", "u"]);
  expect(envelopes.find(({ op }) => op === "u")).toMatchObject({
    before: { NAME: "first" },
    source: {
      connector: "db2",
      schema: "TESTSCHEMA",
      table: "CUSTOMERS",
      commit_lsn: expect.stringMatching(/^[\dA-F]+$/),
    },
  });
});
