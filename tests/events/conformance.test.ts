import { BATCH_BYTES, outboxSchema } from "@rowtide/core";
import { startKafkaMock, startMariadb, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { intercepted, overtakeNextCommit, TOASTED } from "../pipeline.ts";
import { startStreaming } from "../streaming.ts";
import { connectEvents, kafkaPlace, webhookPlace } from "./places.ts";
import { MYSQL_VALUES, POSTGRES_VALUES } from "./values.ts";

const servers = {};
beforeAll(async () => {
  [servers.postgres, servers.mysql, servers.kafka] = await Promise.all([
    startPostgres(),
    startMariadb(),
    startKafkaMock(),
  ]);
});
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

const CARS = "CREATE TABLE cars (id int PRIMARY KEY, name text); INSERT INTO cars VALUES (1, 'one'), (2, 'two')";

async function setUp(type, sql, { place: placeSettings, ...settings } = {}) {
  const place = type === "kafka" ? kafkaPlace(servers.kafka, placeSettings) : await webhookPlace(placeSettings);
  const { db, connection } = await connectEvents(servers[settings.sourceType ?? "postgres"], sql, place, settings);
  const namespace = settings.sourceType === "mysql" ? db.name : "public";
  /** In the order of the log. Kafka's partitions each keep their own. */
  const events = async (table = "cars") => {
    const all = await place.events(`${namespace}.${table}`);
    return type === "kafka" ? all.sort((a, b) => a.cursor - b.cursor || a.key?.id - b.key?.id) : all;
  };
  /** What a consumer of envelopes is left with, who takes them as they come. */
  const table = async (name = "cars") => {
    const rows = new Map((await place.events(`${namespace}.${name}`)).map(({ key, value }) => [key.id, value?.after]));
    return [...rows.values()].filter(Boolean).sort((a, b) => a.id - b.id);
  };
  return { db, place, connection, events, table };
}

const brief = ({ key, value }) => [key?.id, value?.op ?? null, value?.before ?? null, value?.after ?? null];
const car = (id, name = null) => ({ id, name });

/** Makes the next job fail after it has delivered, and before its checkpoint is stored. */
async function failToStore(place, connection, isDue = () => true) {
  const { open } = place.checkpoints;
  place.checkpoints.open = async (id) => {
    const held = await open(id);
    const save = async (entries) => {
      if (entries.size > 0 && (await isDue())) throw new Error("injected");
      await held.save(entries);
    };
    return { ...held, save };
  };
  await expect(connection.sync()).rejects.toThrow("injected");
  place.checkpoints.open = open;
}

describe.each(["kafka", "webhook"])("%s", (type) => {
  const tombstone = (id) => (type === "kafka" ? [[id, null, null, null]] : []);

  test("gets the copy, then each change once and in order; a new key is a delete and a create", async () => {
    const { db, connection, events } = await setUp(type, CARS);
    expect(await connection.sync()).toBe(2);
    await db.query("INSERT INTO cars VALUES (3, 'three'); UPDATE cars SET name = 'drei' WHERE id = 3");
    await db.query("UPDATE cars SET id = 4 WHERE id = 3; DELETE FROM cars WHERE id = 1");
    await connection.sync();
    expect(await connection.sync()).toBe(0);
    const all = await events();
    expect(all.map(brief)).toEqual([
      [1, "r", null, car(1, "one")],
      [2, "r", null, car(2, "two")],
      [3, "c", null, car(3, "three")],
      [3, "u", null, car(3, "drei")],
      [3, "d", car(3), null],
      ...tombstone(3),
      [4, "c", null, car(4, "drei")],
      [1, "d", car(1), null],
      ...tombstone(1),
    ]);
    expect(new Set(all.map(({ id }) => id)).size).toBe(all.length);
    expect(all.flatMap(({ headers }) => Object.entries(headers))).toEqual([
      ["__debezium.newkey", '{"id":4}'],
      ["__debezium.oldkey", '{"id":3}'],
    ]);
  });

  test("what a failed job delivered comes again with the same ids and cursors", async () => {
    const { db, place, connection, events, table } = await setUp(type, CARS);
    await connection.sync();
    await db.query("INSERT INTO cars VALUES (3, 'three'); UPDATE cars SET name = 'drei' WHERE id = 3");
    await db.query("DELETE FROM cars WHERE id = 1");
    await failToStore(place, connection);
    const identify = ({ id, cursor, ...event }) => JSON.stringify([id, cursor, brief(event)]);
    const first = (await events()).map(identify);
    expect(first.length).toBeGreaterThan(2);
    await db.query("INSERT INTO cars VALUES (5, 'five')");
    await connection.sync();
    const all = await events();
    expect(all.length).toBeGreaterThan(new Set(all.map(identify)).size);
    expect(new Set(all.map(identify)).size).toBe(6 + tombstone(1).length);
    expect(new Set(all.map(({ id }) => id)).size).toBe(6 + tombstone(1).length);
    expect(await table()).toEqual(await db.query("TABLE cars ORDER BY id"));
  });

  test("a row that an interrupted copy has sent still gets its delete", async () => {
    const { db, place, connection, table } = await setUp(type, CARS);
    await failToStore(place, connection, async () => (await table()).length === 2);
    await db.query("DELETE FROM cars WHERE id = 2");
    await connection.sync();
    expect(await table()).toEqual([car(1, "one")]);
  });

  test("an attempt that wakes after it was taken over sends nothing", async () => {
    const { db, connection, table } = await setUp(type, CARS);
    await connection.sync();
    await db.query("UPDATE cars SET name = 'stale' WHERE id = 1");
    overtakeNextCommit(connection, () => db.query("UPDATE cars SET name = 'fresh' WHERE id = 1"));
    await expect(connection.sync()).rejects.toMatchObject({ code: "TAKEN_OVER" });
    expect(await table()).toEqual([car(1, "fresh"), car(2, "two")]);
  });

  test("follows a table continuously, through new columns, left-out values, a clear and a refresh", async () => {
    const { db, connection, events, table } = await setUp(type, CARS);
    const run = startStreaming(connection);
    await run.caughtUp();
    await db.query(`ALTER TABLE cars ADD seats int; UPDATE cars SET name = ${TOASTED}, seats = 4`);
    await db.query("UPDATE cars SET seats = 5 WHERE id = 1");
    const rows = await db.query("TABLE cars ORDER BY id");
    await run.until(async () => expect(await table()).toEqual(rows));
    await run.stop();
    await connection.sync({ type: "refresh" });
    await connection.sync({ type: "clear" });
    await connection.sync();
    expect((await events()).filter(({ value }) => value.op === "r")).toHaveLength(6);
    expect(await table()).toEqual(rows);
  });
});

test("a webhook gets the changes of all tables in the order of the log, also those of a huge transaction", async () => {
  const tables = ["a", "b", "c"];
  const sql = tables.map((name) => `CREATE TABLE ${name} (id int PRIMARY KEY, filler text);`).join("");
  const { db, place, connection } = await setUp("webhook", sql, { place: { format: "upsert", max_batch_bytes: 1e6 } });
  await connection.sync();
  const count = 2000;
  await db.query(`DO $$ BEGIN FOR n IN 1..${count} LOOP
    EXECUTE format('INSERT INTO %s VALUES ($1, repeat(''x'', $2))', (ARRAY['a', 'b', 'c'])[n * n % 7 % 3 + 1])
      USING n, CASE n WHEN 1500 THEN ${4.2 * BATCH_BYTES}::int ELSE 10000 END; END LOOP; END $$`);
  let sentBeforeCommit = 0;
  connection.destination = intercepted(connection.destination, (name, call) => {
    if (name === "commit") sentBeforeCommit ||= place.receiver.events.length;
    return call();
  });
  await connection.sync();
  const { events } = place.receiver;
  expect(events.map(({ key }) => key.id)).toEqual(Array.from({ length: count }, (_, index) => index + 1));
  expect(events[1499].value.filler).toHaveLength(Math.round(4.2 * BATCH_BYTES));
  expect(sentBeforeCommit).toBeGreaterThan(500);
});

test("an id is kept wherever a read begins, and never passes to another change when a filter is edited", async () => {
  const { db, place, connection, events } = await setUp("webhook", CARS);
  await connection.sync();
  await db.query("INSERT INTO cars VALUES (3, 'three')");
  const run = startStreaming(connection);
  await run.until(() => place.receiver.events.length === 3 && run.progress.get("cars").committedRows === 1);
  place.receiver.intercept = ({ body }, response) =>
    place.receiver.events.push(...JSON.parse(body).data) && response.writeHead(400).end();
  await db.query("INSERT INTO cars VALUES (4, 'four'), (5, 'five'), (6, 'six')");
  await run.ended;
  await expect(connection.sync()).rejects.toMatchObject({ code: "WEBHOOK_REJECTED" });
  const inserts = async () => (await events()).filter(({ op }) => op === "c").map(({ id, key }) => [id, key.id]);
  const [, ...refused] = await inserts();
  expect(refused.length).toBeGreaterThan(3);
  expect([...new Map(refused).values()]).toEqual([4, 5, 6]);

  place.receiver.intercept = undefined;
  await connection.choose([
    { name: "cars", mappers: [{ type: "row-filtering", mapperConfiguration: { where: "id <> 4" } }] },
  ]);
  await connection.sync();
  const replayed = (await inserts()).slice(1 + refused.length);
  expect(replayed.map(([, key]) => key)).toEqual([5, 6]);
  for (const [id, key] of replayed) expect(new Map(refused).get(id) ?? key).toBe(key);
});

describe("the formats", () => {
  const CHANGES = "UPDATE cars SET name = 'uno' WHERE id = 1; DELETE FROM cars WHERE id = 2";
  async function after(changes, settings, sql = CARS) {
    const made = await setUp("kafka", sql, settings);
    await made.connection.sync();
    await made.db.query(changes);
    await made.connection.sync();
    return { ...made, all: await made.events() };
  }

  test("an envelope names its PostgreSQL source, and has the old row under a full replica identity", async () => {
    const { db, place, all } = await after(CHANGES, {}, `${CARS}; ALTER TABLE cars REPLICA IDENTITY FULL`);
    const [{ xid }] = await db.query("SELECT xmin::text::int AS xid FROM cars");
    const number = expect.any(Number);
    const { lsn, ts_us } = all[2].value.source;
    expect(all[2].value).toEqual({
      ...{ before: car(1, "one"), after: car(1, "uno"), op: "u", ts_ms: number, ts_us: all[2].value.ts_ms * 1000 },
      source: {
        ...{ connector: "postgresql", name: place.prefix, db: db.name, schema: "public", table: "cars" },
        ...{
          ts_ms: Math.floor(ts_us / 1000),
          ts_us,
          snapshot: "false",
          txId: xid,
          lsn: number,
          sequence: `["${lsn}","0"]`,
        },
      },
    });
    expect(all[3].value).toMatchObject({ before: car(2, "two"), source: { sequence: `["${lsn}","1"]` } });
    expect(all[0].value.source).toMatchObject({ snapshot: "true", txId: null, lsn: number });
  });

  test("an envelope names its MySQL source", async () => {
    const { db, place, all } = await after(`BEGIN; ${CHANGES}; COMMIT`, { sourceType: "mysql" });
    const [{ server, gtid }] = await db.query("SELECT @@server_id AS server, @@last_gtid AS gtid");
    const number = expect.any(Number);
    expect(brief(all[2])).toEqual([1, "u", car(1, "one"), car(1, "uno")]);
    expect(all[3].value.source).toEqual({
      ...{
        connector: "mysql",
        name: place.prefix,
        db: db.name,
        schema: null,
        table: "cars",
        ts_ms: number,
        ts_us: number,
      },
      ...{
        snapshot: "false",
        server_id: Number(server),
        gtid,
        file: expect.stringMatching(/\.\d+$/),
        pos: number,
        row: 1,
      },
    });
  });

  const flat = (id, name, deleted) => ({ id, name, __deleted: deleted });
  test.each([
    [{ format: "flat" }, [flat(1, "uno", "false"), flat(2, null, "true"), null]],
    [{ format: "flat", tombstones_on_delete: false }, [flat(1, "uno", "false"), flat(2, null, "true")]],
    [{ format: "upsert" }, [car(1, "uno"), null]],
  ])("%o", async (place, values) => {
    const { all } = await after(CHANGES, { place });
    expect(all.slice(2).map(({ value }) => value)).toEqual(values);
    expect(all.at(-1).key).toEqual({ id: 2 });
  });

  test("the schema wrapper describes keys and envelopes, and leaves a tombstone bare", async () => {
    const { place, all } = await after(CHANGES, { place: { schemas_enable: true } });
    const id = { type: "int32", optional: false, field: "id" };
    const struct = (kind, fields) => ({
      type: "struct",
      fields,
      optional: false,
      name: `${place.prefix}.public.cars.${kind}`,
    });
    expect(all.at(-1)).toMatchObject({ key: { schema: struct("Key", [id]), payload: { id: 2 } }, value: null });
    const { schema, payload } = all[2].value;
    const names = ({ fields }) => fields.map(({ field }) => field);
    expect([names(schema), names(schema.fields[2])]).toEqual([Object.keys(payload), Object.keys(payload.source)]);
    const row = struct("Value", [id, { type: "string", optional: true, field: "name" }]);
    expect(schema.fields[1]).toEqual({ ...row, optional: true, field: "after" });
  });

  test.each([true, false])("a truncate is sent or else reported (%s)", async (emit_truncates) => {
    const { all, connection } = await after("TRUNCATE cars", { place: { emit_truncates } });
    expect(all.slice(2).map(brief)).toEqual(emit_truncates ? [[undefined, "t", null, null]] : []);
    expect(connection.logs.some((line) => line.includes("truncated"))).toBe(!emit_truncates);
  });

  test("a table with no key has no keys or tombstones, and cannot be upserted", async () => {
    const sql = `${CARS.replace(" PRIMARY KEY", "")}; ALTER TABLE cars REPLICA IDENTITY FULL`;
    const { all } = await after(CHANGES, {}, sql);
    expect(all.slice(2).map(brief)).toEqual([
      [undefined, "u", car(1, "one"), car(1, "uno")],
      [undefined, "d", car(2, "two"), null],
    ]);
    const { connection } = await setUp("kafka", sql, { place: { format: "upsert" } });
    await expect(connection.sync()).rejects.toMatchObject({ code: "KEY_REQUIRED" });
  });

  test("a route makes a table's topic legal, and tells merged shards apart in the key", async () => {
    const sql = `${CARS.replaceAll("cars", '"cars 1"')}; ${CARS.replaceAll("cars", '"cars 2"')}`;
    const { connection, place } = await setUp("kafka", sql);
    await expect(connection.sync()).rejects.toMatchObject({ code: "KAFKA_TOPIC_INVALID" });
    connection.settings.routes = [{ pattern: "public\\.cars \\d", replacement: "all.cars", keyField: "shard" }];
    await connection.sync();
    const keys = (await place.events("all.cars")).map(({ key }) => `${key.shard} ${key.id}`);
    expect(keys.sort()).toEqual(["public.cars 1 1", "public.cars 1 2", "public.cars 2 1", "public.cars 2 2"]);
  });

  describe.each([
    [
      "postgres",
      POSTGRES_VALUES,
      `CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN day AS date;
       CREATE TYPE public.money AS (amount numeric, currency text); CREATE TYPE public.point AS (x int, y int, z int)`,
    ],
    ["mysql", MYSQL_VALUES, "SET sql_mode = '', time_zone = '+00:00'"],
  ])("%s values", (sourceType, cases, prelude) => {
    test.each([false, true])(
      "are encoded as Debezium does, by copy and by log (schemas: %s)",
      async (schemas_enable) => {
        const columns = cases.map(([type], index) => `c${index} ${type}`);
        const insert = (id) => `INSERT INTO cars VALUES (${id}, ${cases.map(([, literal]) => literal)})`;
        const sql = `${prelude}; CREATE TABLE cars (id int PRIMARY KEY, ${columns}); ${insert(1)}`;
        const { db, place } = await after(insert(2), { sourceType, place: { format: "upsert", schemas_enable } }, sql);
        const records = await place.records(`${sourceType === "mysql" ? db.name : "public"}.cars`);
        expect(records).toHaveLength(2);
        for (const { value, headers } of records) {
          // JSON.parse would round them.
          const parsed = JSON.parse(value.replace(/(?<=[:[,])-?\d{17,}/g, '"$&n"'));
          const row = schemas_enable ? parsed.payload : parsed;
          const expected = cases.map(([type, literal, plain, , wrapped = plain]) => [
            type,
            literal,
            schemas_enable ? wrapped : plain,
          ]);
          expect(cases.map(([type, literal], index) => [type, literal, row[`c${index}`]])).toEqual(expected);
          const nulled = expected.flatMap(([, , value], index) => (value === null ? `c${index}` : []));
          const { changes } = JSON.parse(headers._airbyte_meta);
          expect(changes.filter(({ original }) => original).map(({ field }) => field)).toEqual(nulled);
          if (!schemas_enable) continue;
          const types = parsed.schema.fields
            .slice(1)
            .map(({ type, name }) => [type, name?.split(".").at(-1)].join(" ").trim());
          expect(types).toEqual(cases.map(([, , , type]) => type));
        }
      },
    );
  });
});

test("keys that have no exact text never collide", async () => {
  const sql = "CREATE TABLE t (id char(1) COLLATE cp1250_bin PRIMARY KEY); INSERT INTO t VALUES (x'81'), (x'83')";
  const { connection } = await setUp("webhook", sql, { sourceType: "mysql" });
  await expect(connection.sync()).rejects.toMatchObject({ code: "KEY_NOT_STORABLE" });
});

describe("an outbox", () => {
  const outbox = (payload = "jsonb") =>
    `CREATE TABLE outbox (id int PRIMARY KEY, aggregatetype text, aggregateid text, type text, payload ${payload});
     INSERT INTO outbox VALUES (0, 'order', 'old', 'Sent', '{}')`;

  test.each([
    ["postgres", "json"],
    ["mysql", "json"],
    ["mysql", "blob"],
  ])(
    "in %s sends a %s payload as it is, and nothing for updates, deletes and truncates",
    async (sourceType, payload) => {
      const topic = `${sourceType}${payload}`;
      const streams = [
        { name: "outbox", outbox: outboxSchema.parse({ topic: `${topic}.\${routedByValue}`, headerFields: ["type"] }) },
      ];
      const { db, connection } = await setUp("kafka", outbox(payload), {
        sourceType,
        streams,
        place: { schemas_enable: true },
      });
      await connection.sync();
      const value = '{"total": 12345678901234567890.10}';
      await db.query(`BEGIN; INSERT INTO outbox VALUES (1, 'order', 'é', 'Paid', '${value}'), (2, 'user', NULL, NULL, NULL);
      UPDATE outbox SET id = 3 WHERE id = 1; DELETE FROM outbox; COMMIT; TRUNCATE outbox`);
      await connection.sync();
      const read = async (name) =>
        (await servers.kafka.read(`${topic}.${name}`)).map(({ key, value, headers }) => [key, value, headers]);
      expect(await read("order")).toEqual([["é", value, { id: "1", type: "Paid" }]]);
      expect(await read("user")).toEqual([[null, null, { id: "2" }]]);
      expect(connection.logs.join()).not.toContain("truncated");
    },
  );

  test("is left out of a backfill that does not name it", async () => {
    const streams = [{ name: "outbox", outbox: outboxSchema.parse({}) }];
    const { connection } = await setUp("webhook", outbox(), { streams });
    await connection.sync();
    expect(await connection.sync({ type: "backfill" })).toBe(0);
    expect(await connection.sync({ type: "backfill", only: connection.settings.streams })).toBe(1);
  });

  test("with no key is refused with the one remedy that it has", async () => {
    const streams = [{ name: "outbox", outbox: outboxSchema.parse({}) }];
    await expect(setUp("webhook", outbox().replace("PRIMARY KEY", ""), { streams })).rejects.toMatchObject({
      hint: expect.stringMatching(/^Run as its owner: ALTER TABLE .* REPLICA IDENTITY FULL;$/),
    });
  });

  test("reaches a webhook as JSON, and a row with no route stops it until a filter passes over it", async () => {
    const { db, place, connection } = await setUp("webhook", outbox(), {
      streams: [{ name: "outbox", outbox: outboxSchema.parse({}) }],
    });
    await connection.sync();
    await db.query(`INSERT INTO outbox VALUES (1, NULL, '7', 'Lost', '{}'), (2, 'order', '7', 'Paid', '{"total": 5}')`);
    await expect(connection.sync()).rejects.toMatchObject({ code: "OUTBOX_NO_ROUTE" });
    const mappers = [{ type: "row-filtering", mapperConfiguration: { where: "aggregatetype IS NOT NULL" } }];
    await connection.choose([{ name: "outbox", outbox: outboxSchema.parse({}), mappers }]);
    await connection.sync();
    expect(place.receiver.events).toMatchObject([
      { topic: "outbox.event.order", key: "7", value: { total: 5 }, headers: { id: "2" } },
    ]);
  });
});
