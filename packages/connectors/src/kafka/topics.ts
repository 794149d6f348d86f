import { RowtideError, type TableName } from "@rowtide/core";
import { RE2JS, RE2JSSyntaxException } from "re2js";
import { itemsOf, type KafkaSettings, prefixOf } from "./settings.ts";

const LARGEST_PROGRAM = 2000;
/** Where Debezium keeps what is no table's, after its prefix. */
const BOOKKEEPING = ["transaction", "message"];

/** Which topics the settings choose, and the stream that each is. */
export class TopicChoice {
  readonly listed: readonly string[];
  private readonly prefix: string;
  private readonly pattern: RE2JS | undefined;

  constructor(settings: KafkaSettings) {
    this.prefix = prefixOf(settings);
    this.listed = itemsOf(settings.topics);
    this.pattern = settings.topic_pattern ? compile(settings.topic_pattern) : undefined;
  }

  has(topic: string): boolean {
    const { listed, pattern } = this;
    if (this.topicOf(this.streamOf(topic)) !== topic) return false;
    // Kafka's own topics and Debezium's heartbeats start so.
    return listed.includes(topic) || (!topic.startsWith("__") && (pattern?.matches(topic) ?? listed.length === 0));
  }

  /** Whether its name is enough to take it for a table's, before it has a message. */
  expectsChanges(topic: string): boolean {
    const isChosen = this.prefix !== "" || this.listed.length > 0 || this.pattern !== undefined;
    return isChosen && !this.isBookkeeping(topic);
  }

  isBookkeeping(topic: string): boolean {
    return BOOKKEEPING.includes(topic.slice(this.prefix.length));
  }

  streamOf(topic: string): TableName {
    const rest = topic.slice(this.prefix.length);
    const dot = rest.lastIndexOf(".");
    return { namespace: rest.slice(0, Math.max(dot, 0)), name: rest.slice(dot + 1) };
  }

  topicOf({ namespace, name }: TableName): string {
    return this.prefix + (namespace ? `${namespace}.${name}` : name);
  }
}

/** With RE2, which never backtracks. */
function compile(pattern: string): RE2JS {
  let fault = "it is too large";
  try {
    const compiled = RE2JS.compile(pattern);
    if (compiled.programSize() <= LARGEST_PROGRAM) return compiled;
  } catch (error) {
    if (!(error instanceof RE2JSSyntaxException)) throw error;
    fault = error.message;
  }
  throw new RowtideError("KAFKA_PATTERN_INVALID", `The topic pattern cannot be used (${fault}).`, {
    hint: "Write it in RE2's syntax, with no lookaround, backreference or large count.",
  });
}
