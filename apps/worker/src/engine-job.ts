import type { Fault } from "@rowtide/control/api-types";
import {
  connectorFor,
  destinationOf,
  engineSettingsOf,
  keysOf,
  type LoadedConnection,
  MASK,
  readerOf,
  type Services,
  secretsOf,
  settingsOf,
  sourceForJob,
  watchRun,
} from "@rowtide/control/worker-api";
import type { ContinuousJob } from "@rowtide/engine";
import type { LiveRecord } from "./live-record.ts";
import { type RunRecord, storable } from "./run-record.ts";

export interface EngineRun {
  readonly services: Services;
  readonly signal: AbortSignal;
  readonly record: RunRecord;
  /** A continuous connection's own record, which follows its jobs too. */
  readonly live?: LiveRecord;
}

/** Begins a run of the engine, and gives what a job and a continuous sync both need for one. */
export function beginEngineRun(run: EngineRun, connection: LoadedConnection): ContinuousJob {
  const { services, signal, record, live } = run;
  const records = live && live !== record ? [record, live] : [record];
  for (const each of records) each.beginRun();
  return {
    reader: readerOf(connection),
    ...watchRun(services, connection.id, { source: sourceForJob(services, connection), log: record }),
    destination: destinationOf(services, connection.destination),
    connection: engineSettingsOf(services, connection),
    signal,
    onProgress(stream) {
      const safe = stream.error ? { ...stream, error: forUsers(services, connection, stream.error) } : stream;
      for (const each of records) each.progress(safe);
    },
    onSchemaChange: (change) => record.tell({ change }),
    watchers: () => services.watchers.of(connection.id),
    onLag: live && ((lag) => live.lagged(lag)),
  };
}

export function forUsers(services: Services, connection: LoadedConnection | undefined, fault: Fault): Fault {
  const { code, message, hint } = fault;
  // Rowtide's own messages hold no credentials, but one that it did not expect could quote anything.
  const secrets = code === "INTERNAL" && connection ? allSecrets(services, connection) : [];
  const safe = secrets.reduce((text, secret) => text.replaceAll(secret, MASK), message);
  return { code, message: storable(safe), hint: storable(hint) };
}

function allSecrets(services: Services, connection: LoadedConnection): string[] {
  const credentials = (["source", "destination"] as const).flatMap((role) =>
    secretsOf(connectorFor(services, role, connection[role]), settingsOf(services, role, connection[role])),
  );
  const hashKeys = engineSettingsOf(services, connection).streams.flatMap(keysOf);
  return [...credentials, ...hashKeys.map(({ key }) => key)];
}

/** Asking the source cannot be broken off, and must not keep a run from stopping. */
export function unlessStopped<Result>(signal: AbortSignal, work: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const stop = (): void => reject(signal.reason);
    if (signal.aborted) stop();
    signal.addEventListener("abort", stop);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", stop));
  });
}
