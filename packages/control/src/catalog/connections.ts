import { type ConnectionSettings, type Finding, failedWith, type Reader } from "@rowtide/core";
import type { ConnectionCreateRequest, ConnectionPatchRequest } from "../api-types.ts";
import { Cron } from "../jobs/cron.ts";
import { invalidField, notFound } from "../problems.ts";
import type { Services } from "../services.ts";
import { asJson, type ConnectionRow, type EndpointRow, lockRow, type Transaction } from "../store/store.ts";
import { readerOf } from "./cleanups.ts";
import { destinationOf, sourceOf } from "./connectors.ts";
import { findEndpoint } from "./endpoints.ts";
import { rememberTables } from "./known-tables.ts";
import { parkedOf, stillChosen } from "./parked-streams.ts";
import { approvalOf, approvedLayoutsOf } from "./schema-changes.ts";
import { chooseStreams } from "./stream-choice.ts";
import { checkedStream, describeStream, type StoredStream, streamsOf } from "./streams.ts";

export type LoadedConnection = ConnectionRow & { readonly source: EndpointRow; readonly destination: EndpointRow };

export const WITH_ENDPOINTS = { source: true, destination: true } as const;

/** What a user chooses for a connection, beside its name and its streams. */
type Options = Pick<ConnectionRow, keyof typeof DEFAULTS>;

const DEFAULTS = {
  prefix: "",
  namespaceDefinition: "destination",
  namespaceFormat: null,
  schemaBehavior: "propagate_columns",
  status: "active",
  scheduleType: "manual",
  cronExpression: null,
  nextRunAt: null,
};

export async function findConnection(store: Transaction, id: string): Promise<LoadedConnection> {
  const connection = await store.connection.findUnique({ where: { id }, include: WITH_ENDPOINTS });
  if (!connection) throw notFound("connection", id);
  return connection;
}

export function engineSettingsOf(connection: ConnectionRow): ConnectionSettings {
  return {
    streams: streamsOf(connection),
    prefix: connection.prefix,
    namespaceDefinition: connection.namespaceDefinition as ConnectionSettings["namespaceDefinition"],
    namespaceFormat: connection.namespaceFormat ?? undefined,
    schemaPolicy: connection.schemaBehavior as ConnectionSettings["schemaPolicy"],
    approvedLayouts: approvedLayoutsOf(connection),
  };
}

export function upcomingRuns(expression: string, count: number): Date[] {
  const cron = new Cron(expression);
  const runs: Date[] = [];
  for (let run = cron.next(new Date()); run && runs.length < count; run = cron.next(run)) runs.push(run);
  return runs;
}

function cronOf(schedule: ConnectionPatchRequest["schedule"], present: string | null): string | null {
  const given = schedule?.cronExpression?.trim();
  if (schedule?.scheduleType === "manual") return null;
  if (given && given !== present && upcomingRuns(given, 1).length === 0) {
    throw invalidField("schedule.cronExpression", "All of its times lie in the past");
  }
  if (schedule?.scheduleType === "cron" && !given && !present) {
    throw invalidField("schedule.cronExpression", "Required for a cron schedule");
  }
  return given || present;
}

function applyOptions(present: Options, request: ConnectionPatchRequest): Options {
  const status = request.status ?? present.status;
  const cronExpression = cronOf(request.schedule, present.cronExpression);
  const unchanged = status === present.status && cronExpression === present.cronExpression;
  const upcoming = cronExpression && status === "active" ? upcomingRuns(cronExpression, 1)[0] : undefined;
  return {
    prefix: request.prefix ?? present.prefix,
    namespaceDefinition: request.namespaceDefinition ?? present.namespaceDefinition,
    namespaceFormat: (request.namespaceFormat ?? present.namespaceFormat) || null,
    schemaBehavior: request.nonBreakingSchemaUpdatesBehavior ?? present.schemaBehavior,
    status,
    scheduleType: cronExpression ? "cron" : "manual",
    cronExpression,
    nextRunAt: unchanged ? present.nextRunAt : (upcoming ?? null),
  };
}

/** An ordinal stays taken until its slot is gone. */
async function freeOrdinal(tx: Transaction, sourceId: string): Promise<number> {
  const query = { where: { sourceId }, select: { ordinal: true } } as const;
  // In this order, a connection that is deleted meanwhile is seen in at least one of the two.
  const holders = [...(await tx.connection.findMany(query)), ...(await tx.cleanup.findMany(query))];
  const taken = new Set(holders.map(({ ordinal }) => ordinal));
  let ordinal = 1;
  while (taken.has(ordinal)) ordinal++;
  return ordinal;
}

