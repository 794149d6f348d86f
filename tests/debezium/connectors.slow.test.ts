import { join } from "node:path";
import {
  CHECKOUT,
  createConnection,
  startKafkaMock,
  startPostgres,
  startRowtide,
  temporaryFolder,
} from "@rowtide/testkit";
import { afterAll, beforeAll, expect, test } from "vitest";

const servers = {};
beforeAll(async () => {
  [servers.kafka, servers.postgres, servers.rowtide] = await Promise.all([
    startKafkaMock(),
    startPostgres(),
    startRowtide(),
  ]);
});
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

const struct = (name, fields) => ({
  type: "struct",
  fields: Object.entries(fields).map(([field, schema]) => ({ optional: true, ...schema, field })),
  optional: false,
  name,
});
const logical = (type, name, parameters) => ({ type, name, version: 1, parameters });
const decimal = (scale, precision) =>
  logical("bytes", "org.apache.kafka.connect.data.Decimal", { scale, "connect.decimal.precision": precision });
const ANY_NUMBER = struct("io.debezium.data.VariableScaleDecimal", {
  scale: { type: "int32" },
  value: { type: "bytes" },
});

/** Each connector's topic and source block, with the way that it sends the keys 1, 2 and 3. */
const CONNECTORS = {
  sqlserver: {
    topic: "testDB.dbo.customers",
    source: { db: "testDB", schema: "dbo", change_lsn: "00000027:00000758:0003", event_serial_no: 1 },
    id: { type: "int32" },
    ids: [1, 2, 3],
  },
  db2: {
    topic: "TESTSCHEMA.CUSTOMERS",
    source: { db: "TESTDB", schema: "TESTSCHEMA", change_lsn: null, commit_lsn: "00000000:00001a2b:000000000004f1c0" },
    id: decimal("0", "10"),
    ids: ["AQ==", "Ag==", "Aw=="],
  },
  oracle: {
    topic: "INVENTORY.CUSTOMERS",
    source: { db: "ORCLPDB1", schema: "INVENTORY", txId: "0a001b00", scn: "2122185", commit_scn: "2122186", ssn: 0 },
    id: ANY_NUMBER,
    ids: ["AQ==", "Ag==", "Aw=="].map((value) => ({ scale: 0, value })),
  },
};

/** Gives the means to send one table's events, and a connection made before there are any. */
async function setUp(connector, isWrapped) {
  const { kafka, postgres, rowtide } = servers;
  const { topic: table, source, id, ids } = CONNECTORS[connector];
  const topic_prefix = `${connector}-${isWrapped}`;
  const topic = `${topic_prefix}.${table}`;
  const row = struct(`${topic}.Value`, {
    ID: id,
    NOTES: { type: "string" },
    BALANCE: decimal("2", "12"),
    BORN: logical("int32", "io.debezium.time.Date"),
    SEEN: logical("int64", "io.debezium.time.MicroTimestamp"),
  });
  const origin = struct(`io.debezium.connector.${connector}.Source`, { version: { type: "string" } });
  const envelope = struct(`${topic}.Envelope`, { before: row, after: row, source: origin, op: { type: "string" } });
  const convert = (schema, payload) => JSON.stringify(isWrapped ? { schema, payload } : payload);
  let ts_ms = 1_700_000_000_000;
  function line([op, number, NOTES]) {
    const key = op === "t" ? "" : convert(struct(`${topic}.Key`, { ID: id }), { ID: ids[number - 1] });
    const image =
      op === "t" ? null : { ID: ids[number - 1], NOTES, BALANCE: "z8c=", BORN: 19_782, SEEN: 1709210096123456 };
    const [before, after] = [op === "u" || op === "d" ? image : null, op === "d" ? null : image];
    const block = {
      version: "3.0.0.Final",
      connector,
      name: topic_prefix,
      ts_ms: ++ts_ms,
      snapshot: "false",
      ...source,
    };
    const value = convert(envelope, {
      before,
      after,
      source: block,
      transaction: null,
      op,
      ts_ms,
      ts_us: ts_ms * 1000,
    });
    return `${key}|${value}\n${op === "d" ? `${key}|\n` : ""}`;
  }
  const send = (...events) =>
    kafka.kcat(["-P", "-Z", "-K", "|", "-X", "partitioner=murmur2_random", "-t", topic], events.map(line).join(""));

  // The mock cluster creates a topic that it is asked about.
  await kafka.kcat(["-L", "-t", topic]);
  const db = await postgres.createDatabase();
  const configuration = { sourceType: "kafka", bootstrap_servers: kafka.servers, topic_prefix };
  const connectionId = await createConnection(rowtide, configuration, {
    destinationType: "postgres",
    ...db.configuration,
  });
  const sync = async () => expect(await rowtide.sync(connectionId)).toMatchObject({ status: "succeeded" });
  const select = async (list) => {
    await sync();
    const rows = await db.query(`SELECT concat_ws(' ', ${list}) AS text FROM "${table.split(".").at(-1)}" ORDER BY 1`);
    return rows.map(({ text }) => text);
  };
  return { send, sync, select, configuration };
}

test.for(Object.keys(CONNECTORS).flatMap((connector) => [true, false].map((isWrapped) => [connector, isWrapped])))(
  "a connection made before the first event of %s mirrors its table, with schemas: %s",
  async ([connector, isWrapped]) => {
    const { send, sync, select } = await setUp(connector, isWrapped);
    await sync();
    await send(["r", 1, "Zoë"], ["r", 2, "two"], ["c", 3, "three"]);
    const values = isWrapped ? "-123.45 2024-02-29 2024-02-29 12:34:56.123456" : "z8c= 19782 1709210096123456";
    expect(await select('"BALANCE", "BORN", "SEEN"')).toEqual([values, values, values]);
    await send(["u", 1, "__debezium_unavailable_value"], ["d", 2, "two"], ["u", 3, "third"]);
    expect((await select('"NOTES", _airbyte_meta')).sort()).toEqual(["Zoë", "third"]);
    await send(["t"], ["c", 2, "again"]);
    expect(await select('"NOTES"')).toEqual(["again"]);
  },
);

test("the library reads a topic, and goes on after what was acknowledged", async () => {
  const { changes } = await import(join(CHECKOUT, "dist/index.js"));
  const { send, configuration } = await setUp("sqlserver", "library");
  const options = { stateFile: join(temporaryFolder(), "state"), continuous: false };
  async function read() {
    const seen = [];
    for await (const change of changes(configuration, options)) {
      seen.push([change.op, change.key.ID, change.value?.after?.NOTES]);
      await change.ack();
    }
    return seen;
  }
  await send(["c", 1, "a"], ["u", 1, "b"]);
  expect(await read()).toEqual([
    ["c", 1, "a"],
    ["u", 1, "b"],
  ]);
  await send(["d", 1, "b"]);
  expect(await read()).toEqual([["d", 1, undefined]]);
});

test("a source needs only its brokers", async () => {
  const { send } = await setUp("db2", "brokers");
  await send(["c", 1, "a"]);
  const { api } = servers.rowtide;
  const configuration = { sourceType: "kafka", bootstrap_servers: servers.kafka.servers };
  const { sourceId } = await api("POST", "/sources", { name: "All", configuration });
  expect(await api("GET", `/streams?sourceId=${sourceId}`)).toContainEqual(
    expect.objectContaining({ streamnamespace: "db2-brokers.TESTSCHEMA", streamName: "CUSTOMERS" }),
  );
});
