import type { Workspace } from "../api-types.ts";
import { serverOf } from "../catalog/cleanups.ts";
import { planChanges } from "../catalog/plan.ts";
import { findDemoConnection, startDemo } from "../demo/demo.ts";
import { notFound } from "../problems.ts";
import * as schemas from "../schemas/common.ts";
import { cleanup } from "../schemas/endpoints.ts";
import { plan, planRequest } from "../schemas/plan.ts";
import type { Services } from "../services.ts";
import { OLDEST_FIRST } from "../store/store.ts";
import { paged, pathId, type Route, route } from "./route.ts";

function describeWorkspace({ workspaceId }: Services): Workspace {
  return { workspaceId, name: "Rowtide", dataResidency: "auto", notifications: {} };
}

export const installationRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/workspaces",
    summary: "List the one workspace",
    query: schemas.pageQuery,
    response: schemas.pageOf(schemas.workspace),
    handle: (call) => paged(call, async ({ skip }) => [call.services].slice(skip), describeWorkspace),
  }),
  route({
    method: "GET",
    path: "/workspaces/:workspaceId",
    summary: "Get the workspace",
    response: schemas.workspace,
    handle(call) {
      const id = pathId(call, "workspace");
      if (id !== call.services.workspaceId) throw notFound("workspace", id);
      return describeWorkspace(call.services);
    },
  }),
  route({
    method: "POST",
    path: "/plan",
    summary: "Check a set of sources, destinations, views and connections, and tell what saving them would change",
    body: planRequest,
    response: plan,
    handle: ({ services, body }) => planChanges(services, body),
  }),
  route({
    method: "GET",
    path: "/demo",
    summary: "Ask whether the demo can be started, or runs",
    response: schemas.demoStatus,
    handle: async ({ services }) => ({
      available: Boolean(services.config.demoDatabaseUrl),
      connectionId: await findDemoConnection(services),
    }),
  }),
  route({
    method: "POST",
    path: "/demo",
    summary: "Start the demo",
    response: schemas.demoStarted,
    handle: ({ services }) => startDemo(services),
  }),
  route({
    method: "GET",
    path: "/cleanups",
    summary: "List the slots that may be left on servers that connections no longer read",
    query: schemas.pageQuery,
    response: schemas.pageOf(cleanup),
    handle: (call) =>
      paged(
        call,
        (range) => call.services.store.cleanup.findMany({ orderBy: OLDEST_FIRST, ...range }),
        (row) => ({
          cleanupId: row.id,
          connectionId: row.connectionId,
          sourceId: row.sourceId,
          server: serverOf(call.services, row),
          nextAttemptAt: row.dueAt?.toISOString() ?? null,
          lastError: row.lastError,
        }),
      ),
  }),
  route({
    method: "DELETE",
    path: "/cleanups/:cleanupId",
    summary: "Give up on a clean-up, for a server that is gone",
    async handle(call) {
      const id = pathId(call, "cleanup");
      const { count } = await call.services.store.cleanup.deleteMany({ where: { id } });
      if (count === 0) throw notFound("cleanup", id);
    },
  }),
];
