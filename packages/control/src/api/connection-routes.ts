import { routeTables } from "@rowtide/engine";
import type { Connection, SchemaChange } from "../api-types.ts";
import { checkConnection, checkDraft } from "../catalog/connection-checks.ts";
import { deleteConnection } from "../catalog/connection-removal.ts";
import {
  createConnection,
  editConnection,
  findConnection,
  type LoadedConnection,
  upcomingRuns,
  WITH_ENDPOINTS,
} from "../catalog/connections.ts";
import { parkedOf } from "../catalog/parked-streams.ts";
import { routesOf, signalTableOf } from "../catalog/routing.ts";
import { reviewOf } from "../catalog/schema-changes.ts";
import { describeStream, streamsOf } from "../catalog/streams.ts";
import { reportOf, statusOf } from "../continuous/status.ts";
import { lastVerification } from "../jobs/verification.ts";
import { notFound } from "../problems.ts";
import { checkResult, pageOf } from "../schemas/common.ts";
import * as schemas from "../schemas/connections.ts";
import type { Services } from "../services.ts";
import { heldLocks } from "../store/store.ts";
import { monitoringOf } from "../watch/settings.ts";
import { sourceLogOf } from "../watch/source-log.ts";
import { checkResultOf } from "./endpoint-routes.ts";
import { summarizeJob } from "./job-routes.ts";
import { epochSecondsOf, OLDEST_FIRST, paged, pathId, type Route, route } from "./route.ts";

const ONE = "/connections/:connectionId";
const RUNS_PREVIEWED = 5;

type Locks = () => Promise<ReadonlySet<string>>;

/** Asks the store at most once, however many connections are described. */
function locksOf({ store }: Services): Locks {
  let locks: ReturnType<Locks> | undefined;
  return () => (locks ??= heldLocks(store));
}

async function describe({ store, workspaceId }: Services, row: LoadedConnection, locks: Locks): Promise<Connection> {
  const where = { connectionId: row.id };
  const isContinuous = row.scheduleType === "continuous";
  const live = isContinuous ? await store.live.findUnique({ where, select: { report: true } }) : null;
  const continuous = isContinuous ? statusOf(row, reportOf(live), await locks()) : null;
  const lastJob = await store.job.findFirst({ where, orderBy: { id: "desc" }, omit: { progress: true } });
  const changes = reviewOf(row)?.changes.map(({ namespace, name, kind, message }) => ({
    namespace,
    name,
    kind,
    message,
  }));
  return {
    connectionId: row.id,
    name: row.name,
    workspaceId,
    sourceId: row.sourceId,
    sourceName: row.source.name,
    sourceType: row.source.type,
    destinationId: row.destinationId,
    destinationName: row.destination.name,
    destinationType: row.destination.type,
    configurations: { streams: streamsOf(row).map(describeStream) },
    schedule: {
      scheduleType: row.scheduleType as Connection["schedule"]["scheduleType"],
      cronExpression: row.cronExpression ?? undefined,
      ...(isContinuous && { refreshSeconds: row.refreshSeconds, pollSeconds: row.pollSeconds }),
    },
    prefix: row.prefix,
    namespaceDefinition: row.namespaceDefinition as Connection["namespaceDefinition"],
    namespaceFormat: row.namespaceFormat ?? undefined,
    routes: routesOf(row),
    signalTable: signalTableOf(row),
    nonBreakingSchemaUpdatesBehavior: row.schemaBehavior as Connection["nonBreakingSchemaUpdatesBehavior"],
    status: row.status as Connection["status"],
    dataResidency: "auto",
    tags: row.tags as Connection["tags"],
    createdAt: epochSecondsOf(row.createdAt),
    lastJob: lastJob && summarizeJob(lastJob),
    nextRunAt: row.nextRunAt?.toISOString() ?? null,
    verification: row.verificationCron
      ? { cronExpression: row.verificationCron, repair: row.verificationRepairs }
      : null,
    nextVerificationAt: row.nextVerificationAt?.toISOString() ?? null,
    lastVerification: await lastVerification(store, row.id),
    review: changes ? { changes } : null,
    parkedStreams: parkedOf(row),
    continuous,
    monitoring: monitoringOf(row),
    sourceLog: await sourceLogOf(store, row, continuous),
  };
}

