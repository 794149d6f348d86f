import { type DatabaseServer, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { destinationOf, webhookPlace } from "../events/places.ts";
import { USER } from "../events/stand-in-broker.ts";
import { APPEND, connect, intercepted, pick, sorted } from "../pipeline.ts";
import { startStreaming } from "../streaming.ts";
import { create, event, read, remove, tombstone, truncate, update, wrapped } from "./events.ts";
import { startLogBroker } from "./log-broker.ts";

let postgres: DatabaseServer;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.stop());

const UNAVAILABLE = "__debezium_unavailable_value";
const HISTORY = "incremental_history";

/** The topic p.t with these messages in its first partition, and a connection that has yet to sync it. */
async function setUp(messages, { partitions = 1, type = "postgres", stream = {}, settings, destination } = {}) {
  const broker = await startLogBroker();
  const logs = broker.create("p.t", partitions);
  logs[0].append(messages);
  const place = await newDestination(type, postgres);
  Object.assign(place.configuration, destination);
  const connection = await connect(broker.source(), place, [{ name: "t", ...stream }], settings);
  const rows = async (...fields) => sorted(await place.rows("t"), ...fields);
  const synced = (...fields) => connection.sync().then(() => rows(...fields));
  return { broker, logs, log: logs[0], place, connection, rows, synced };
}

const failure = (promise) =>
  promise.then(
    () => ({}),
    (error) => error,
  );

describe("choosing topics", () => {
  test("leaves out Debezium's own, and names what it cannot read", async () => {
    const broker = await startLogBroker();
    const topics = {
      p: [{ databaseName: "d" }, { source: {}, ddl: "CREATE TABLE t", tableChanges: [] }],
      "p.transaction": [{ id: "1" }, { status: "BEGIN", id: "1", event_count: null, ts_ms: 1 }],
      "p.message": [{ prefix: "a" }, { op: "m", ts_ms: 1, source: {}, message: { prefix: "a" } }],
      "p.beats": [{ serverName: "p" }, { ts_ms: 1 }],
      "__debezium-heartbeat.p": [{ serverName: "p" }, { ts_ms: 1 }],
      "p.db.dbo.orders": create({ id: 1 }),
      "p.s.avro": [Buffer.from([0, 0, 0, 0, 1, 2]), Buffer.from([0, 0, 0, 0, 2, 2])],
      "p.s.flat": [{ id: 1 }, { id: 1, __deleted: "false" }],
      "q.s.t": create({ id: 1 }),
    };
    for (const [name, message] of Object.entries(topics)) broker.create(name)[0].append([message]);
    broker.create("p.s.empty");
    const found = async (settings) =>
      (await broker.source(settings).discover()).map((table) => [
        table.namespace,
        table.name,
        table.captureObstacle?.code,
      ]);
    expect(await found()).toEqual([
      ["db.dbo", "orders", undefined],
      ["s", "avro", "KAFKA_AVRO_UNSUPPORTED"],
      ["s", "empty", undefined],
      ["s", "flat", "KAFKA_NOT_DEBEZIUM"],
    ]);
    expect(await found({ topic_prefix: "", topics: " q.s.t,\n", topic_pattern: "p|.*orders|.*beat.*" })).toEqual([
      ["p.db.dbo", "orders", undefined],
      ["q.s", "t", undefined],
    ]);
    const codes = async (settings) => pick(await broker.source(settings).check(), "status", "code").slice(2);
    expect(await codes({ topics: ["p.s.avro", "p.s.typo"] })).toEqual([
      ["failed", "KAFKA_TOPIC_MISSING"],
      ["failed", "KAFKA_AVRO_UNSUPPORTED"],
    ]);
    expect(await codes({ topic_prefix: "q" })).toEqual([
      ["passed", "KAFKA_EVENTS"],
      ["warning", "KAFKA_NO_SCHEMAS"],
    ]);
    expect((await broker.source({ topic_pattern: "(a{999}){999}" }).check())[0].code).toBe("KAFKA_PATTERN_INVALID");
    expect((await found({ topic_prefix: undefined })).map(([namespace, name]) => `${namespace} ${name}`)).toEqual([
      "p.db.dbo orders",
      "p.s avro",
      "p.s flat",
      "q.s t",
    ]);
    await expect(connect(broker.source(), await newDestination("local-json"))).rejects.toMatchObject({
      code: "KAFKA_AVRO_UNSUPPORTED",
    });
  });

  test("signs in over TLS", async () => {
    const broker = await startLogBroker({ tls: true, mechanisms: ["SCRAM-SHA-256"] });
    broker.create("p.t")[0].append([create({ id: 1 })]);
    const protocol = {
      security_protocol: "SASL_SSL",
      sasl_mechanism: "SCRAM-SHA-256",
      ca_certificate: broker.ca,
      ...USER,
    };
    expect(await broker.source({ protocol }).discover()).toHaveLength(1);
    const refused = await broker.source({ protocol: { ...protocol, password: "wrong" } }).check();
    expect(pick(refused, "code")).toEqual([["KAFKA_AUTH_FAILED"]]);
  });

  test("takes one that is empty, and starts it with its first message", async () => {
    const { broker, connection, place } = await setUp([create({ id: 1 })]);
    const [log] = broker.create("p.late");
    await expect(connection.choose([{ name: "late", initialCopy: false }])).rejects.toMatchObject({
      code: "STREAM_EMPTY",
    });
    await connection.choose([]);
    await connection.sync();
    expect(connection.logs.join()).toContain("late has no change at the source yet");
    log.append([create({ id: 1, v: "a" }), update({ id: 1, v: "b" })]);
    await connection.sync();
    expect(pick(await place.rows("late"), "id", "v")).toEqual([[1, "b"]]);
  });

  test("refuses by name what needs rows or a key", async () => {
    const { broker, connection } = await setUp([create({ id: 1 })]);
    broker.create("p.keyless")[0].append([[null, event("c", null, { a: 1 })]]);
    await connection.sync();
    const codes = [
      () => connection.verify(),
      () => connection.sync({ type: "backfill" }),
      () => connection.choose([{ name: "t", syncMode: "full_refresh_overwrite" }]),
      () => connection.choose([{ name: "t", adopt: true }]),
      () => connection.choose([{ name: "keyless", syncMode: "incremental_deduped_history" }]),
    ];
    for (const [index, attempt] of codes.entries()) codes[index] = (await failure(attempt())).code;
    expect(codes).toEqual([
      "VERIFY_NOT_POSSIBLE",
      "BACKFILL_NOT_POSSIBLE",
      "MODE_NOT_SUPPORTED",
      "ADOPT_NOT_SUPPORTED",
      "KEY_REQUIRED",
    ]);
  });
});

