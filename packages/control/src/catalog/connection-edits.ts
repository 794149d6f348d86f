import { isDeepStrictEqual } from "node:util";
import type { Route, TableName } from "@rowtide/core";
import { checkRoutes } from "@rowtide/engine";
import type { ConnectionCreateRequest, ConnectionPatchRequest } from "../api-types.ts";
import { untilCaptured } from "../continuous/capture.ts";
import { isAlwaysOn, promptWorkers, revise, untilFollowed } from "../continuous/prompts.ts";
import { invalidField, keptForViews } from "../problems.ts";
import type { Services } from "../services.ts";
import { asJson, type ConnectionRow, lockRow, Prisma, type Transaction } from "../store/store.ts";
import { monitoringOf } from "../watch/settings.ts";
import { applyOptions, DEFAULTS, namingOf } from "./connection-options.ts";
import { type Ends, findConnection } from "./connections.ts";
import { destinationOf, sourceOf } from "./connectors.ts";
import { findEndpoint } from "./endpoints.ts";
import { rememberTables } from "./known-tables.ts";
import { FILE_TYPES, markLocalRoot } from "./local-root.ts";
import { parkedOf, stillChosen } from "./parked-streams.ts";
import { chooseSignalTable, routesOf, signalTableOf } from "./routing.ts";
import { approvalOf } from "./schema-changes.ts";
import { chooseStreams, type StreamChoice } from "./stream-choice.ts";
import { describeStream, requireVerifiable, streamsOf } from "./streams.ts";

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
