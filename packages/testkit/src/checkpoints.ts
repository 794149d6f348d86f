import { type CheckpointStore, type Json, takenOver } from "@rowtide/core";

/** Checkpoints that last as long as the test. They pass through JSON, as stored ones do. */
export function memoryCheckpoints(): CheckpointStore {
  const connections = new Map<string, { epoch: number; entries: Map<string, Json> }>();
  return {
    async open(connectionId) {
      const stored = connections.get(connectionId) ?? { epoch: 0, entries: new Map<string, Json>() };
      connections.set(connectionId, stored);
      const epoch = ++stored.epoch;
      return {
        entries: new Map(stored.entries),
        async save(entries) {
          if (stored.epoch !== epoch) throw takenOver();
          for (const [name, value] of entries) stored.entries.set(name, JSON.parse(JSON.stringify(value)));
        },
        async close() {},
      };
    },
  };
}