describe("events", () => {
  test.for(["postgres", "duckdb"])(
    "keep a mirror in %s through repeats, placeholders and lone tombstones",
    async (type) => {
      const first = [
        read({ id: 1, body: "big", n: 0 }),
        read({ id: 2, body: "b", n: 0 }),
        create({ id: 3, body: "c", n: 0 }),
      ];
      const { log, synced } = await setUp(first, { type });
      await synced();
      log.append([...first, update({ id: 1, body: UNAVAILABLE, n: 1 }), remove(3), tombstone(3)]);
      await synced();
      log.append([
        update({ id: 1, body: UNAVAILABLE, n: 2 }),
        tombstone(2),
        create({ id: 4, body: UNAVAILABLE, n: 0 }),
      ]);
      const rows = await synced("id", "body", "n", "_airbyte_meta");
      expect(rows.map((row) => row.slice(0, 3))).toEqual([
        [1, "big", 2],
        [4, null, 0],
      ]);
      expect(rows.map(([, , , meta]) => meta?.changes[0].change)).toEqual([undefined, "UNAVAILABLE"]);
    },
  );

  test("are each appended once, and a tombstone only in place of its delete", async () => {
    const { log, place, connection } = await setUp([create({ id: 1, v: "a" }), remove(1, { id: 1, v: "a" })], {
      type: "local-json",
    });
    await connection.sync();
    log.append([tombstone(1), update({ id: 2, v: UNAVAILABLE }), tombstone(2)]);
    await connection.sync();
    await connection.sync();
    const rows = (await place.rows("t")).map((row) => [
      row._ab_cdc_offset,
      row.id,
      row.v,
      row._ab_cdc_deleted_at !== null,
    ]);
    expect(rows).toEqual([
      [0, 1, "a", false],
      [1, 1, "a", true],
      [3, 2, null, false],
      [4, 2, null, true],
    ]);
  });

  test("are passed on as events with their old images", async () => {
    const fields = { id: { type: "int32" }, at: { type: "int64", name: "io.debezium.time.MicroTimestamp" } };
    const [first, second] = [1, 2].map((at) => ({ id: 1, at }));
    const changes = [
      ["c", null, first],
      ["u", first, second],
      ["d", second, null],
    ];
    const { connection } = await setUp(
      changes.map((change) => [{ id: 1 }, wrapped(fields, event(...change))]),
      { type: "local-json" },
    );
    const place = await webhookPlace();
    connection.destination = destinationOf(place);
    await connection.sync();
    const events = place.receiver.events.filter(({ value }) => value);
    expect(events.map(({ value }) => [value.op, value.before, value.after])).toEqual(changes);
    expect(new Set(pick(events, "id").flat()).size).toBe(3);
  });

  test("are filtered, unless they lack what the filter tests", async () => {
    const stream = { mappers: [{ type: "row-filtering", mapperConfiguration: { where: "v = 'in'" } }] };
    const { log, connection, synced } = await setUp(
      [1, 2, 3].map((id) => create({ id, v: "in" })),
      { stream },
    );
    await synced();
    log.append([update({ id: 1, v: "out" }), remove(2, { id: 2, v: "" })]);
    expect(await synced("id")).toEqual([[3]]);
    log.append([update({ id: 3, v: UNAVAILABLE })]);
    await expect(connection.sync()).rejects.toMatchObject({ code: "FILTER_VALUE_UNAVAILABLE" });
  });

  test("with no key are appended", async () => {
    const { synced } = await setUp(
      [event("c", null, { a: 1 }), event("c", null, { a: 1 }), event("d", { a: 1 }, null)].map((value) => [
        null,
        value,
      ]),
    );
    expect(await synced("a", "_ab_cdc_offset")).toEqual([
      [1, 0],
      [1, 1],
      [1, 2],
    ]);
  });

  test("mark a row as deleted without taking the defaults of its old image", async () => {
    const destination = { cdc_deletion_mode: "Soft delete" };
    const { log, synced } = await setUp([create({ id: 1, v: "a" })], { destination });
    await synced();
    log.append([remove(1, { id: 1, v: "" }), tombstone(1)]);
    expect(await synced("v", "_ab_cdc_deleted_at")).toEqual([["a", expect.anything()]]);
  });

  test("make a history, which a refresh does not repeat", async () => {
    const { log, connection, rows } = await setUp([create({ id: 1, v: "a" }), update({ id: 1, v: "b" })], {
      stream: { syncMode: HISTORY },
    });
    await connection.sync();
    log.append([update({ id: 1, v: "c" }), update({ id: 1, v: "d" })]);
    await connection.sync({ type: "refresh" });
    expect((await rows("v", "_ab_valid_to")).map(([v, to]) => [v, to === null])).toEqual([
      ["a", false],
      ["b", false],
      ["c", false],
      ["d", true],
    ]);
  });

  test("take the key's type from the values when only those have a schema", async () => {
    const fields = { id: { type: "int32", name: "io.debezium.time.Date" } };
    const { log, synced } = await setUp([1, 2].map((id) => [{ id }, wrapped(fields, event("c", null, { id }))]));
    await synced();
    log.append([tombstone(1)]);
    expect(await synced("id")).toEqual([["1970-01-03"]]);
  });

  test.for([
    ["no JSON", [{ id: 2 }, "secret"], "KAFKA_NOT_DEBEZIUM"],
    ["cut short", [{ id: 2 }, event("c", null, { id: 2 }).slice(0, -1)], "KAFKA_NOT_DEBEZIUM"],
    ["Avro", [null, Buffer.from([0, 0, 0, 0, 1, 2])], "KAFKA_AVRO_UNSUPPORTED"],
    ["of another key", [{ v: 2 }, event("c", null, { id: 2, v: 2 })], "KAFKA_KEY_CHANGED"],
    ["wrapped", [{ id: 2 }, wrapped({}, event("c", null, { id: 2 }))], "KAFKA_FORMAT_CHANGED"],
  ])("stop at a message that is %s, until it is listed", async ([, message, code]) => {
    const { broker, log, connection, synced } = await setUp([create({ id: 1 })]);
    await synced();
    log.append([message, create({ id: 3 })]);
    const error = await failure(connection.sync());
    expect(error).toMatchObject({ code, message: expect.stringContaining("offset 1 in partition 0 of the topic p.t") });
    expect(error.message).not.toContain("secret");
    connection.source = broker.source({ skip_messages: "p.t:0:1" });
    expect(await synced("id")).toEqual([[1], [3]]);
  });
});

