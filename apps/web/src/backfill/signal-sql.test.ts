import { startMariadb, startPostgres } from "@rowtide/testkit";
import { expect, onTestFinished, test } from "vitest";
import { createSignalTable, sendSignal } from "./signal-sql.ts";

test.each([
  ["standard", startPostgres, '"si""g`nal"'],
  ["backticks", startMariadb, '`si"g``nal`'],
])("the SQL for signals runs in the dialect %s, whatever the names are", async (type, start, quoted) => {
  const server = await start();
  onTestFinished(() => server.stop());
  const database = await server.createDatabase("shop");
  const table = { namespace: "", name: 'si"g`nal' };
  const name = `it's "a\\b" $&`;
  await database.query(createSignalTable(type, table));
  await database.query(sendSignal(type, table, { namespace: "shop", name }));
  const [signal] = await database.query(`SELECT type, data FROM ${quoted}`);
  expect(signal.type).toBe("execute-snapshot");
  expect(JSON.parse(signal.data)).toEqual({ "data-collections": [`shop.${name}`] });
});
