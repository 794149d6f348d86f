import { isDeepStrictEqual } from "node:util";
import type { ConnectionSettings, Route, TableName } from "@rowtide/core";
import { checkRoutes } from "@rowtide/engine";
import type { ConnectionCreateRequest, ConnectionPatchRequest } from "../api-types.ts";
import { untilCaptured } from "../continuous/capture.ts";
import { isAlwaysOn, promptWorkers, revise, untilFollowed } from "../continuous/prompts.ts";
import { Cron } from "../jobs/cron.ts";
import { atField, invalidField, keptForViews, notFound } from "../problems.ts";
import type { Services } from "../services.ts";
import { asJson, type ConnectionRow, type EndpointRow, lockRow, Prisma, type Transaction } from "../store/store.ts";
import { monitoringOf } from "../watch/settings.ts";
import { destinationOf, sourceOf } from "./connectors.ts";
import { findEndpoint } from "./endpoints.ts";
import { openKeys } from "./hash-keys.ts";
import { rememberTables } from "./known-tables.ts";
import { FILE_TYPES, markLocalRoot } from "./local-root.ts";
import { parkedOf, stillChosen } from "./parked-streams.ts";
import { chooseSignalTable, routesOf, signalTableOf } from "./routing.ts";
import { approvalOf, approvedLayoutsOf } from "./schema-changes.ts";
import { chooseStreams, type StreamChoice } from "./stream-choice.ts";
import { describeStream, requireVerifiable, streamsOf } from "./streams.ts";

export type LoadedConnection = ConnectionRow & { readonly source: EndpointRow; readonly destination: EndpointRow };

export const WITH_ENDPOINTS = { source: true, destination: true } as const;

/** What a user chooses for a connection, beside its name and its streams. */
export type Options = Pick<ConnectionRow, keyof typeof DEFAULTS>;

export const DEFAULTS = {
  prefix: "",
  namespaceDefinition: "destination",
  namespaceFormat: null,
  schemaBehavior: "propagate_columns",
  status: "active",
  scheduleType: "manual",
  cronExpression: null,
  nextRunAt: null,
  verificationCron: null,
  verificationRepairs: false,
  nextVerificationAt: null,
  refreshSeconds: 3600,
  pollSeconds: 10,
};

export async function findConnection(store: Transaction, id: string): Promise<LoadedConnection> {
  const connection = await store.connection.findUnique({ where: { id }, include: WITH_ENDPOINTS });
  if (!connection) throw notFound("connection", id);
  return connection;
}

function namingOf(options: Options): Pick<ConnectionSettings, "prefix" | "namespaceDefinition" | "namespaceFormat"> {
  return {
    prefix: options.prefix,
    namespaceDefinition: options.namespaceDefinition as ConnectionSettings["namespaceDefinition"],
    namespaceFormat: options.namespaceFormat ?? undefined,
  };
}

