import { setTimeout as sleep } from "node:timers/promises";
import type { Workspace } from "../api-types.ts";
import { serverOf } from "../catalog/cleanups.ts";
import { findDemoConnection, startDemo } from "../demo/demo.ts";
import { notFound, Refusal } from "../problems.ts";
import * as schemas from "../schemas/common.ts";
import { cleanup } from "../schemas/endpoints.ts";
import type { Services } from "../services.ts";
import { lockKey, WORKER_LOCK } from "../store/session.ts";
import { heldLocks } from "../store/store.ts";
import { OLDEST_FIRST, paged, pathId, type Route, route } from "./route.ts";

const HEALTH_TIMEOUT_MS = 3000;

async function requirePart<Answer>(part: string, hint: string, answer: Promise<Answer>): Promise<Answer> {
  const failure = new Refusal(503, "NOT_READY", `Jobs cannot run: the ${part} does not answer.`, hint);
  const timeout = sleep(HEALTH_TIMEOUT_MS, null, { ref: false }).then(() => Promise.reject(failure));
  return Promise.race([answer, timeout]).catch(() => Promise.reject(failure));
}

function describeWorkspace({ workspaceId }: Services): Workspace {
  return { workspaceId, name: "Rowtide", dataResidency: "auto", notifications: {} };
}

export const installationRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/health",
    summary: "Ask whether jobs can run",
    access: "anyone",
    response: schemas.health,
    async handle({ services: { store, queue } }) {
      const locks = await requirePart("database", "Check the server that DATABASE_URL names.", heldLocks(store));
      await requirePart("queue", "Check the server that REDIS_URL names, if it is set.", queue.ping());
      if (locks.has(lockKey(WORKER_LOCK))) return { available: true as const };
      throw new Refusal(503, "NOT_READY", "Jobs cannot run: no worker is up.", "Start one with `rowtide worker`.");
    },
  }),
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
