import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { eventually, freePort, LOOPBACK, startMariadb, startPostgres, temporaryFolder } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { changes, release, sync } from "./index.ts";

const servers = {};
beforeAll(async () => {
  [servers.postgres, servers.mysql] = await Promise.all([startPostgres(), startMariadb()]);
});
afterAll(() => Promise.all([servers.postgres.stop(), servers.mysql.stop()]));

const TABLE = "CREATE TABLE t (id bigint PRIMARY KEY, v text)";
const insert = (...ids) => `INSERT INTO t VALUES ${ids.map((id) => `(${id}, 'v')`)}`;
const describeChange = ({ op, key }) => `${op}${key?.id ?? ""}`;

async function program(type = "postgres", setup = TABLE) {
  const database = await servers[type].createDatabase();
  await database.query(setup);
  const source = { sourceType: type, ...database.configuration };
  const warnings = [];
  const log = { info() {}, warn: (message) => warnings.push(message) };
  const options = { tables: ["t"], stateFile: join(temporaryFolder(), "new/state.json"), log };
  const read = (more) => changes(source, { ...options, ...more });
  /** Reads to the present, and acknowledges what `acknowledges` says. */
  async function catchUp(more = {}, acknowledges = (_change) => true) {
    const seen = [];
    for await (const change of read({ continuous: false, ...more })) {
      seen.push(describeChange(change));
      if (acknowledges(change)) change.ack();
    }
    return seen;
  }
  /** Gathers changes in the background, and acknowledges none. */
  async function listen(more) {
    const stopping = new AbortController();
    const listener = { seen: [], catchUps: 0 };
    const loop = read({ signal: stopping.signal, onCaughtUp: () => listener.catchUps++, ...more });
    const ended = (async () => {
      for await (const change of loop) listener.seen.push(change);
    })();
    const stop = () => Promise.all([stopping.abort(), ended]);
    onTestFinished(stop);
    const until = (probe) => Promise.race([ended, eventually(probe)]);
    await until(() => listener.catchUps > 0);
    const got = (count) => until(() => listener.seen.length >= count).then(() => listener.seen.map(describeChange));
    return Object.assign(listener, { stop, got });
  }
  return { query: database.query, source, options, warnings, read, catchUp, listen };
}

describe.each(["postgres", "mysql"])("from %s", (type) => {
  test("a program that takes one change in each run gets each once, also within a transaction", async () => {
    const { query, read, catchUp } = await program(type, `${TABLE}; ${insert(1)}`);
    await catchUp({}, () => false);
    const seen = [];
    async function takeOne() {
      for await (const change of read()) {
        seen.push(describeChange(change));
        change.ack();
        break;
      }
    }
    await takeOne();
    await query(`BEGIN; ${insert(2, 3)}; COMMIT`);
    await query("UPDATE t SET id = 4 WHERE id = 1");
    await query("TRUNCATE t");
    for (let run = 0; run < 5; run++) await takeOne();
    expect(seen).toEqual(["r1", "c2", "c3", "d1", "c4", "t"]);
    expect(await catchUp()).toEqual([]);
  });

  test("all from the first unacknowledged change on comes again, with the same ids", async () => {
    const { query, catchUp, listen } = await program(type);
    const first = await listen();
    for (const id of [1, 2, 3]) {
      await query(insert(id));
      await first.got(id);
    }
    await Promise.all([first.seen[2].ack(), first.seen[0].ack()]);
    await first.stop();
    const second = await listen();
    expect(await second.got(2)).toEqual(["c2", "c3"]);
    expect(second.seen.map(({ id }) => id)).toEqual(first.seen.slice(1).map(({ id }) => id));
    await second.stop();
    await Promise.all(second.seen.map(({ ack }) => ack()));
    await expect(first.seen[1].ack()).rejects.toMatchObject({ code: "STATE_FILE_IN_USE" });
    expect(await catchUp()).toEqual([]);
  });
});

test("the slot moves past a change only once that is acknowledged", async () => {
  const { query, catchUp } = await program();
  await catchUp();
  await query(insert(1));
  const [{ lsn }] = await query("SELECT pg_current_wal_lsn() AS lsn");
  const isPast = `SELECT confirmed_flush_lsn >= '${lsn}' AS past FROM pg_replication_slots WHERE database = current_database()`;
  expect([await catchUp({}, () => false), await query(isPast)]).toEqual([["c1"], [{ past: false }]]);
  expect([await catchUp(), await query(isPast)]).toEqual([["c1"], [{ past: true }]]);
});

