import { RowtideError } from "@rowtide/core";
import type { Partition } from "@rowtide/kafka/client";

const START_ANEW = "have Debezium take a new snapshot of the table, and then refresh the stream";

const MESSAGE_HINTS = {
  KAFKA_NOT_DEBEZIUM: "The topic must hold Debezium's whole envelopes, not those flattened by ExtractNewRecordState.",
  KAFKA_AVRO_UNSUPPORTED: "Give Debezium org.apache.kafka.connect.json.JsonConverter for keys and values.",
  KAFKA_KEY_CHANGED: `Use incremental_append. Or delete the topic's older records, ${START_ANEW}.`,
  KAFKA_FORMAT_CHANGED: `Set schemas.enable as it was. Or delete the topic's older records, ${START_ANEW}.`,
  KAFKA_TRUNCATE_UNORDERED: "Have the events keep their ts_ms and source, or give the topic one partition.",
};

/** What is wrong with a message, for whoever knows its place to report. It never quotes a value. */
export class BadMessage extends Error {
  readonly code: keyof typeof MESSAGE_HINTS;

  constructor(reason: string, code: BadMessage["code"] = "KAFKA_NOT_DEBEZIUM") {
    super(reason);
    this.code = code;
  }

  at({ topic, partition }: Partition, offset: number): RowtideError {
    return new RowtideError(
      this.code,
      `The message at offset ${offset} in partition ${partition} of the topic ${topic} cannot be read: ${this.message}.`,
      {
        hint: `${MESSAGE_HINTS[this.code]} To do without this one message, add ${topic}:${partition}:${offset} to the source's skip_messages.`,
      },
    );
  }
}

export function missingTopic(topic: string): RowtideError {
  return new RowtideError("KAFKA_TOPIC_MISSING", `The topic ${topic} does not exist, or is not among the source's.`, {
    hint: "Check the source's settings and that its user may read the topic, or take the stream out of the connection.",
  });
}

export function offsetsExpired({ topic, partition }: Partition, next: number, start: number): RowtideError {
  return new RowtideError(
    "KAFKA_OFFSETS_EXPIRED",
    `The offsets ${next} to ${start - 1} in partition ${partition} of the topic ${topic} expired before they were read.`,
    { hint: `Raise the topic's retention, ${START_ANEW}. A mirror then holds only the rows that the topic has.` },
  );
}

export function recreatedTopic(topic: string, sign: string): RowtideError {
  return new RowtideError("KAFKA_TOPIC_RECREATED", `${topic} is not the topic that was read so far: ${sign}.`, {
    hint: "If the source's settings are wrong, mend them. Else refresh the stream: a mirror then holds only the rows that the new topic has.",
  });
}

export function incompleteTopic(topic: string): RowtideError {
  return new RowtideError(
    "KAFKA_OFFSETS_EXPIRED",
    `The topic ${topic} has to be read from its start again, which has expired. Rows at the destination could be lost.`,
    { hint: `Unless the topic still has every row, ${START_ANEW}. If it has, just refresh the stream.` },
  );
}
