import { continueSync } from "@rowtide/engine";
import { eventually } from "@rowtide/testkit";
import { onTestFinished } from "vitest";

export const CONTINUOUS = { continuous: { refreshSeconds: 3600, pollSeconds: 1 } };

/** Runs a connection of `pipeline.ts` continuously, until `stop` or the end of the test. */
export function startStreaming(connection, context = { onTestFinished }) {
  const { source, destination, reader } = connection;
  const stopping = new AbortController();
  const note = (message) => connection.logs.push(message);
  const run = { progress: new Map(), lag: undefined, catchUps: 0, error: undefined };
  const ended = continueSync({
    ...{ source, destination, reader, connection: { ...CONTINUOUS, ...connection.settings } },
    signal: stopping.signal,
    log: { info: note, warn: note },
    onProgress: (step) => run.progress.set(step.name, step),
    onSchemaChange: (change) => connection.schemaChanges.push(change),
    onLag: (lag) => Object.assign(run, { lag }),
    onCaughtUp: () => run.catchUps++,
  }).catch((error) => Object.assign(run, { error }));
  const stop = async () => {
    stopping.abort(new Error("stopped"));
    await ended;
  };
  context.onTestFinished(stop);
  /** Like `eventually`, but fails at once if the sync does. */
  const until = async (probe) => {
    await eventually(() => run.error !== undefined || probe());
    if (run.error) throw run.error;
  };
  return Object.assign(run, { stop, until, caughtUp: () => until(() => run.catchUps > 0), ended });
}

/** The source, with one method of each session replaced by what `wrap` makes of it. */
export function wrapSession(source, method, wrap) {
  const open = async (...args) => {
    const session = await source.open(...args);
    session[method] = wrap(session[method].bind(session));
    return session;
  };
  return { ...source, open };
}

/** The source, with each read from a snapshot passed through `wrap`, which is given a function that starts it. */
export function wrapReads(source, wrap) {
  return wrapSession(source, "snapshot", (take) => async (...args) => {
    const snapshot = await take(...args);
    return { ...snapshot, read: (...args) => wrap(() => snapshot.read(...args)) };
  });
}

/** The source, with `hook` awaited before each read from a snapshot. */
export function beforeEachRange(source, hook) {
  return wrapReads(source, async function* (read) {
    await hook();
    yield* read();
  });
}
