import { findConnection } from "../catalog/connections.ts";
import { notFound } from "../problems.ts";
import { health, pageOf, pageQuery } from "../schemas/common.ts";
import * as schemas from "../schemas/monitoring.ts";
import { OLDEST_FIRST } from "../store/store.ts";
import { createChannel, describeChannel, editChannel, findChannel } from "../watch/channels.ts";
import { testChannel } from "../watch/delivery.ts";
import { requireHealth, requireStore } from "../watch/health.ts";
import { describeIncident } from "../watch/incidents.ts";
import { METRICS_TYPE, renderMetrics } from "../watch/metrics.ts";
import { measureLog } from "../watch/slot-guard.ts";
import { describeSourceLog } from "../watch/source-log.ts";
import { paged, pathId, type Route, route } from "./route.ts";

const CHANNEL = "/alert-channels/:channelId";

export const monitoringRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/health",
    summary: "Ask whether jobs can run",
    access: "anyone",
    response: health,
    handle: ({ services }) => requireHealth(services).then(() => ({ available: true as const })),
  }),
  route({
    method: "GET",
    path: "/health/live",
    summary: "Ask whether this process answers",
    access: "anyone",
    response: schemas.alive,
    handle: () => ({ alive: true as const }),
  }),
  route({
    method: "GET",
    path: "/health/ready",
    summary: "Ask whether this process can serve requests, with or without a worker",
    access: "anyone",
    response: schemas.ready,
    handle: ({ services }) => requireStore(services).then(() => ({ ready: true as const })),
  }),
  route({
    method: "GET",
    path: "/metrics",
    summary: "Get the metrics of all workers, for Prometheus",
    mediaType: "text/plain",
    alsoAtRoot: true,
    handle: async ({ services }) =>
      new Response(await renderMetrics(services), { headers: { "content-type": METRICS_TYPE } }),
  }),
  route({
    method: "GET",
    path: "/connections/:connectionId/log-status",
    summary: "Measure now how much of the source's log a connection holds",
    response: schemas.sourceLog,
    async handle(call) {
      const connection = await findConnection(call.services.store, pathId(call, "connection"));
      return describeSourceLog(await measureLog(call.services, connection)) ?? { level: "ok" as const };
    },
  }),
  route({
    method: "GET",
    path: "/incidents",
    summary: "List incidents, newest first",
    query: schemas.incidentsQuery,
    response: pageOf(schemas.incident),
    handle(call) {
      const { connectionId, kind, status } = call.query;
      const where = { connectionId, kind, resolvedAt: status && (status === "open" ? null : { not: null }) };
      const include = { connection: { select: { name: true } } };
      return paged(
        call,
        (range) => call.services.store.incident.findMany({ where, include, orderBy: { id: "desc" }, ...range }),
        (row) => describeIncident(row, row.connection.name),
      );
    },
  }),
  route({
    method: "GET",
    path: "/alert-channels",
    summary: "List where alerts and heartbeats go",
    query: pageQuery,
    response: pageOf(schemas.alertChannel),
    handle: (call) =>
      paged(
        call,
        (range) => call.services.store.alertChannel.findMany({ orderBy: OLDEST_FIRST, ...range }),
        (row) => describeChannel(call.services, row),
      ),
  }),
  route({
    method: "POST",
    path: "/alert-channels",
    summary: "Add a webhook, a Slack channel or a heartbeat",
    body: schemas.alertChannelCreate,
    response: schemas.alertChannel,
    handle: async ({ services, body }) => describeChannel(services, await createChannel(services, body)),
  }),
  route({
    method: "GET",
    path: CHANNEL,
    summary: "Get a channel",
    response: schemas.alertChannel,
    handle: async (call) => describeChannel(call.services, await findChannel(call.services, pathId(call, "channel"))),
  }),
  route({
    method: "PATCH",
    path: CHANNEL,
    summary: "Change a channel",
    body: schemas.alertChannelPatch,
    response: schemas.alertChannel,
    handle: async (call) =>
      describeChannel(call.services, await editChannel(call.services, pathId(call, "channel"), call.body)),
  }),
  route({
    method: "DELETE",
    path: CHANNEL,
    summary: "Delete a channel, and the alerts that it has yet to take",
    async handle(call) {
      const id = pathId(call, "channel");
      const { count } = await call.services.store.alertChannel.deleteMany({ where: { id } });
      if (count === 0) throw notFound("channel", id);
    },
  }),
  route({
    method: "POST",
    path: `${CHANNEL}/test`,
    summary: "Send a test alert, or a heartbeat",
    response: schemas.alertChannelTest,
    handle: async (call) => testChannel(call.services, await findChannel(call.services, pathId(call, "channel"))),
  }),
];