async function show(services: Services, id: string): Promise<Connection> {
  return describe(services, await findConnection(services.store, id), locksOf(services));
}

export const connectionRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/connections",
    summary: "List connections",
    query: schemas.connectionsQuery,
    response: pageOf(schemas.connection),
    handle(call) {
      const { services, query } = call;
      const where = { sourceId: query.sourceId, destinationId: query.destinationId, isFeed: false };
      const locks = locksOf(services);
      return paged(
        call,
        (range) =>
          services.store.connection.findMany({ where, include: WITH_ENDPOINTS, orderBy: OLDEST_FIRST, ...range }),
        (row) => describe(services, row, locks),
      );
    },
  }),
  route({
    method: "POST",
    path: "/connections",
    summary: "Create a connection",
    body: schemas.connectionCreate,
    response: schemas.connection,
    handle: async ({ services, body }) => show(services, (await createConnection(services, body)).id),
  }),
  route({
    method: "POST",
    path: "/connections/check",
    summary: "Check a connection without saving it",
    body: schemas.connectionCheck,
    response: checkResult,
    handle: async ({ services, body }) => checkResultOf(await checkDraft(services, body)),
  }),
  route({
    method: "GET",
    path: ONE,
    summary: "Get a connection",
    response: schemas.connection,
    handle: (call) => show(call.services, pathId(call, "connection")),
  }),
  route({
    method: "PATCH",
    path: ONE,
    summary: "Change, pause or resume a connection",
    body: schemas.connectionPatch,
    response: schemas.connection,
    async handle(call) {
      const id = pathId(call, "connection");
      await editConnection(call.services, id, call.body);
      return show(call.services, id);
    },
  }),
  route({
    method: "DELETE",
    path: ONE,
    summary: "Delete a connection, its jobs and what it made on the source",
    handle: (call) => deleteConnection(call.services, pathId(call, "connection")),
  }),
  route({
    method: "POST",
    path: `${ONE}/check`,
    summary: "Check a connection",
    response: checkResult,
    handle: async (call) => checkResultOf(await checkConnection(call.services, pathId(call, "connection"))),
  }),
  route({
    method: "GET",
    path: `${ONE}/schema-changes`,
    summary: "List the changes that syncs have found in the source's tables",
    query: schemas.schemaChangesQuery,
    response: pageOf(schemas.schemaChange),
    async handle(call) {
      const { store } = call.services;
      const connectionId = pathId(call, "connection");
      if (!(await store.connection.count({ where: { id: connectionId } }))) throw notFound("connection", connectionId);
      const orderBy = { id: call.query.orderBy.endsWith("DESC") ? "desc" : "asc" } as const;
      return paged(
        call,
        (range) => store.schemaChange.findMany({ where: { connectionId }, orderBy, ...range }),
        ({ id, jobId, createdAt, namespace, name, kind, message, hint }) => ({
          id: Number(id),
          jobId: jobId ?? undefined,
          createdAt: createdAt.toISOString(),
          namespace,
          name,
          kind: kind as SchemaChange["kind"],
          message,
          hint: hint ?? undefined,
        }),
      );
    },
  }),
  route({
    method: "POST",
    path: "/schedules/preview",
    summary: "List the next times of a cron expression",
    body: schemas.schedulePreviewRequest,
    response: schemas.schedulePreview,
    handle: ({ body }) => ({
      nextRuns: upcomingRuns(body.cronExpression, RUNS_PREVIEWED).map((time) => time.toISOString()),
    }),
  }),
  route({
    method: "POST",
    path: "/routes/preview",
    summary: "Show where routes would send some tables",
    body: schemas.routePreviewRequest,
    response: schemas.routePreview,
    handle({ body }) {
      const tables = body.streams.map(({ namespace = "", name }) => ({ namespace, name }));
      const data = routeTables(body.routes, tables).map((routed, index) => ({
        ...tables[index]!,
        route: routed?.route ?? null,
        target: routed ? { namespace: routed.namespace, name: routed.name } : null,
      }));
      return { data };
    },
  }),
];
