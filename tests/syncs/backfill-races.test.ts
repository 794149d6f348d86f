import { setTimeout as sleep } from "node:timers/promises";
import { eventually, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { connect, createSource, intercepted, TOASTED } from "../pipeline.ts";
import { beforeEachRange, CONTINUOUS, wrapReads, wrapSession } from "../streaming.ts";

let server = null;
beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server.stop());

async function setUp(sql, streams, settings = {}) {
  const db = await server.createDatabase();
  await db.query(`CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE signals (id text PRIMARY KEY, type text, data text);
    CREATE TABLE t (id int PRIMARY KEY, v int, body text); ALTER TABLE t ALTER body SET STORAGE EXTERNAL; ${sql}`);
  const place = await newDestination("postgres", server);
  const signalTable = { namespace: "public", name: "signals" };
  const connection = await connect(createSource("postgres", db.configuration), place, streams, {
    signalTable,
    ...settings,
  });
  await connection.sync();
  return { db, place, connection };
}
const BOTH = [{ name: "a" }, { name: "t", initialCopy: false }];
const BACKFILL = { type: "backfill", only: [{ namespace: "public", name: "t" }] };

test("a signal for a stream that was just added with no first copy is followed", async () => {
  const { db, place, connection } = await setUp("INSERT INTO t VALUES (1, 1)", [{ name: "a" }]);
  await connection.choose(BOTH);
  await db.query(`INSERT INTO signals VALUES ('s', 'execute-snapshot', '{"data-collections": ["public.t"]}')`);
  await connection.sync();
  await connection.sync();
  expect(await place.rows("t")).toHaveLength(1);
});

test("a large value survives a change of key that is read after the backfill's job", async () => {
  const { db, place, connection } = await setUp(`INSERT INTO t VALUES (1, 1, ${TOASTED})`, BOTH, CONTINUOUS);
  const { source } = connection;
  let isWritten = false;
  connection.destination = intercepted(connection.destination, (name, call) => {
    isWritten ||= name === "merge";
    return call();
  });
  // The row has moved by the time that its update is read. The move itself is read by the next job.
  connection.source = beforeEachRange(source, async () => {
    await db.query("BEGIN; INSERT INTO a VALUES (1); UPDATE t SET v = 2; COMMIT");
    await eventually(() => isWritten);
  });
  connection.source = wrapSession(
    connection.source,
    "changes",
    (changes) =>
      async function* (request) {
        let batches = 0;
        for await (const event of changes(request)) {
          if (!request.until && event.table?.name === "a") await db.query("UPDATE t SET id = 2");
          if (!request.until && event.kind === "batch" && ++batches > 2)
            await sleep(5000, null, { signal: request.signal });
          yield event;
        }
      },
  );
  await connection.sync(BACKFILL);
  connection.source = source;
  await connection.sync();
  expect((await place.rows("t")).map(({ id, body }) => [id, body?.length])).toEqual([[2, 16000]]);
});

test("an ALTER during a backfill does not deadlock with a late read", async () => {
  const { db, place, connection } = await setUp(
    `INSERT INTO t SELECT n, n, repeat(md5(n::text), 100) FROM generate_series(1, 4000) n`,
    BOTH,
    CONTINUOUS,
  );
  const { source } = connection;
  const [first, second] = [await db.connect(), await db.connect()];
  onTestFinished(() => Promise.all([first.close(), second.close()]));
  let altering = null;
  connection.source = wrapReads(source, async function* (read) {
    for await (const rows of read()) {
      if (!altering) {
        await first.query("BEGIN; INSERT INTO a VALUES (1); UPDATE t SET v = 0 WHERE id = 1");
        altering = second.query("SET statement_timeout = '15s'; ALTER TABLE t ADD c int").then(() => "done", String);
        await eventually(async () => (await db.query("SELECT FROM pg_locks WHERE NOT granted")).length > 0);
        await first.query("COMMIT");
        await sleep(500);
      }
      yield rows;
    }
  });
  await connection.sync(BACKFILL).catch((error) => expect(error).toMatchObject({ retryable: true }));
  expect(await altering).toBe("done");
  connection.source = source;
  await connection.sync(BACKFILL);
  expect(await place.query("SELECT count(*)::int AS rows, min(v) FROM t")).toEqual([{ rows: 4000, min: 0 }]);
});

test("an interrupted backfill goes on, and its checkpoint does not show a hashed key", async () => {
  const mappers = [{ type: "hashing", mapperConfiguration: { targetField: "email", key: "a long random key" } }];
  const sql =
    "CREATE TABLE h (email text PRIMARY KEY); INSERT INTO h SELECT n || '@example.com' FROM generate_series(1, 11000) n";
  const { place, connection } = await setUp(sql, [{ name: "h", initialCopy: false, mappers }]);
  const job = { id: "job", type: "backfill" };
  const cancel = new AbortController();
  const onProgress = (step) => step.committedRows > 0 && cancel.abort(new Error("cancelled"));
  await expect(connection.sync({ ...job, signal: cancel.signal, onProgress })).rejects.toThrow("cancelled");
  const stored = JSON.stringify(await place.query("SELECT * FROM _rowtide_checkpoints"));
  expect(stored).toContain("through");
  expect(stored).not.toContain("example.com");
  expect(await connection.sync(job)).toBeLessThanOrEqual(1000);
  expect(await place.rows("h")).toHaveLength(11_000);
});
