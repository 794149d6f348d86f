import { RowtideError } from "@rowtide/core";
import { faultName, topicFault } from "@rowtide/kafka/client";

const LEGAL_TOPIC = /^(?!\.\.?$)[\w.-]{1,249}$/;

function illegalTopic(topic: string, why: string, hint?: string): RowtideError {
  return new RowtideError("KAFKA_TOPIC_INVALID", `${JSON.stringify(topic.slice(0, 300))} is no legal topic: ${why}.`, {
    hint: hint ?? "Give the stream another destination name, or the connection a route that renames it.",
  });
}

export function checkTopic(topic: string, hint?: string): void {
  if (LEGAL_TOPIC.test(topic)) return;
  throw illegalTopic(topic, "Kafka takes 1 to 249 ASCII letters, digits, dots, underscores and hyphens", hint);
}

export function missingTopic(topic: string, why: string): RowtideError {
  return new RowtideError("KAFKA_TOPIC_MISSING", `The topic ${topic} does not exist, and ${why}.`, {
    hint: `Run: kafka-topics.sh --bootstrap-server … --create --topic ${topic}`,
  });
}

export function writeFault(topic: string, code: number): RowtideError {
  if (faultName(code) !== "INVALID_TOPIC_EXCEPTION") return topicFault(topic, code, "producer");
  return illegalTopic(topic, "Kafka keeps it for itself, or has one that differs only in dots and underscores");
}
