import { createHash, createHmac, pbkdf2Sync, randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createServer as createTlsServer } from "node:tls";
import { protocolErrors, Reader, readRecordsBatch, Writer } from "@platformatic/kafka";
import { LOOPBACK, temporaryFolder, writeCertificates } from "@rowtide/testkit";
import { onTestFinished } from "vitest";

const [PRODUCE, METADATA, SASL_HANDSHAKE, API_VERSIONS, CREATE_TOPICS, SASL_AUTHENTICATE] = [0, 3, 17, 18, 19, 36];
const VERSIONS = {
  [PRODUCE]: 7,
  [METADATA]: 7,
  [SASL_HANDSHAKE]: 1,
  [API_VERSIONS]: 1,
  [CREATE_TOPICS]: 4,
  [SASL_AUTHENTICATE]: 1,
};
export const USER = { username: "ro=w", password: "pä ss" };

export const codeOf = (name) => (name ? protocolErrors[name].code : 0);
export const list = (writer, items, write) => writer.appendArray(items, write, false, false);
export const readList = (reader, read) => reader.readArray(read, false, false);

/** The server's side of RFC 5802, a message at a time. It returns null to refuse. */
function* scram(hash) {
  const hmac = (key, text) => createHmac(hash, key).update(text).digest();
  const first = (yield).slice("n,,".length);
  const [, name, nonce] = /^n=([^,]*),r=(.*)$/.exec(first);
  const salt = randomBytes(16);
  const challenge = `r=${nonce}server,s=${salt.toString("base64")},i=4096`;
  const [final, proof] = (yield challenge).split(",p=");
  const salted = pbkdf2Sync(USER.password, salt, 4096, hash === "sha256" ? 32 : 64, hash);
  const transcript = `${first},${challenge},${final}`;
  const clientKey = hmac(salted, "Client Key");
  const signature = hmac(createHash(hash).update(clientKey).digest(), transcript);
  const proven = Buffer.from(proof, "base64").every((byte, index) => (byte ^ signature[index]) === clientKey[index]);
  if (!proven || name.replaceAll("=3D", "=") !== USER.username) return null;
  return `v=${hmac(hmac(salted, "Server Key"), transcript).toString("base64")}`;
}

function* plain() {
  return (yield) === `\0${USER.username}\0${USER.password}` ? "" : null;
}

/**
 * One broker, for what librdkafka's mock cluster cannot do: TLS, SASL, missing topics and chosen errors. It keeps
 * each partition's values in `topics`. `refuse(request, topic, batch)` may name an error to answer with.
 * `more` has `{ version, answer(out, reader, broker) }` by the key of each request that is to be answered otherwise.
 */