describe("columns", () => {
  test.for(["postgres", "duckdb"])("are added and widened in %s, with no need of expired messages", async (type) => {
    const { log, place, synced } = await setUp([create({ id: 1, n: 1, s: 1, flag: null, doc: null })], { type });
    await synced();
    log.start = log.end;
    log.append([
      [{ id: 2 }, event("c", null, '{"id":2,"n":0.10000000000000000001,"s":"x","flag":true,"doc":[1],"late":"y"}')],
    ]);
    log.append([create({ id: "three", n: 3 })]);
    expect(await synced("id", "s", "flag", "doc", "late")).toEqual([
      ["1", "1", null, null, null],
      ["2", "x", true, [1], "y"],
      ["three", null, null, null, null],
    ]);
    const numbers = await place.query("SELECT n::text AS n FROM t ORDER BY id");
    expect(pick(numbers, "n").flat()).toEqual(["1", "0.10000000000000000001", "3"]);
  });

  test("are widened in a history and in an appended table too", async () => {
    for (const syncMode of [HISTORY, APPEND]) {
      const { log, synced } = await setUp([create({ id: 1, n: 1, flag: null })], { stream: { syncMode } });
      await synced();
      log.append([update({ id: 1, n: 1.5, flag: true })]);
      expect(await synced("n", "flag")).toEqual([
        [1, null],
        [1.5, true],
      ]);
    }
  });

  test("that cannot be widened are read again, unless that would lose rows", async () => {
    const { log, connection, synced, rows } = await setUp([create({ id: 1, a: true, b: true })]);
    await synced();
    log.append([create({ id: 2, a: "x", b: true })]);
    expect(await synced("a")).toEqual([["t"], ["x"]]);
    log.start = 1;
    log.append([create({ id: 3, a: "y", b: "z" })]);
    await expect(connection.sync()).rejects.toMatchObject({ code: "KAFKA_OFFSETS_EXPIRED" });
    expect(await rows("id")).toEqual([[1], [2]]);
  });

  test("wait for a review where the connection asks for one", async () => {
    const settings = { schemaPolicy: "disable_connection" };
    const { log, connection, synced } = await setUp([create({ id: 1 })], { settings });
    await synced();
    log.append([create({ id: 2, v: "new" })]);
    const error = await failure(connection.sync());
    expect(error.code).toBe("SCHEMA_CHANGE_NEEDS_REVIEW");
    connection.settings.approvedLayouts = error.layouts;
    expect(await synced("v")).toEqual([["new"], [null]]);
  });
});

