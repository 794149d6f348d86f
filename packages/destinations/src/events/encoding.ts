import { type Batch, type Commit, CURSOR, choiceSetting, META } from "@rowtide/core";
import { z } from "zod";
import { metaOf } from "../values/limits.ts";
import type { Headers, Messages } from "./messages.ts";

const EVENT_FORMATS = ["debezium", "flat", "upsert"] as const;
export type EventFormat = (typeof EVENT_FORMATS)[number];

export interface Encoding {
  readonly format: EventFormat;
  /** What topics start with, and the `name` in an envelope's `source`. May be empty. */
  readonly topicPrefix: string;
  /** Whether keys and values are wrapped in `{schema, payload}`. */
  readonly schemas: boolean;
  /** Whether a message with no value follows each delete. */
  readonly tombstones: boolean;
  /** Whether a truncate is a message. Only the `debezium` format has one. */
  readonly truncates: boolean;
  /** Whether an outbox's key and payload are their own bytes. If not they are JSON, like those of other messages. */
  readonly plainOutbox: boolean;
}

/** The settings that all destinations of events have. */
export const eventSettings = {
  format: choiceSetting(EVENT_FORMATS)
    .default("debezium")
    .meta({
      title: "Format",
      description:
        "`debezium`: the row before and after, and its source. `flat`: the row, with `__deleted`. " +
        "`upsert`: the row, or null once it is deleted.",
    }),
  emit_truncates: z.boolean().default(false).meta({
    title: "Send truncates",
    description: "In the `debezium` format, as an event with the op `t`. Otherwise the connection reports them.",
    advanced: true,
  }),
};

/** Turns one target's rows into messages. */
export interface StreamEncoder {
  /** The topic of all its messages. Null where each row names its own. */
  readonly topic: string | null;
  /** Replaces, in place, the values that a message cannot hold. */
  prepare(batch: Batch): void;
  /** Adds the messages of the change that starts at this row. `cursor` is the row's. */
  encode(out: Messages, batch: Batch, row: number, cursor: number | null): void;
  /** Whether a truncate needs no report, since it is sent or means nothing. */
  readonly takesTruncates: boolean;
  truncate(out: Messages, commit: Commit, cursor: number): void;
}

/** What a row's ordinal is added to for its cursor. Null for a stream that is not read from the log. */
export function cursorBaseOf(batch: Batch): number | null {
  const cursor = batch.textOf(0, CURSOR);
  return cursor ? Number(cursor) - batch.ordinals[0]! : null;
}

/** Adds a header for the row's values that are not simply what the source held. */
export function withMeta(headers: Headers | undefined, batch: Batch, row: number): Headers | undefined {
  const meta = metaOf(batch, row);
  return meta ? { ...headers, [META]: meta } : headers;
}