export async function startStandIn({
  tls = false,
  clientCertificate = false,
  mechanisms = [],
  advertised,
  more = {},
} = {}) {
  const folder = temporaryFolder();
  const ca = tls ? writeCertificates(folder) : undefined;
  const [key, cert] = ["server.key", "server.crt"].map((name) => tls && readFileSync(join(folder, name), "utf8"));
  const broker = { ca, key, cert, topics: new Map(), acks: new Set(), refuse: () => undefined };
  const sockets = new Set();

  function answer(session, apiKey, reader) {
    const out = Writer.create();
    if (apiKey === API_VERSIONS) {
      const write = (_, [key, version]) => out.appendInt16(Number(key)).appendInt16(version).appendInt16(version);
      return list(
        out.appendInt16(0),
        [
          ...Object.entries(VERSIONS).filter(([key]) => !more[key]),
          ...Object.entries(more).map(([key, { version }]) => [key, version]),
        ],
        write,
      ).appendInt32(0);
    }
    if (apiKey === SASL_HANDSHAKE) {
      const mechanism = reader.readString(false);
      session.exchange = mechanism === "PLAIN" ? plain() : scram(`sha${mechanism.slice(-3)}`);
      session.exchange.next();
      out.appendInt16(codeOf(!mechanisms.includes(mechanism) && "UNSUPPORTED_SASL_MECHANISM"));
      return list(out, mechanisms, (_, name) => out.appendString(name, false));
    }
    if (apiKey === SASL_AUTHENTICATE) {
      const { value, done } = session.exchange.next(reader.readBytes(false).toString());
      session.isSignedIn = done && value !== null;
      out.appendInt16(codeOf(value === null && "SASL_AUTHENTICATION_FAILED")).appendString(null, false);
      return out.appendBytes(Buffer.from(value ?? ""), false).appendInt64(0n);
    }
    if (mechanisms.length > 0 && !session.isSignedIn) return null;
    if (more[apiKey]) return more[apiKey].answer(out, reader, broker);
    if (apiKey === METADATA)
      return describe(
        out,
        readList(reader, () => reader.readString(false)),
      );
    if (apiKey === PRODUCE) return produce(out, reader);
    const name = reader.skip(4).readString(false);
    const refusal = broker.refuse("create", name);
    if (!refusal) broker.topics.set(name, [[], []]);
    return out
      .appendInt32(0)
      .appendInt32(1)
      .appendString(name, false)
      .appendInt16(codeOf(refusal))
      .appendString(null, false);
  }

  function describe(out, names) {
    out
      .appendInt32(0)
      .appendInt32(1)
      .appendInt32(1)
      .appendString(tls ? "localhost" : LOOPBACK, false);
    out
      .appendInt32(advertised ?? broker.port)
      .appendString(null, false)
      .appendString("stand-in", false)
      .appendInt32(1);
    return list(out, names, (_, name) => {
      const refusal = broker.refuse("describe", name) || (!broker.topics.has(name) && "UNKNOWN_TOPIC_OR_PARTITION");
      out.appendInt16(codeOf(refusal)).appendString(name, false).appendBoolean(false);
      list(out, refusal ? [] : [...broker.topics.get(name).keys()], (_, partition) => {
        out.appendInt16(0).appendInt32(partition).appendInt32(1).appendInt32(0);
        for (const nodes of [[1], [1], []]) list(out, nodes, (_, node) => out.appendInt32(node));
      });
    });
  }

  function produce(out, reader) {
    reader.readNullableString(false);
    broker.acks.add(reader.readInt16());
    let hangsUp = false;
    const topics = readList(reader.skip(4), () => {
      const name = reader.readString(false);
      const partitions = readList(reader, () => {
        const [partition, bytes] = [reader.readInt32(), reader.readBytes(false)];
        const refusal = broker.refuse("produce", name, { partition, size: bytes.length });
        hangsUp ||= refusal === "hang up";
        const values = readRecordsBatch(Reader.from(bytes)).records.map(({ value }) => JSON.parse(value));
        if (!refusal || refusal === "hang up") broker.topics.get(name)[partition].push(...values);
        return [partition, refusal];
      });
      return [name, partitions];
    });
    if (hangsUp) return null;
    return list(out, topics, (_, [name, partitions]) =>
      list(out.appendString(name, false), partitions, (_, [partition, refusal]) =>
        out.appendInt32(partition).appendInt16(codeOf(refusal)).appendInt64(0n).appendInt64(-1n).appendInt64(0n),
      ),
    ).appendInt32(0);
  }

  function serve(socket) {
    const session = {};
    let pending = Buffer.alloc(0);
    sockets.add(socket.on("error", () => {}));
    socket.on("data", (chunk) => {
      pending = Buffer.concat([pending, chunk]);
      // A TLS greeting reads as an absurd length, on which Kafka hangs up too.
      if (pending.length >= 4 && pending.readInt32BE() > 100e6) socket.destroy();
      while (pending.length >= 4 && pending.length >= 4 + pending.readInt32BE()) {
        const reader = Reader.from(pending.subarray(4, 4 + pending.readInt32BE()));
        pending = pending.subarray(4 + pending.readInt32BE());
        const [apiKey, , correlation] = [
          reader.readInt16(),
          reader.readInt16(),
          reader.readInt32(),
          reader.readString(false),
        ];
        const body = answer(session, apiKey, reader);
        if (body) socket.write(Writer.create().appendInt32(correlation).appendFrom(body).prependLength().buffer);
        else socket.destroy();
      }
    });
  }

  const server = tls ? createTlsServer({ key, cert, ca, requestCert: clientCertificate }, serve) : createServer(serve);
  await once(server.listen(0, LOOPBACK), "listening");
  broker.port = server.address().port;
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  /** A destination's place with these settings. */
  broker.place = (settings = {}) => ({
    type: "kafka",
    configuration: {
      bootstrap_servers: `${tls ? "localhost" : LOOPBACK}:${broker.port}`,
      format: "upsert",
      ...settings,
    },
  });
  return broker;
}