test("a table that is added behind an unacknowledged change loses nothing that was handed out", async () => {
  const { query, read, catchUp } = await program("postgres", `${TABLE}; CREATE TABLE u (id int PRIMARY KEY)`);
  await catchUp();
  await query(insert(1));
  const tables = ["t", { name: "u", initialCopy: false }];
  const caughtUp = [];
  const loop = read({ tables, onCaughtUp: () => caughtUp.push(query("INSERT INTO u VALUES (2)")) });
  const { value: first } = await loop.next();
  const next = loop.next();
  const reading = "SELECT 1 FROM pg_publication_tables WHERE tablename = 'u'";
  await eventually(async () => (await query(reading)).length > 0);
  expect(caughtUp).toEqual([]);
  await first.ack();
  expect(describeChange((await next).value)).toBe("c2");
  await loop.return();
  expect(await catchUp({ tables })).toEqual(["c2"]);
});

test("rows that are read by a cursor can be acknowledged after the loop", async () => {
  const { source, options } = await program("postgres", `${TABLE}; ${insert(1)}`);
  const standard = { ...source, replication_method: { method: "Standard" } };
  const tables = [{ name: "t", syncMode: "incremental_append", cursorField: ["id"] }];
  async function gather() {
    const seen = [];
    for await (const change of changes(standard, { ...options, tables, continuous: false })) seen.push(change);
    return seen;
  }
  expect((await gather()).map(describeChange)).toEqual(["r1"]);
  const [again] = await gather();
  await again.ack();
  expect(await gather()).toEqual([]);
});

test("it reconnects, and goes on through a schema change, without repeating what waits for an acknowledgement", async () => {
  const { query, listen, warnings } = await program();
  const listener = await listen();
  await query(insert(1));
  await listener.got(1);
  await query("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE database = current_database()");
  await query(insert(2));
  await listener.got(2);
  await query("ALTER TABLE t ADD n numeric; INSERT INTO t VALUES (9007199254740993, 'v', 0.10)");
  expect(await listener.got(3)).toEqual(["c1", "c2", "c9007199254740993"]);
  expect(listener.seen[2]).toMatchObject({
    topic: "public.t",
    keyText: '{"id":9007199254740993}',
    value: { before: null, after: { id: "9007199254740993", v: "v", n: "0.10" }, source: { table: "t" } },
  });
  expect(warnings.join()).toContain("Trying again in 0.25 s");
});

test("a program that never acknowledges is told so, and loses nothing", async () => {
  const { query, catchUp } = await program();
  await catchUp();
  await query(insert(1, 2, 3));
  await expect(catchUp({ maxUnacknowledged: 2 }, () => false)).rejects.toMatchObject({ code: "NOT_ACKNOWLEDGED" });
  expect(await catchUp({ maxUnacknowledged: 1 })).toEqual(["c1", "c2", "c3"]);
});

test("far more than is read ahead arrives in order, through a break in the middle", async () => {
  const { query, options, read, catchUp } = await program();
  await catchUp();
  await query("INSERT INTO t SELECT id, repeat('v', 200) FROM generate_series(1, 30000) id");
  let count = 0;
  for await (const change of read()) {
    change.ack();
    if (++count === 10_000) break;
  }
  expect(statSync(options.stateFile).size).toBeLessThan(10_000);
  expect((await catchUp()).join()).toBe(Array.from({ length: 20_000 }, (_, at) => `c${10_001 + at}`).join());
});

test("hashes keep their key between runs, and a dropped table does not stop the others", async () => {
  const { query, listen } = await program("postgres", `${TABLE}; CREATE TABLE u (id int PRIMARY KEY); ${insert(1)}`);
  const mappers = [{ type: "hashing", mapperConfiguration: { targetField: "v" } }];
  const tables = [{ name: " Public.T ", mappers }, "u"];
  const first = await listen({ tables });
  await first.seen[0].ack();
  await first.stop();
  await query(`DROP TABLE u; ${insert(2)}`);
  const second = await listen({ tables });
  expect(await second.got(1)).toEqual(["c2"]);
  expect(first.seen[0].value.after.v).toMatch(/^[\da-f]{64}$/);
  expect(second.seen[0].value.after.v).toBe(first.seen[0].value.after.v);
});

