import { setTimeout as sleep } from "node:timers/promises";
import {
  admitTables,
  type LoadedConnection,
  requestCatchUp,
  SCHEDULED_RECHECK_MS,
  type Services,
  sourceOf,
  surveyTables,
} from "@rowtide/control/worker-api";
import { type Log, shortHash, tableId } from "@rowtide/core";
import { logNewTables, needsSyncFirst } from "./new-tables.ts";

/** A policy that only reports new tables looks for them less often. */
const POLLS_PER_REPORT = 3;

/** By the source's settings: the question that is being asked for all of its connections. */
const listings = new Map<string, Promise<string>>();

/** Stands for the names of the source's tables. */
function listingOf(services: Services, { source }: LoadedConnection): Promise<string> {
  const listing =
    listings.get(source.sealedSettings) ??
    sourceOf(services, source)
      .listTables()
      .then((names) => shortHash(names.map(tableId).sort().join()))
      .finally(() => listings.delete(source.sealedSettings));
  listings.set(source.sealedSettings, listing);
  return listing;
}

/** Looks for new tables at a continuous connection's source. The store is read only when their names have changed. */
export class TableWatch {
  private readonly services: Services;
  private readonly log: Log;
  private last: { readonly seen: string; readonly time: number } | undefined;

  constructor(services: Services, log: Log) {
    this.services = services;
    this.log = log;
  }

  /** Returns once tables may have been added to the streams. */
  async watch(connection: LoadedConnection, signal: AbortSignal): Promise<void> {
    const acts = ["propagate_fully", "disable_connection"].includes(connection.schemaBehavior);
    const intervalMs = Math.min(connection.pollSeconds * (acts ? 1 : POLLS_PER_REPORT), 3600) * 1000;
    // The connections of one source look together, and those of others at other times.
    const offset = Number.parseInt(shortHash(connection.sourceId, 8), 16);
    for (;;) {
      await sleep(intervalMs - ((Date.now() + offset) % intervalMs) + 2, null, { signal });
      // A source that cannot be reached stops the sync too, which says so.
      if (await this.look(connection, signal).catch(() => false)) return;
    }
  }

  private async look(connection: LoadedConnection, signal: AbortSignal): Promise<boolean> {
    const { services, last, log } = this;
    const adds = connection.schemaBehavior === "propagate_fully";
    const seen = `${connection.revision} ${await listingOf(services, connection)}`;
    // A table that could not be added may have been given its grant since.
    if (seen === last?.seen && !(adds && Date.now() - last.time > SCHEDULED_RECHECK_MS)) return false;
    const survey = await surveyTables(services, connection, "schedule", log);
    signal.throwIfAborted();
    let added = false;
    if (survey.newTables.length > 0 && needsSyncFirst(connection, survey))
      await requestCatchUp(services, connection.id);
    else if (survey.newTables.length > 0) {
      const reported = await admitTables(services, connection, null, survey.newTables);
      logNewTables(log, reported);
      added = adds && reported.some(({ hint }) => !hint);
    }
    this.last = { seen, time: Date.now() };
    return added;
  }
}
