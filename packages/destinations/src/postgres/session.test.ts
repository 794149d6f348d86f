import { setImmediate as nextTurn } from "node:timers/promises";
import { PostgresConnection } from "@rowtide/postgres";
import { startPostgres } from "@rowtide/testkit";
import { afterAll, expect, test } from "vitest";
import { postgresDestination } from "./index.ts";
import { PostgresSession } from "./session.ts";

const server = await startPostgres();
afterAll(() => server.stop());

test.each([
  ["fails", "SELECT 1 / 0"],
  ["cannot be parsed, so that its BEGIN never runs", "not SQL"],
])("a commit that was sent behind a script that %s stores nothing", async (_, faulty) => {
  const db = await server.createDatabase();
  await db.query("CREATE TABLE t (n int)");
  const connection = await PostgresConnection.open(postgresDestination.settings.parse(db.configuration));
  const session = await PostgresSession.start(connection);
  // The server takes up neither script before it has both.
  const { stream } = connection.wire;
  stream.cork();
  await session.run(faulty);
  await nextTurn();
  await nextTurn();
  await session.run("INSERT INTO t VALUES (1)");
  const committed = session.commit("INSERT INTO t VALUES (2)", "UPDATE t SET n = n RETURNING 1");
  await nextTurn();
  await nextTurn();
  expect(Buffer.concat(stream.writableBuffer.map(({ chunk }) => chunk)).includes("COMMIT")).toBe(true);
  stream.uncork();
  await expect(committed).rejects.toThrow();
  await session.close();
  expect(await db.query("SELECT * FROM t")).toEqual([]);
});