describe("partitions", () => {
  test("that are added keep the order of a key that moves", async () => {
    const { broker, logs, synced } = await setUp([create({ id: 1, v: 0 })], { partitions: 2 });
    await synced();
    broker.fetchBytes = 300;
    for (let v = 1; v <= 5; v++) logs[1].append([update({ id: 2, v })]);
    logs[0].append([update({ id: 2, v: 6 }), update({ id: 1, v: 1 })]);
    broker.addPartition("p.t").append([update({ id: 1, v: 2 })]);
    expect(await synced("id", "v")).toEqual([
      [1, 2],
      [2, 6],
    ]);
  });

  test("of a backlog are read a few topics at a time", async () => {
    const { broker, logs, connection, place } = await setUp([create({ id: 0 })], { partitions: 9, type: "local-json" });
    const [last] = broker.create("p.u");
    last.append([create({ id: 0 })]);
    for (const v of [1, 2]) for (const [id, log] of logs.entries()) log.append([create({ id, v })]);
    broker.fetchBytes = 300;
    await connection.choose([]);
    expect(await connection.sync()).toBe(20);
    const [[waiting], first] = [await place.rows("u"), await place.rows("t")];
    expect(first.filter((row) => row._ab_cdc_cursor < waiting._ab_cdc_cursor).length).toBeGreaterThan(9);
  });

  test("lose just the rows from before a truncate, in whatever order it is met", async () => {
    const { logs, connection, synced, rows } = await setUp([create({ id: 1 })], { partitions: 3 });
    const at = 1_800_000_000_000;
    logs[1].append([create({ id: 2 }, { at, lsn: 1 }), create({ id: 3 }, { at, lsn: 4 })]);
    await synced();
    logs[0].append([truncate({ at, lsn: 3 })]);
    expect(await synced("id")).toEqual([[3]]);
    logs[2].append([create({ id: 4 }, { at, lsn: 2 }), create({ id: 5 }, { at: at + 1 })]);
    expect(await synced("id")).toEqual([[3], [5]]);
    await connection.sync({ type: "refresh" });
    expect(await rows("id")).toEqual([[3], [5]]);
  });

  test("give only what transactions have committed, across gaps and cut batches", async () => {
    const { broker, log, synced } = await setUp([create({ id: 0 })], { stream: { syncMode: APPEND } });
    broker.fetchBytes = 400;
    log.append([create({ id: 1 })], { producer: 7n });
    log.append([create({ id: 2 })], { producer: 8n });
    log.append([create({ id: 3 })], { producer: 7n });
    log.finish(7n, 1, false);
    log.append([create({ id: 5 })], { producer: 7n });
    log.finish(8n, 2, true);
    log.finish(7n, 5, true);
    for (const id of [8, 9, 10]) log.append([create({ id })]);
    log.compact(8, 9);
    log.stable = log.end;
    log.append([create({ id: 11 })], { producer: 9n });
    expect((await synced("id")).flat()).toEqual([0, 2, 5, 10]);
    log.finish(9n, 11, true);
    log.stable = undefined;
    expect((await synced("id")).flat()).toEqual([0, 2, 5, 10, 11]);
  });

  test("are read on after a change of leader, and not past a damaged batch", async () => {
    const { broker, log, connection, synced } = await setUp([create({ id: 1 })]);
    await synced();
    const faults = ["NOT_LEADER_OR_FOLLOWER"];
    broker.fault = () => faults.pop();
    log.append([create({ id: 2 })]);
    expect(await synced("id")).toEqual([[1], [2]]);
    log.append([create({ id: 3 })]);
    log.batches.at(-1).bytes[80] ^= 1;
    await expect(connection.sync()).rejects.toMatchObject({ code: "KAFKA_BATCH_UNREADABLE" });
  });
});