export function engineSettingsOf({ vault }: Services, connection: ConnectionRow): ConnectionSettings {
  const { scheduleType, refreshSeconds, pollSeconds } = connection;
  return {
    streams: streamsOf(connection).map((stream) => openKeys(vault, stream)),
    // One for all connections, so that their hashes can be joined.
    hashKey: vault.derive("hashing mapper"),
    routes: routesOf(connection),
    signalTable: signalTableOf(connection) ?? undefined,
    continuous: scheduleType === "continuous" ? { refreshSeconds, pollSeconds } : undefined,
    ...namingOf(connection),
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

function checkCron(path: string, given: string | undefined, present: string | null): void {
  if (given === undefined || given === present) return;
  try {
    if (upcomingRuns(given, 1).length > 0) return;
  } catch (error) {
    throw atField(path, error);
  }
  throw invalidField(path, "All of its times lie in the past");
}

function cronOf(schedule: ConnectionPatchRequest["schedule"], present: string | null): string | null {
  const given = schedule?.cronExpression?.trim();
  if (schedule?.scheduleType === "manual" || schedule?.scheduleType === "continuous") return null;
  checkCron("schedule.cronExpression", given || undefined, present);
  if (schedule?.scheduleType === "cron" && !given && !present) {
    throw invalidField("schedule.cronExpression", "Required for a cron schedule");
  }
  return given || present;
}

function scheduleTypeOf(
  schedule: ConnectionPatchRequest["schedule"],
  cronExpression: string | null,
  present: string,
): string {
  const type = cronExpression ? "cron" : (schedule?.scheduleType ?? present);
  const misplaced = (["refreshSeconds", "pollSeconds"] as const).find((field) => schedule?.[field] !== undefined);
  // With a type, they are what is left of a schedule that was read and sent back.
  if (misplaced && type !== "continuous" && !schedule?.scheduleType) {
    throw invalidField(`schedule.${misplaced}`, "Only for a continuous schedule", "Set scheduleType to continuous.");
  }
  return type;
}

export function applyOptions(present: Options, request: ConnectionPatchRequest): Options {
  const status = request.status ?? present.status;
  const cronExpression = cronOf(request.schedule, present.cronExpression);
  const { verification } = request;
  checkCron("verification.cronExpression", verification?.cronExpression, present.verificationCron);
  const verificationCron =
    verification === undefined ? present.verificationCron : (verification?.cronExpression ?? null);
  const nextTime = (cron: string | null, presentCron: string | null, presentTime: Date | null): Date | null => {
    if (status === present.status && cron === presentCron) return presentTime;
    return cron && status === "active" ? new Cron(cron).next(new Date()) : null;
  };
  return {
    prefix: request.prefix ?? present.prefix,
    namespaceDefinition: request.namespaceDefinition ?? present.namespaceDefinition,
    namespaceFormat: (request.namespaceFormat ?? present.namespaceFormat) || null,
    schemaBehavior: request.nonBreakingSchemaUpdatesBehavior ?? present.schemaBehavior,
    status,
    scheduleType: scheduleTypeOf(request.schedule, cronExpression, present.scheduleType),
    refreshSeconds: request.schedule?.refreshSeconds ?? present.refreshSeconds,
    pollSeconds: request.schedule?.pollSeconds ?? present.pollSeconds,
    cronExpression,
    nextRunAt: nextTime(cronExpression, present.cronExpression, present.nextRunAt),
    verificationCron,
    verificationRepairs: verification === undefined ? present.verificationRepairs : verification?.repair === true,
    nextVerificationAt: nextTime(verificationCron, present.verificationCron, present.nextVerificationAt),
  };
}

/** An ordinal stays taken until its slot is gone. */
export async function freeOrdinal(tx: Transaction, sourceId: string): Promise<number> {
  const query = { where: { sourceId }, select: { ordinal: true } } as const;
  // In this order, a connection that is deleted meanwhile is seen in at least one of the two.
  const holders = [...(await tx.connection.findMany(query)), ...(await tx.cleanup.findMany(query))];
  const taken = new Set(holders.map(({ ordinal }) => ordinal));
  let ordinal = 1;
  while (taken.has(ordinal)) ordinal++;
  return ordinal;
}

export type Ends = Pick<LoadedConnection, "source" | "destination">;

export async function findEnds({ store }: Services, request: ConnectionCreateRequest): Promise<Ends> {
  const source = await findEndpoint(store, "source", request.sourceId);
  return { source, destination: await findEndpoint(store, "destination", request.destinationId) };
}

/** What a connection reads, and where it sends it. */
interface Selection {
  /** Undefined when an edit leaves the streams as they are. */
  readonly choice: StreamChoice | undefined;
  readonly signalTable: TableName | null;
  readonly routes: readonly Route[];
}

function asSent(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value));
}

export async function select(
  services: Services,
  ends: Ends,
  request: ConnectionPatchRequest,
  existing?: ConnectionRow,
): Promise<Selection> {
  const source = sourceOf(services, ends.source);
  const signalTable = await chooseSignalTable(source, request.signalTable, existing ? signalTableOf(existing) : null);
  const present = existing && streamsOf(existing);
  const requested = request.configurations?.streams ?? [];
  // In an edit an empty list leaves the streams alone: it must not start to sync every table by accident. And a
  // connection that is read and sent back, as to pause it, must not depend on its source being up.
  const keeps =
    present && (requested.length === 0 || isDeepStrictEqual(asSent(requested), asSent(present.map(describeStream))));
  const choice = keeps ? undefined : await chooseStreams(services, ends, requested, signalTable, present);
  const routes = request.routes ?? (existing ? routesOf(existing) : []);
  if (routes.length > 0 && (choice || !isDeepStrictEqual(asSent(routes), existing?.routes))) {
    const naming = namingOf(applyOptions(existing ?? DEFAULTS, request));
    checkRoutes({ ...naming, routes, streams: choice?.streams ?? present! }, destinationOf(services, ends.destination));
  }
  if (request.verification === undefined ? choice && existing?.verificationCron : request.verification) {
    requireVerifiable(choice?.streams ?? present!, destinationOf(services, ends.destination), "verification");
  }
  return { choice, signalTable, routes };
}

