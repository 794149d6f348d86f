import { randomUUID } from "node:crypto";
import { sourceConnectors } from "@rowtide/connectors";
import { destinationConnectors } from "@rowtide/destinations";
import { resolveStreams, runJob } from "@rowtide/engine";

export const MIRROR = "incremental_deduped_history";
export const APPEND = "incremental_append";

/** An expression for a text that PostgreSQL stores out of line, and so leaves out of the log while it is unchanged. */
export const TOASTED = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n)";

export function createSource(type, configuration, sourceId = randomUUID()) {
  const connector = sourceConnectors.find((connector) => connector.type === type);
  return connector.create(connector.complete(connector.settings.parse(configuration), sourceId), sourceId);
}

export function createDestination({ type, configuration, localRoot, destination }) {
  if (destination) return destination;
  const connector = destinationConnectors.find((connector) => connector.type === type);
  return connector.create(connector.settings.parse(configuration), { localRoot });
}

/** A connection that runs the engine directly. Tests may replace its `source`, `destination` and `settings`. */
export async function connect(source, place, streams = [], settings = {}) {
  const connection = {
    source,
    destination: createDestination(place),
    reader: { connectionId: randomUUID(), ordinal: 1 },
    settings: { prefix: "", namespaceDefinition: "destination", schemaPolicy: "propagate_columns", ...settings },
    logs: [],
    schemaChanges: [],
    async choose(streams) {
      const { source, destination } = connection;
      connection.settings.streams = resolveStreams(streams, await source.discover(), source, destination);
    },
    /** Runs a job, and gives the number of rows that it committed. */
    async sync(job = {}) {
      const { source, destination, reader } = connection;
      const progress = new Map();
      connection.progress = progress;
      const note = (message) => connection.logs.push(message);
      connection.outcome = await runJob({
        ...{ id: randomUUID(), type: "sync", source, destination, reader, connection: connection.settings },
        signal: new AbortController().signal,
        log: { info: note, warn: note },
        onSchemaChange: (change) => connection.schemaChanges.push(change),
        ...job,
        onProgress(step) {
          progress.set(`${step.namespace}.${step.name}`, step);
          job.onProgress?.(step);
        },
      });
      return [...progress.values()].reduce((sum, step) => sum + step.committedRows, 0);
    },
    verify: (job = {}) => connection.sync({ type: "verify", ...job }).then(() => connection.outcome.verification),
    repair: (job = {}) => connection.verify({ type: "repair", ...job }),
  };
  await connection.choose(streams);
  return connection;
}

/** The named fields of each row, as arrays. */
export function pick(rows, ...fields) {
  return rows.map((row) => fields.map((field) => row[field]));
}

/** The same in a fixed order, for tables, whose rows have none. */
export function sorted(rows, ...fields) {
  return pick(rows, ...fields).sort((a, b) =>
    JSON.stringify(a).localeCompare(JSON.stringify(b), "en", { numeric: true }),
  );
}

/** The destination, with `hook(method, callThrough)` around every call of its writers. */
export function intercepted(destination, hook) {
  return {
    ...destination,
    async begin(...args) {
      const writer = await destination.begin(...args);
      return new Proxy(writer, {
        get(_, name) {
          const member = writer[name];
          return typeof member === "function" ? (...values) => hook(name, () => member.apply(writer, values)) : member;
        },
      });
    },
  };
}

/** Holds the connection's next commit back until `change` and a whole other sync are done. */
export function overtakeNextCommit(connection, change) {
  const { destination } = connection;
  connection.destination = intercepted(destination, (name, call) => {
    if (name !== "commit") return call();
    connection.destination = destination;
    return change()
      .then(() => connection.sync())
      .then(call);
  });
}

/** A FROM item for the numbers `n` from 1 to at most 100,000, in the SQL of every source. */
export function numbers(count) {
  const digit = `(SELECT 0 AS d ${[1, 2, 3, 4, 5, 6, 7, 8, 9].map((digit) => `UNION ALL SELECT ${digit}`).join(" ")})`;
  const places = [1, 10, 100, 1000, 10000];
  const sum = places.map((place) => `p${place}.d * ${place}`).join(" + ");
  return `(SELECT 1 + ${sum} AS n FROM ${places.map((place) => `${digit} p${place}`)} WHERE ${sum} < ${count} ORDER BY 1) numbers`;
}

/** The table that an append stream's rows leave when they are applied in order. */
export function replay(rows, ...key) {
  const table = new Map();
  for (const row of rows) {
    const id = JSON.stringify(key.map((field) => row[field]));
    if (row._ab_cdc_deleted_at === null) table.set(id, row);
    else if (!table.delete(id)) throw new Error(`The row ${id} is deleted, but was not there.`);
  }
  return [...table.values()];
}
