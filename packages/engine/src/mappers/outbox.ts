import type { OutboxSettings } from "@rowtide/core";

export function outboxFields(outbox: OutboxSettings | undefined): string[] {
  return outbox
    ? [outbox.idField, outbox.routeField, outbox.keyField, outbox.payloadField, ...outbox.headerFields]
    : [];
}

export function withFields(outbox: OutboxSettings, rename: (field: string) => string): OutboxSettings {
  return {
    topic: outbox.topic,
    idField: rename(outbox.idField),
    routeField: rename(outbox.routeField),
    keyField: rename(outbox.keyField),
    payloadField: rename(outbox.payloadField),
    headerFields: outbox.headerFields.map(rename),
  };
}
