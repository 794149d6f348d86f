import { describeChange } from "../catalog/schema-changes.ts";
import { logText, readLog } from "../history/log.ts";
import { type Place, placesInTimeline } from "../history/timeline.ts";
import { notFound } from "../problems.ts";
import { pageOf } from "../schemas/common.ts";
import * as schemas from "../schemas/history.ts";
import type { ConnectionRow, Store } from "../store/store.ts";
import { describeIncident } from "../watch/incidents.ts";
import { summarizeJob } from "./job-routes.ts";
import { type Call, pageOfRows, pathId, type Route, route } from "./route.ts";

type Subject = Pick<ConnectionRow, "id" | "name" | "createdAt">;

/** Without its streams, which can be thousands. */
async function findSubject(call: Call): Promise<Subject> {
  const id = pathId(call, "connection");
  const select = { id: true, name: true, createdAt: true };
  const connection = await call.services.store.connection.findUnique({ where: { id }, select });
  if (!connection) throw notFound("connection", id);
  return connection;
}

/** One that has been deleted since its place was found is left out. */
async function entriesAt(store: Store, connection: Subject, places: Place[]): Promise<schemas.TimelineEntry[]> {
  const among = (wanted: Place["kind"]): { id: { in: number[] } } => ({
    id: { in: places.flatMap(({ kind, id }) => (kind === wanted ? id : [])) },
  });
  const [jobs, changes, incidents] = await Promise.all([
    store.job.findMany({ where: among("job"), omit: { progress: true } }),
    store.schemaChange.findMany({ where: among("schema_change") }),
    store.incident.findMany({ where: among("alert") }),
  ]);
  const entries = new Map<string, schemas.TimelineEntry>();
  entries.set("created 0", { kind: "created", time: connection.createdAt.toISOString() });
  for (const job of jobs.map(summarizeJob)) entries.set(`job ${job.jobId}`, { kind: "job", time: job.createdAt, job });
  for (const schemaChange of changes.map(describeChange)) {
    const { id, createdAt } = schemaChange;
    entries.set(`schema_change ${id}`, { kind: "schema_change", time: createdAt, schemaChange });
  }
  for (const row of incidents) {
    const incident = describeIncident(row, connection.name);
    entries.set(`alert ${row.id}`, { kind: "alert", time: incident.openedAt, incident });
  }
  return places.flatMap(({ kind, id, routineSyncs }) => {
    const entry = entries.get(`${kind} ${id}`);
    return entry ? { ...entry, routineSyncs } : [];
  });
}

export const historyRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/connections/:connectionId/timeline",
    summary: "List a connection's jobs, schema changes and alerts, newest first",
    query: schemas.timelineQuery,
    response: pageOf(schemas.timelineEntry),
    async handle(call) {
      const { store } = call.services;
      const connection = await findSubject(call);
      const page = await pageOfRows(call, (range) => placesInTimeline(store, connection.id, call.query.show, range));
      return { ...page, data: await entriesAt(store, connection, page.data) };
    },
  }),
  route({
    method: "GET",
    path: "/connections/:connectionId/logs",
    summary: "Read, search or follow the log of a connection's jobs and its continuous sync",
    query: schemas.logQuery,
    response: schemas.logPage,
    handle: async (call) => readLog(call.services.store, (await findSubject(call)).id, call.query),
  }),
  route({
    method: "GET",
    path: "/connections/:connectionId/logs/download",
    summary: "Download that log as text",
    query: schemas.logFilter,
    mediaType: "text/plain",
    async handle(call) {
      const { id } = await findSubject(call);
      const { jobId } = call.query;
      const headers = {
        "content-type": "text/plain; charset=utf-8",
        "content-disposition": `attachment; filename="rowtide-${jobId ? `job-${jobId}` : id}.log"`,
      };
      return new Response(ReadableStream.from(logText(call.services.store, id, call.query)), { headers });
    },
  }),
];