export async function createConnection(
  services: Services,
  request: ConnectionCreateRequest,
  demo = false,
): Promise<ConnectionRow> {
  const { sourceId, destinationId } = request;
  const options = applyOptions(DEFAULTS, request);
  const ends = await findEnds(services, request);
  const { choice, signalTable, routes } = await select(services, ends, request);
  const { streams, tables } = choice!;
  const name = request.name ?? `${ends.source.name} → ${ends.destination.name}`;
  const created = await services.store.$transaction(async (tx) => {
    await lockRow(tx, "endpoint", sourceId);
    if (FILE_TYPES.includes(ends.destination.type)) await markLocalRoot(services, tx);
    const ordinal = await freeOrdinal(tx, sourceId);
    const lists = { streams: asJson(streams), routes: asJson(routes), tags: asJson(request.tags ?? []) };
    const ids = { sourceId, destinationId, ordinal };
    const data = {
      ...options,
      ...lists,
      ...ids,
      signalTable: signalTable ? asJson(signalTable) : undefined,
      monitoring: asJson(monitoringOf(undefined, request.monitoring)),
      name,
      demo,
    };
    const connection = await tx.connection.create({ data });
    await rememberTables(tx, connection.id, tables, "settled");
    await promptWorkers(tx, [connection.id]);
    return connection;
  });
  await untilCaptured(services.store, created);
  return created;
}

/** All of a connection that bears on a sync. */
function syncSettings(connection: ConnectionRow): object {
  const others = ["name", "tags", "monitoring", "verificationCron", "verificationRepairs", "nextVerificationAt"];
  return Object.entries(connection).filter(([field]) => !others.includes(field));
}

export async function editConnection(services: Services, id: string, request: ConnectionPatchRequest): Promise<void> {
  const { store } = services;
  const connection = await findConnection(store, id);
  if (connection.isFeed && Object.keys(request).some((field) => field !== "monitoring")) throw keptForViews(connection);
  for (const field of ["sourceId", "destinationId"] as const) {
    if ((request[field] ?? connection[field]) === connection[field]) continue;
    throw invalidField(field, "It cannot be changed", "Create another connection.");
  }
  const { choice, signalTable } = await select(services, connection, request, connection);
  const revised = await store.$transaction(async (tx) => {
    await lockRow(tx, "connection", id);
    const present = await tx.connection.findUniqueOrThrow({ where: { id } });
    const data = {
      ...applyOptions(present, request),
      ...(request.status === "active" && approvalOf(present)),
      ...(request.signalTable !== undefined && { signalTable: signalTable ? asJson(signalTable) : Prisma.DbNull }),
      name: request.name,
      tags: request.tags && asJson(request.tags),
      monitoring: request.monitoring && asJson(monitoringOf(present, request.monitoring)),
      routes: request.routes && asJson(request.routes),
      streams: choice && asJson(choice.streams),
      parkedStreams: choice && asJson(stillChosen(parkedOf(present), choice.streams)),
    };
    const edited = await tx.connection.update({ where: { id }, data });
    await rememberTables(tx, id, [...(choice?.streams ?? []), ...(signalTable ? [signalTable] : [])], "settled");
    if (choice) await rememberTables(tx, id, choice.tables, "declined");
    if (isDeepStrictEqual(syncSettings(edited), syncSettings(present))) return undefined;
    const [revision] = await revise(tx, { id });
    return { before: present, after: { ...edited, ...revision } };
  });
  if (!revised) return;
  if (isAlwaysOn(revised.before)) await untilFollowed(store, [revised.after]);
  await untilCaptured(store, revised.after, revised.before);
}
