import { type Finding, failedWith, type Reader, type TableName, tableId } from "@rowtide/core";
import type { ConnectionCreateRequest } from "../api-types.ts";
import { Cron } from "../jobs/cron.ts";
import type { Services } from "../services.ts";
import { findEnds, select } from "./connection-edits.ts";
import { applyOptions, DEFAULTS, type Options } from "./connection-options.ts";
import { type Ends, findConnection, readerOf } from "./connections.ts";
import { destinationOf, sourceOf } from "./connectors.ts";
import { signalTableOf } from "./routing.ts";
import { checkedStream, type StoredStream, streamsOf } from "./streams.ts";

interface CheckSubject extends Ends, Pick<Options, "scheduleType" | "cronExpression"> {
  readonly streams: readonly StoredStream[];
  readonly signalTable: TableName | null;
  readonly reader: Reader | undefined;
}

function longestPauseSeconds({ scheduleType, cronExpression }: CheckSubject): number {
  if (scheduleType === "continuous") return 0;
  return cronExpression ? new Cron(cronExpression).longestPauseSeconds() : Infinity;
}

async function check(services: Services, subject: CheckSubject): Promise<Finding[]> {
  const { streams, signalTable, reader } = subject;
  const isStream = signalTable && streams.some((stream) => tableId(stream) === tableId(signalTable));
  const findings = await Promise.all([
    sourceOf(services, subject.source).check({
      streams: [...streams.map(checkedStream), ...(signalTable && !isStream ? [{ ...signalTable, logged: true }] : [])],
      longestPauseSeconds: longestPauseSeconds(subject),
      reader,
    }),
    destinationOf(services, subject.destination).check(),
  ]);
  return findings.flat();
}

export async function checkConnection(services: Services, id: string): Promise<Finding[]> {
  const connection = await findConnection(services.store, id);
  const read = { streams: streamsOf(connection), signalTable: signalTableOf(connection) };
  return check(services, { ...connection, ...read, reader: readerOf(connection) });
}

/** Checks a connection before it is saved. With `connectionId`, the request is an edit of that one. */
export async function checkDraft(
  services: Services,
  request: ConnectionCreateRequest & { readonly connectionId?: string },
): Promise<Finding[]> {
  const existing = request.connectionId ? await findConnection(services.store, request.connectionId) : undefined;
  const options = applyOptions(existing ?? DEFAULTS, request);
  const subject = { ...(await findEnds(services, request)), ...options, reader: existing && readerOf(existing) };
  try {
    const { choice, signalTable } = await select(services, subject, request, existing);
    return await check(services, { ...subject, signalTable, streams: choice?.streams ?? streamsOf(existing!) });
  } catch (error) {
    const obstacle = failedWith(error);
    const others = await check(services, { ...subject, signalTable: null, streams: [] });
    return others.some(({ code }) => code === obstacle.code) ? others : [obstacle, ...others];
  }
}