test("a lost slot stops it until it is told to refresh, and after a release it starts anew", async () => {
  const { query, source, options, catchUp } = await program("postgres", `${TABLE}; ${insert(1)}`);
  await catchUp();
  const drop =
    "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database()";
  await eventually(() => query(drop).catch(() => false));
  await expect(catchUp()).rejects.toMatchObject({ code: "LOG_LOST" });
  expect(await catchUp({ refresh: true })).toEqual(["r1"]);
  await release(source, options);
  expect(await catchUp()).toEqual(["r1"]);
});

test("a state file is private, serves one run and one use, and no other file is taken for one", async () => {
  const { source, options, catchUp, listen } = await program();
  const listener = await listen();
  await expect(catchUp()).rejects.toMatchObject({ code: "STATE_FILE_IN_USE" });
  await listener.stop();
  expect(statSync(options.stateFile).mode & 0o777).toBe(0o600);
  const files = { destinationType: "local-json", destination_path: "out" };
  await expect(sync(source, files, options)).rejects.toMatchObject({ code: "STATE_FILE_IN_USE" });
  writeFileSync(options.stateFile, '{"name": "mine"}');
  await expect(catchUp()).rejects.toMatchObject({ code: "STATE_FILE_INVALID" });
  expect(readFileSync(options.stateFile, "utf8")).toBe('{"name": "mine"}');
  await expect(catchUp({ stateFile: temporaryFolder() })).rejects.toMatchObject({ code: "STATE_FILE_INVALID" });
});

test("a wrong argument is refused by its name", async () => {
  const { source, options, catchUp } = await program("postgres", `${TABLE}; CREATE TABLE keyless (id int)`);
  const refusal = (code, text) => ({ code, message: expect.stringContaining(text) });
  for (const [more, expected] of [
    [{ stateFile: undefined }, refusal("INVALID_OPTIONS", "options.stateFile")],
    [{ table: "t" }, refusal("INVALID_OPTIONS", '"table"')],
    [{ routes: [{ pattern: "(", replacement: "x" }] }, refusal("INVALID_OPTIONS", "options.routes.0.pattern")],
    [{ tables: ["public.nope"] }, refusal("STREAM_NOT_FOUND", "public.nope")],
    [{ tables: ["t", "public.t"] }, refusal("DUPLICATE_STREAM", "public.t")],
    [{ tables: undefined }, refusal("PG_NO_REPLICA_IDENTITY", "keyless")],
    [{ signalTable: "t" }, refusal("FIELD_NOT_FOUND", "type")],
  ]) {
    await expect(catchUp(more)).rejects.toMatchObject(expected);
  }
  const misspelt = changes({ ...source, ssl_mod: { mode: "require" } }, options);
  await expect(misspelt.next()).rejects.toMatchObject(refusal("INVALID_OPTIONS", "source.ssl_mod"));
  const kafka = { destinationType: "kafka", bootstrap_servers: `${LOOPBACK}:${await freePort()}`, ssl: true };
  const signal = AbortSignal.abort();
  await expect(
    sync(source, kafka, { ...options, stateFile: join(temporaryFolder(), "state"), signal }),
  ).rejects.toMatchObject(refusal("INVALID_OPTIONS", "destination.ssl"));
});

test("a continuous sync mirrors until its signal, and throws for a mirror that it cannot write", async () => {
  const { query, source, options } = await program("postgres", `${TABLE}; CREATE TABLE u (id int PRIMARY KEY)`);
  const target = await servers.postgres.createDatabase();
  async function start() {
    const [stopping, catchUps] = [new AbortController(), []];
    const more = { tables: undefined, continuous: true, signal: stopping.signal, onCaughtUp: () => catchUps.push(1) };
    const ended = sync(source, { destinationType: "postgres", ...target.configuration }, { ...options, ...more });
    await Promise.race([ended, eventually(() => catchUps.length > 0)]);
    return { ended, stop: () => stopping.abort() };
  }
  const first = await start();
  await target.query("ALTER TABLE t ADD CONSTRAINT small CHECK (id < 5)");
  await query(insert(7));
  await expect(first.ended).rejects.toMatchObject({ message: expect.stringContaining("small") });
  await target.query("ALTER TABLE t DROP CONSTRAINT small");
  const second = await start();
  await query(insert(8));
  await eventually(async () => (await target.query("SELECT id FROM t")).length === 2);
  second.stop();
  expect((await second.ended).rows).toBeGreaterThan(0);
});