export async function createConnection(
  services: Services,
  request: ConnectionCreateRequest,
  demo = false,
): Promise<ConnectionRow> {
  const { sourceId, destinationId } = request;
  const options = applyOptions(DEFAULTS, request);
  const source = await findEndpoint(services.store, "source", sourceId);
  const destination = await findEndpoint(services.store, "destination", destinationId);
  const choice = await chooseStreams(services, { source, destination }, request.configurations?.streams ?? []);
  const name = request.name ?? `${source.name} → ${destination.name}`;
  return services.store.$transaction(async (tx) => {
    await lockRow(tx, "endpoint", sourceId);
    const ordinal = await freeOrdinal(tx, sourceId);
    const lists = { streams: asJson(choice.streams), tags: asJson(request.tags ?? []) };
    const data = { ...options, ...lists, name, sourceId, destinationId, ordinal, demo };
    const connection = await tx.connection.create({ data });
    await rememberTables(tx, connection.id, choice.tables, "settled");
    return connection;
  });
}

export async function editConnection(services: Services, id: string, request: ConnectionPatchRequest): Promise<void> {
  const connection = await findConnection(services.store, id);
  for (const field of ["sourceId", "destinationId"] as const) {
    if ((request[field] ?? connection[field]) === connection[field]) continue;
    throw invalidField(field, "It cannot be changed", "Create another connection.");
  }
  // Here an empty list leaves the streams alone: an edit must not start to sync every table by accident.
  const requested = request.configurations?.streams ?? [];
  // A connection that is read and sent back, as to pause it, must not depend on its source being up.
  const unchanged = JSON.stringify(requested) === JSON.stringify(streamsOf(connection).map(describeStream));
  const choice =
    requested.length === 0 || unchanged
      ? undefined
      : await chooseStreams(services, connection, requested, streamsOf(connection));
  await services.store.$transaction(async (tx) => {
    await lockRow(tx, "connection", id);
    const present = await findConnection(tx, id);
    const data = {
      ...applyOptions(present, request),
      ...(request.status === "active" && approvalOf(present)),
      name: request.name,
      tags: request.tags && asJson(request.tags),
      streams: choice && asJson(choice.streams),
      parkedStreams: choice && asJson(stillChosen(parkedOf(present), choice.streams)),
    };
    await tx.connection.update({ where: { id }, data });
    if (!choice) return;
    await rememberTables(tx, id, choice.streams, "settled");
    await rememberTables(tx, id, choice.tables, "declined");
  });
}

interface CheckSubject extends Pick<LoadedConnection, "source" | "destination" | "cronExpression"> {
  readonly streams: readonly StoredStream[] | undefined;
  readonly reader: Reader | undefined;
}

async function check(services: Services, subject: CheckSubject): Promise<Finding[]> {
  const { cronExpression, reader } = subject;
  const findings = await Promise.all([
    sourceOf(services, subject.source).check({
      streams: subject.streams?.map(checkedStream),
      longestPauseSeconds: cronExpression ? new Cron(cronExpression).longestPauseSeconds() : Infinity,
      reader,
    }),
    destinationOf(services, subject.destination).check(),
  ]);
  return findings.flat();
}

export async function checkConnection(services: Services, id: string): Promise<Finding[]> {
  const connection = await findConnection(services.store, id);
  return check(services, { ...connection, streams: streamsOf(connection), reader: readerOf(connection) });
}

/** Checks a connection before it is saved. With `connectionId`, the request is an edit of that one. */
export async function checkDraft(
  services: Services,
  request: ConnectionCreateRequest & { readonly connectionId?: string },
): Promise<Finding[]> {
  const existing = request.connectionId ? await findConnection(services.store, request.connectionId) : undefined;
  const { cronExpression } = applyOptions(existing ?? DEFAULTS, request);
  const source = await findEndpoint(services.store, "source", request.sourceId);
  const destination = await findEndpoint(services.store, "destination", request.destinationId);
  const requested = request.configurations?.streams ?? [];
  const subject = { source, destination, cronExpression, reader: existing && readerOf(existing) };
  if (existing && requested.length === 0) return check(services, { ...subject, streams: streamsOf(existing) });
  try {
    const { streams } = await chooseStreams(services, subject, requested, existing && streamsOf(existing));
    return await check(services, { ...subject, streams });
  } catch (error) {
    const obstacle = failedWith(error);
    const others = await check(services, { ...subject, streams: [] });
    return others.some(({ code }) => code === obstacle.code) ? others : [obstacle, ...others];
  }
}