describe("offsets", () => {
  test("that have expired are an error, until the stream is refreshed", async () => {
    const { log, connection, synced, rows } = await setUp([create({ id: 1 })]);
    await synced();
    log.start = log.end;
    expect(await synced("id")).toEqual([[1]]);
    for (const id of [2, 3]) log.append([create({ id })]);
    log.start = 2;
    await expect(connection.sync()).rejects.toMatchObject({ code: "KAFKA_OFFSETS_EXPIRED", retryable: false });
    expect(await rows("id")).toEqual([[1]]);
    await connection.sync({ type: "refresh" });
    expect(await rows("id")).toEqual([[3]]);
  });

  test("of a topic that was deleted or created again are an error", async () => {
    const { broker, connection, synced, rows } = await setUp([create({ id: 1 })]);
    await synced();
    broker.delete("p.t");
    await expect(connection.sync()).rejects.toMatchObject({ code: "KAFKA_TOPIC_MISSING" });
    broker.create("p.t")[0].append([2, 3].map((code) => [{ code }, event("r", null, { code })]));
    await expect(connection.sync()).rejects.toMatchObject({ code: "KAFKA_TOPIC_RECREATED" });
    await connection.sync({ type: "refresh" });
    expect(await rows("code")).toEqual([[2], [3]]);
  });

  test("start at the beginning for a stream that is added, or at the present if it asks", async () => {
    const { broker, place, connection } = await setUp([create({ id: 1 })], { stream: { syncMode: APPEND } });
    const others = ["p.all", "p.new"].map((name) => broker.create(name)[0]);
    for (const log of others) log.append([create({ id: 1 })]);
    await connection.sync();
    await connection.choose([{ name: "t", syncMode: APPEND }, { name: "all" }, { name: "new", initialCopy: false }]);
    await connection.sync();
    for (const log of others) log.append([create({ id: 2 })]);
    await connection.sync();
    const ids = await Promise.all(["t", "all", "new"].map(async (name) => sorted(await place.rows(name), "id").flat()));
    expect(ids).toEqual([[1], [1, 2], [2]]);
  });

  test("of a refresh that fails leave the old rows to be seen, and the next sync finishes it", async () => {
    const { log, connection, synced, rows } = await setUp([create({ id: 1 })]);
    await synced();
    log.append([truncate(), create({ id: 2 })]);
    const { destination } = connection;
    connection.destination = intercepted(destination, (name, call) =>
      name === "publish" ? Promise.reject(new Error("down")) : call(),
    );
    await expect(connection.sync({ type: "refresh" })).rejects.toThrow("down");
    expect(await rows("id")).toEqual([[1]]);
    connection.destination = destination;
    expect(await synced("id")).toEqual([[2]]);
  });

  test("move on continuously, past a new column", async () => {
    const { log, connection, rows } = await setUp([create({ id: 1 })], { stream: { syncMode: APPEND } });
    const run = startStreaming(connection);
    await run.caughtUp();
    log.append([create({ id: 2 })]);
    await run.until(async () => (await rows("id")).length === 2);
    log.append([create({ id: 3 }), create({ id: 4, v: "new" })]);
    await run.until(async () => (await rows("id")).length >= 4);
    expect(await rows("id", "v")).toEqual([
      [1, null],
      [2, null],
      [3, null],
      [4, "new"],
    ]);
  });
});
