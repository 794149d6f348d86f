import { randomUUID } from "node:crypto";
import { PostgresConnection } from "@rowtide/postgres";
import { startPostgres } from "@rowtide/testkit";
import { expect, onTestFinished, test, vi } from "vitest";
import { fuzz } from "../fuzzing.ts";
import { postgresSource } from "./index.ts";
import { LogReader } from "./stream.ts";

const TABLES = `CREATE TYPE mood AS ENUM ('a', 'b');
  CREATE TABLE t (id int PRIMARY KEY, m mood, body text, n numeric[]);
  CREATE TABLE whole (a int, b text); ALTER TABLE whole REPLICA IDENTITY FULL;
  CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE p1 PARTITION OF p DEFAULT;
  INSERT INTO t VALUES (1, 'a', (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n), '{1.5}')`;
const CHANGES = [
  "INSERT INTO t VALUES (2, 'b', 'é', NULL); UPDATE t SET m = 'b'; UPDATE t SET id = id + 2; DELETE FROM t",
  "INSERT INTO whole VALUES (1, NULL); UPDATE whole SET b = 'x'; DELETE FROM whole; INSERT INTO p VALUES (1); TRUNCATE t, p",
  "ALTER TABLE whole ADD c date; INSERT INTO whole VALUES (1, 'y', now()); ALTER TABLE whole DROP b",
];

test("damaged replication messages are decoded or refused with a typed error", async () => {
  const server = await startPostgres();
  onTestFinished(() => server.stop());
  const database = await server.createDatabase();
  await database.query(TABLES);
  const id = randomUUID();
  const source = postgresSource.create(
    postgresSource.complete!(postgresSource.settings.parse(database.configuration), id),
    id,
  );
  const context = { signal: new AbortController().signal, log: { info() {}, warn() {} } };
  const session = await source.open({ connectionId: id, ordinal: 1 }, context);
  onTestFinished(() => session.close());
  const names = await source.discover();
  await session.follow(await session.describe(names), null);
  const snapshot = await session.snapshot(names, { positioned: true });
  await snapshot.close();
  for (const sql of CHANGES) await database.query(sql);
  const { tables, position: from } = snapshot;
  const request = {
    tables,
    present: await session.describe(names),
    appended: [],
    from: from!,
    until: await session.currentPosition(),
  };

  const messages: Buffer[] = [];
  const { copyOut } = PostgresConnection.prototype;
  vi.spyOn(PostgresConnection.prototype, "copyOut").mockImplementation(function (
    this: PostgresConnection,
    sql,
    listener,
  ) {
    return copyOut.call(this, sql, {
      message(bytes, start, end) {
        messages.push(Buffer.from(bytes.subarray(start, end)));
        listener.message(bytes, start, end);
      },
    });
  });
  const start = vi.spyOn(LogReader.prototype, "start");
  let rows = 0;
  for await (const event of session.changes(request)) rows += event.kind === "batch" ? event.batch.rowCount : 0;
  expect(rows).toBe(15);
  const { options } = start.mock.contexts[0] as { options: ConstructorParameters<typeof LogReader>[0] };
  vi.restoreAllMocks();

  // A keepalive from the far future ends a read that is between transactions, and a last, unknown message any other.
  const ending = [Buffer.from("k\x7f".padEnd(18, "\0")), Buffer.from("?")];
  const catalogs = new Map();
  const lookUpTypes = (types) => {
    if (!catalogs.has(String(types))) catalogs.set(String(types), options.lookUpTypes(types));
    return catalogs.get(String(types));
  };
  const read = (damaged: Buffer[]) => {
    const replication = {
      copyOut: (_sql: string, { message }) =>
        new Promise(() => [...damaged, ...ending].map((bytes) => message(bytes, 0, bytes.length))),
      ...{ pause() {}, resume() {}, sendCopyData() {}, async close() {} },
    };
    const reader = new LogReader({ ...options, lookUpTypes, replication: replication as never });
    reader.start();
    return reader.feed;
  };
  const outcomes = await fuzz(messages, read, { codes: ["PG_UNREADABLE_LOG"], runs: 1500 });
  expect(Math.min(outcomes.decoded, outcomes.refused)).toBeGreaterThan(100);
});
