import { randomUUID } from "node:crypto";
import { type DatabaseServer, type KafkaMock, startKafkaMock, startPostgres } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { newDestination } from "../destinations.ts";
import { APPEND, connect, createSource, sorted } from "../pipeline.ts";
import { testSource } from "../sources/source-conformance.ts";
import { create } from "./events.ts";
import { throughKafka } from "./through-kafka.ts";

let postgres: DatabaseServer;
let kafka: KafkaMock;
beforeAll(async () => {
  [postgres, kafka] = await Promise.all([startPostgres(), startKafkaMock()]);
});
afterAll(() => Promise.all([postgres.stop(), kafka.stop()]));

async function setUp(sql, settings) {
  const db = await postgres.createDatabase();
  await db.query(sql);
  return { db, ...(await throughKafka(db, kafka, settings)) };
}

describe("the kafka source", () => {
  testSource({
    setUp: (sql) => setUp(sql, { schemas_enable: true }),
    postgres: () => postgres,
    logColumns: ["_ab_cdc_partition", "_ab_cdc_offset"],
    lacks: ["views", "transactions"],
  });
});

describe("PostgreSQL by way of Kafka", () => {
  const TABLE = `CREATE TABLE t (id bigint PRIMARY KEY, small smallint, yes boolean, words text, price numeric(20,4),
    free numeric, ratio float8, day date, clock time, local timestamp, instant timestamptz, doc jsonb, tag uuid,
    raw bytea, list int[], span interval)`;
  const insert = (from, to) => `INSERT INTO t SELECT 9007199254740992 + n, -n, n % 2 = 0, 'é😀"\\' || chr(10) || n,
    n * -1234567890.1234, n / 7.0, n / 3::float8, date '1969-12-01' + n * 999, time '23:59:59.999999' - n * interval '1 s',
    timestamp '1900-01-01 01:02:03.000456' + n * interval '1000 days', timestamptz '2024-03-10 02:30:00.12+05' + n * interval '1 h',
    jsonb_build_object('n', n * 1e20), md5(n::text)::uuid, int4send(-n), ARRAY[n, NULL], n * interval '61.5 s'
    FROM generate_series(${from}, ${to}) n`;

  async function changeAndSync({ db, source, settle }, place) {
    await settle();
    const connection = await connect(source, place);
    await connection.sync();
    for (const changes of [
      `${insert(21, 30)}; TRUNCATE t; ${insert(31, 60)}; INSERT INTO t (id) VALUES (0)`,
      "UPDATE t SET id = -id WHERE id % 5 = 0; UPDATE t SET words = NULL WHERE id % 3 = 0; DELETE FROM t WHERE id % 7 = 1",
    ]) {
      await db.query(changes);
      await settle();
      await connection.sync();
    }
  }

  test.for(["duckdb", "postgres"])("reaches %s as it does directly, with schemas", async (type) => {
    const origin = await setUp(`${TABLE}; ${insert(1, 20)}`, { schemas_enable: true, compression_type: "lz4" });
    const [place, direct] = [await newDestination(type, postgres), await newDestination(type, postgres)];
    await changeAndSync(origin, place);
    await (await connect(createSource("postgres", origin.db.configuration), direct)).sync();
    const fields = Object.keys((await origin.db.query("SELECT * FROM t"))[0]);
    const rows = sorted(await place.rows("t"), ...fields);
    expect(rows).toHaveLength((await origin.db.query("SELECT id FROM t")).length);
    expect(rows).toEqual(sorted(await direct.rows("t"), ...fields));
  });

  test("reaches DuckDB with every value as Debezium encodes it, without schemas", async () => {
    const origin = await setUp(`${TABLE}; ${insert(1, 20)}`);
    const place = await newDestination("duckdb", postgres);
    await changeAndSync(origin, place);
    const same = ["id", "small", "yes", "words", "price", "free", "ratio", "doc", "tag"];
    const encoded = {
      ...Object.fromEntries(same.map((name) => [name, name])),
      day: "day - date '1970-01-01'",
      local: "(extract(epoch FROM local) * 1e6)::bigint",
      raw: "encode(raw, 'base64')",
    };
    const select = (expressions) =>
      `SELECT ${Object.entries(expressions).map(([name, sql]) => `(${sql})::text AS "${name}"`)} FROM t`;
    const fields = Object.keys(encoded);
    expect(
      sorted(await place.query(select(Object.fromEntries(fields.map((name) => [name, `"${name}"`])))), ...fields),
    ).toEqual(sorted(await origin.db.query(select(encoded)), ...fields));
  });
});

test("reads what librdkafka has compressed in each way", async () => {
  const topic = `${randomUUID()}.t`;
  const codecs = ["gzip", "snappy", "lz4", "zstd"];
  for (const codec of codecs) {
    const lines = Array.from({ length: 500 }, (_, n) => create({ id: `${codec}${n}`, v: "x".repeat(300) }));
    const input = lines.map(([key, value]) => `${JSON.stringify(key)}|${value}\n`).join("");
    await kafka.kcat(["-P", "-t", topic, "-p", "1", "-K", "|", "-X", `compression.codec=${codec}`], input);
  }
  const place = await newDestination("local-json");
  const source = createSource("kafka", { bootstrap_servers: kafka.servers, topics: topic });
  await (await connect(source, place, [{ name: "t", syncMode: APPEND }])).sync();
  const ids = (await place.rows("t")).map(({ id }) => id);
  expect(ids).toEqual(codecs.flatMap((codec) => Array.from({ length: 500 }, (_, n) => `${codec}${n}`)));
});
