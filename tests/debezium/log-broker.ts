import { randomUUID } from "node:crypto";
import { crc32c, createRecordsBatch } from "@platformatic/kafka";
import { LOOPBACK } from "@rowtide/testkit";
import { codeOf, list, readList, startStandIn } from "../events/stand-in-broker.ts";
import { createSource } from "../pipeline.ts";

const [FETCH, LIST_OFFSETS, METADATA] = [1, 2, 3];
const [TRANSACTIONAL, CONTROL] = [0x10, 0x20];
const EARLIEST = -2n;

const bytesOf = (value) =>
  value == null
    ? undefined
    : Buffer.isBuffer(value)
      ? value
      : Buffer.from(typeof value === "string" ? value : JSON.stringify(value));

/** One partition's batches, as a broker stores them. */
class Log {
  batches = [];
  aborted = [];
  start = 0;
  end = 0;
  static clock = 1_700_000_000_000;

  /** Adds `[key, value]` messages as one batch. */
  append(messages, { producer, attributes = producer ? TRANSACTIONAL : 0, time = Log.clock++ } = {}) {
    const records = messages.map(([key, value]) => ({
      key: bytesOf(key),
      value: bytesOf(value),
      timestamp: BigInt(time),
    }));
    const bytes = Buffer.from(createRecordsBatch(records, { producerId: producer }).buffer);
    bytes.writeBigInt64BE(BigInt(this.end));
    bytes.writeInt16BE(attributes, 21);
    bytes.writeUInt32BE(crc32c(bytes.subarray(21)), 17);
    this.batches.push({ bytes, first: this.end, producer });
    this.end += messages.length;
    this.batches.at(-1).end = this.end;
  }

  /** Ends a transaction that began at `first`. */
  finish(producer, first, commits) {
    this.append([[Buffer.from([0, 0, 0, commits ? 1 : 0]), Buffer.alloc(6)]], {
      producer,
      attributes: TRANSACTIONAL | CONTROL,
    });
    if (!commits) this.aborted.push({ producer, first, end: this.end });
  }

  /** Removes the batches that start at these offsets. */
  compact(...offsets) {
    this.batches = this.batches.filter(({ first }) => !offsets.includes(first));
  }
}

/**
 * A broker to read from, for what librdkafka's mock cluster cannot do: topic ids, added partitions, compaction,
 * retention and aborted transactions. `fault()` may name an error to answer a fetch with.
 */
export async function startLogBroker(options = {}) {
  const topics = new Map();
  const logOf = (name, partition) => topics.get(name)?.logs[partition];

  function metadata(out, reader, { port }) {
    const names = reader.skip(1).readNullableArray(() => reader.skip(16).readString()) ?? [...topics.keys()];
    out.appendTaggedFields().appendInt32(0);
    const host = options.tls ? "localhost" : LOOPBACK;
    out.appendArray([1], () => out.appendInt32(1).appendString(host).appendInt32(port).appendString(null));
    out.appendString("stand-in").appendInt32(1);
    out.appendArray(names, (_, name) => {
      const topic = topics.get(name);
      out.appendInt16(codeOf(!topic && "UNKNOWN_TOPIC_OR_PARTITION")).appendString(name);
      out.appendUUID(topic?.id ?? null).appendBoolean(false);
      out.appendArray([...(topic?.logs.keys() ?? [])], (_, partition) => {
        out.appendInt16(0).appendInt32(partition).appendInt32(1).appendInt32(0);
        for (const nodes of [[1], [1], []]) out.appendArray(nodes, (_, node) => out.appendInt32(node), true, false);
      });
      out.appendInt32(0);
    });
    return out.appendTaggedFields();
  }

  /** Answers each partition of a request, as `answer` reads its part. */
  function eachPartition(out, reader, answer) {
    out.appendInt32(reader.peekInt32());
    readList(reader, () => {
      const name = reader.readString(false);
      out.appendString(name, false).appendInt32(reader.peekInt32());
      readList(reader, () => {
        const partition = reader.readInt32();
        out.appendInt32(partition);
        answer(logOf(name, partition));
      });
    });
    return out;
  }

  const offsets = (out, reader) =>
    eachPartition(out.appendInt32(0), reader.skip(5), (log) => {
      const offset = reader.readInt64() === EARLIEST ? log.start : (log.stable ?? log.end);
      out.appendInt16(0).appendInt64(-1n).appendInt64(BigInt(offset));
    });

  function fetch(out, reader) {
    let isFirst = true;
    return eachPartition(out.appendInt32(0).appendInt16(0).appendInt32(0), reader.skip(25), (log = new Log()) => {
      const [offset, limit] = [Number(reader.skip(4).readInt64()), reader.skip(8).readInt32()];
      const stable = log.stable ?? log.end;
      const fault = broker.fault() || ((offset < log.start || offset > log.end) && "OFFSET_OUT_OF_RANGE");
      out.appendInt16(codeOf(fault));
      for (const edge of [log.end, stable, log.start]) out.appendInt64(BigInt(edge));
      const aborted = log.aborted.filter(({ end }) => end > offset);
      list(out, aborted, (_, { producer, first }) => out.appendInt64(producer).appendInt64(BigInt(first)));
      const batches = log.batches
        .filter(({ end }) => !fault && end > offset && end <= stable)
        .map(({ bytes }) => bytes);
      // As Kafka does, it cuts the last batch short, unless that is the first of the whole answer.
      const size = Math.max(Math.min(limit, broker.fetchBytes), isFirst ? (batches[0]?.length ?? 0) : 0);
      isFirst &&= batches.length === 0;
      out.appendBytes(Buffer.concat(batches).subarray(0, size), false);
    });
  }

  const more = {
    [METADATA]: { version: 12, answer: metadata },
    [LIST_OFFSETS]: { version: 2, answer: offsets },
    [FETCH]: { version: 10, answer: fetch },
  };
  const broker = await startStandIn({ ...options, more });
  return Object.assign(broker, {
    fault: () => undefined,
    fetchBytes: Number.POSITIVE_INFINITY,
    /** Makes a topic, in place of any of that name, and gives its partitions. */
    create(name, partitions = 1) {
      topics.set(name, { id: randomUUID(), logs: Array.from({ length: partitions }, () => new Log()) });
      return topics.get(name).logs;
    },
    addPartition: (name) => topics.get(name).logs[topics.get(name).logs.push(new Log()) - 1],
    delete: (name) => topics.delete(name),
    source: (settings) =>
      createSource("kafka", {
        bootstrap_servers: broker.place().configuration.bootstrap_servers,
        topic_prefix: "p",
        ...settings,
      }),
  });
}
