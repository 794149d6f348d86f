import { freePort, type KafkaMock, LOOPBACK, startKafkaMock } from "@rowtide/testkit";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { carsUpTo, connectorOf, deliver, destinationOf, kafkaPlace } from "./places.ts";
import { startStandIn, USER } from "./stand-in-broker.ts";

const CARS = "rowtide.public.cars";
const codesOf = async (place) => (await destinationOf(place).check()).map(({ status, code }) => `${status} ${code}`);
const idsIn = (broker) => broker.topics.get(CARS).map((partition) => partition.map(({ id }) => id));
const ascending = (ids) => [...ids].sort((a, b) => a - b);

describe("with librdkafka's mock cluster", () => {
  let kafka: KafkaMock;
  beforeAll(async () => {
    kafka = await startKafkaMock();
  });
  afterAll(() => kafka.stop());

  test("a key goes to the partition that librdkafka's Java-compatible partitioner chooses", async () => {
    const place = kafkaPlace(kafka);
    await deliver(
      place,
      Array.from({ length: 300 }, (_, index) => [index * 10 ** (index % 5), "car"]),
    );
    const ours = await place.records("public.cars");
    const lines = ours.map(({ key }) => `${key}|x\n`).join("");
    await kafka.kcat(["-P", "-t", `${place.prefix}.theirs`, "-K|", "-X", "partitioner=murmur2"], lines);
    const placed = (records) => records.map(({ key, partition }) => `${partition} ${key}`).sort();
    expect(placed(ours)).toEqual(placed(await place.records("theirs")));
    expect([ours.length, new Set(ours.map(({ partition }) => partition)).size]).toEqual([300, 4]);
  });

  test.each(["none", "gzip", "snappy", "lz4"])("kcat reads what was sent with compression %s", async (type) => {
    const place = kafkaPlace(kafka, { compression_type: type, format: "upsert" });
    const cars = [...carsUpTo(500, 'é"\n'), [501, "x".repeat(200_000)]];
    await deliver(place, cars);
    const rows = (await place.events("public.cars")).map(({ value }) => [value.id, value.name]);
    expect(rows.sort((a, b) => a[0] - b[0])).toEqual(cars);
  });

  test("the check passes, also with one of the bootstrap servers down", async () => {
    const place = kafkaPlace(kafka, { bootstrap_servers: ` ${LOOPBACK}:${await freePort()} ,\n${kafka.servers}` });
    expect(await codesOf(place)).toEqual(["passed KAFKA_CONNECTED", "passed KAFKA_BROKERS"]);
  });

  test("a record that is too large is a permanent error that names its key", async () => {
    for (const schemas_enable of [false, true]) {
      await expect(deliver(kafkaPlace(kafka, { schemas_enable }), [[7, "x".repeat(5e6)]])).rejects.toMatchObject({
        code: "KAFKA_RECORD_TOO_LARGE",
        message: expect.stringContaining('the key {"id":7} of public.cars'),
        retryable: false,
      });
    }
  });

  test.each(["my cars", "autós", "a/b", "x".repeat(240)])("the table %s has no legal topic", async (name) => {
    await expect(deliver(kafkaPlace(kafka), carsUpTo(1), { name })).rejects.toMatchObject({
      code: "KAFKA_TOPIC_INVALID",
      message: expect.stringContaining(name),
      retryable: false,
    });
  });
});

