import { routeTables } from "@rowtide/engine";
import type { z } from "zod";
import type { Connection } from "../api-types.ts";
import { checkConnection, checkDraft } from "../catalog/connection-checks.ts";
import { createConnection, editConnection } from "../catalog/connection-edits.ts";
import { upcomingRuns } from "../catalog/connection-options.ts";
import { deleteConnection } from "../catalog/connection-removal.ts";
import { findConnection, WITH_ENDPOINTS } from "../catalog/connections.ts";
import { describeChange } from "../catalog/schema-changes.ts";
import { notFound } from "../problems.ts";
import { checkResult, pageOf } from "../schemas/common.ts";
import * as schemas from "../schemas/connections.ts";
import type { Services } from "../services.ts";
import type { Prisma } from "../store/store.ts";
import { OLDEST_FIRST } from "../store/store.ts";
import { describeConnections, overviewOf, SUMMARIZED } from "./connection-answers.ts";
import { checkResultOf } from "./endpoint-routes.ts";
import { paged, pageOfRows, pathId, type Route, route } from "./route.ts";

const ONE = "/connections/:connectionId";
const RUNS_PREVIEWED = 5;

type Listed = Pick<Prisma.ConnectionFindManyArgs, "where" | "orderBy">;

function listed({ sourceId, destinationId }: z.output<typeof schemas.connectionsQuery>): Listed {
  return { where: { sourceId, destinationId, isFeed: false }, orderBy: OLDEST_FIRST };
}

async function show(services: Services, id: string): Promise<Connection> {
  const [connection] = await describeConnections(services, [await findConnection(services.store, id)]);
  return connection!;
}

export const connectionRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/connections",
    summary: "List connections",
    query: schemas.connectionsQuery,
    response: pageOf(schemas.connection),
    async handle(call) {
      const page = await pageOfRows(call, (range) =>
        call.services.store.connection.findMany({ ...listed(call.query), include: WITH_ENDPOINTS, ...range }),
      );
      return { ...page, data: await describeConnections(call.services, page.data) };
    },
  }),
  route({
    method: "GET",
    path: "/overview",
    summary: "List how each connection is doing, without its settings",
    query: schemas.connectionsQuery,
    response: pageOf(schemas.connectionOverview),
    async handle(call) {
      const { store } = call.services;
      const page = await pageOfRows(call, (range) =>
        store.connection.findMany({ ...listed(call.query), select: SUMMARIZED, ...range }),
      );
      return { ...page, data: await overviewOf(store, page.data) };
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
        describeChange,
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