describe("with a stand-in broker", () => {
  test("a missing topic is created, and all replicas must acknowledge", async () => {
    const broker = await startStandIn();
    await deliver(broker.place(), carsUpTo(10));
    expect([idsIn(broker).flat().length, [...broker.acks]]).toEqual([10, [-1]]);
  });

  test.each([
    [{ create_topics: false }, undefined, "KAFKA_TOPIC_MISSING"],
    [{}, "create TOPIC_AUTHORIZATION_FAILED", "KAFKA_TOPIC_MISSING"],
    [{}, "create INVALID_TOPIC_EXCEPTION", "KAFKA_TOPIC_INVALID"],
    [{}, "describe TOPIC_AUTHORIZATION_FAILED", "KAFKA_PERMISSION_DENIED"],
    [{}, "produce TOPIC_AUTHORIZATION_FAILED", "KAFKA_PERMISSION_DENIED"],
    [{}, "produce INVALID_RECORD", "KAFKA_REFUSED"],
  ])("with %o, the answer %s ends in %s", async (settings, answer, code) => {
    const broker = await startStandIn();
    broker.refuse = (request) => answer?.startsWith(request) && answer.split(" ")[1];
    const error = await deliver(broker.place(settings), carsUpTo(1)).catch((error) => error);
    expect(error).toMatchObject({ code, retryable: false, message: expect.stringContaining(CARS) });
  });

  test("retries keep each partition's order, and repeat only a batch whose answer was lost", async () => {
    const broker = await startStandIn();
    broker.topics.set(CARS, [[], []]);
    const faults = ["NOT_LEADER_OR_FOLLOWER", undefined, "NOT_ENOUGH_REPLICAS", undefined, "hang up"];
    broker.refuse = (request, _, batch) => request === "produce" && batch.partition === 0 && faults.shift();
    await deliver(broker.place(), carsUpTo(4000, "x".repeat(1000)));
    expect(faults).toEqual([]);
    for (const ids of idsIn(broker)) expect([...new Set(ids)]).toEqual(ascending(new Set(ids)));
    const all = idsIn(broker).flat();
    expect(new Set(all).size).toBe(4000);
    expect(all.length).toBeGreaterThan(4000);
    expect(all.length).toBeLessThan(5100);
  });

  test("batches shrink to a topic's limit, and only a record beyond it fails", async () => {
    const broker = await startStandIn();
    broker.refuse = (request, _, batch) => request === "produce" && batch.size > 5000 && "MESSAGE_TOO_LARGE";
    await deliver(broker.place(), carsUpTo(500));
    for (const ids of idsIn(broker)) expect(ids).toEqual(ascending(ids));
    expect(idsIn(broker).flat()).toHaveLength(500);
    await expect(deliver(broker.place(), [...carsUpTo(9), [77, "x".repeat(6000)]])).rejects.toMatchObject({
      code: "KAFKA_RECORD_TOO_LARGE",
      message: expect.stringContaining('{"id":77}'),
    });
  });

  test("a cancelled job does not wait for its retries", async () => {
    const broker = await startStandIn();
    const job = new AbortController();
    broker.refuse = vi.fn(() => job.abort(new Error("cancelled")) ?? "LEADER_NOT_AVAILABLE");
    await expect(deliver(broker.place(), carsUpTo(1), { signal: job.signal })).rejects.toThrow("cancelled");
    expect(broker.refuse).toHaveBeenCalledOnce();
  });

  test.each(["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])("signs in by %s over TLS", async (mechanism) => {
    const broker = await startStandIn({ tls: true, mechanisms: [mechanism] });
    const protocol = {
      security_protocol: " sasl_ssl",
      sasl_mechanism: mechanism.toLowerCase(),
      ...USER,
      ca_certificate: broker.ca,
    };
    await deliver(broker.place({ protocol }), carsUpTo(3));
    expect(idsIn(broker).flat()).toHaveLength(3);
    const checked = (change) => codesOf(broker.place({ protocol: { ...protocol, ...change } }));
    expect(await checked({ password: "wrong" })).toEqual(["failed KAFKA_AUTH_FAILED"]);
    expect(await checked({ sasl_mechanism: mechanism === "PLAIN" ? "SCRAM-SHA-256" : "PLAIN" })).toEqual([
      "failed KAFKA_SASL_UNSUPPORTED",
    ]);
    expect(await checked({ security_protocol: "SSL", username: "" })).toEqual(["failed KAFKA_CONNECTION_LOST"]);
  });

  test("verifies the broker's certificate and name, and shows its own", async () => {
    const broker = await startStandIn({ tls: true, clientCertificate: true });
    const own = { client_certificate: broker.cert, client_key: broker.key };
    const protocol = { security_protocol: "SSL", ca_certificate: broker.ca, ...own };
    await deliver(broker.place({ protocol }), carsUpTo(3));
    expect(idsIn(broker).flat()).toHaveLength(3);
    for (const settings of [
      { protocol: { ...protocol, ca_certificate: "" } },
      { protocol: { ...protocol, client_key: "not a key" } },
      { protocol: { security_protocol: "SSL", ca_certificate: broker.ca } },
      { protocol, bootstrap_servers: `${LOOPBACK}:${broker.port}` },
    ]) {
      expect(await codesOf(broker.place(settings))).toEqual(["failed KAFKA_TLS_FAILED"]);
    }
    expect(await codesOf(broker.place())).toEqual(["failed KAFKA_CONNECTION_LOST"]);
  });

  test("the check names a closed port, a wrong advertised address, missing TLS and a password in the clear", async () => {
    const broker = await startStandIn({ mechanisms: ["PLAIN"], advertised: await freePort() });
    expect(await codesOf(broker.place({ protocol: { security_protocol: "SASL_PLAINTEXT", ...USER } }))).toEqual([
      "passed KAFKA_CONNECTED",
      "failed KAFKA_BROKER_UNREACHABLE",
      "warning KAFKA_PASSWORD_IN_CLEAR",
    ]);
    const [withTls] = await destinationOf(broker.place({ protocol: { security_protocol: "SSL" } })).check();
    expect(withTls.message).toContain("TLS");
    const closed = broker.place({ bootstrap_servers: `${LOOPBACK}:${await freePort()}` });
    expect(await codesOf(closed)).toEqual(["failed CONNECTION_REFUSED"]);
  });
});

test.each([
  [{ bootstrap_servers: "" }, "host:port"],
  [{ bootstrap_servers: "kafka:99999" }, "host:port"],
  [{ bootstrap_servers: "SASL_SSL://kafka:9092" }, "host:port"],
  [{ topic_prefix: "my shop" }, "letters, digits"],
  [{ protocol: USER }, "needs SASL_SSL"],
  [{ protocol: { security_protocol: "SASL_SSL", username: "a" } }, "needs a password"],
  [{ protocol: { ca_certificate: "x" } }, "needs SSL"],
])("the settings %o are refused", (settings, message) => {
  const { error } = connectorOf("kafka").settings.safeParse({ bootstrap_servers: "kafka:9092", ...settings });
  expect(error.issues[0].message).toContain(message);
});
