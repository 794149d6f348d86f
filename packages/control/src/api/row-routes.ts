import { displayName, type TableName } from "@rowtide/core";
import { findConnection, type LoadedConnection } from "../catalog/connections.ts";
import { previewOf } from "../catalog/preview.ts";
import { namedBy, streamsOf } from "../catalog/streams.ts";
import { invalidField, notFound } from "../problems.ts";
import * as schemas from "../schemas/rows.ts";
import { openFeed } from "../tail/feed.ts";
import { pathId, type Route, route } from "./route.ts";

const LINES_OF_JSON = "application/x-ndjson";

function streamNamed(connection: LoadedConnection, name: string, namespace = ""): TableName {
  const [stream, other] = namedBy({ name, namespace }, streamsOf(connection));
  if (stream && !other) return { namespace: stream.namespace, name: stream.name };
  if (other) throw invalidField("namespace", `Several streams are called ${name}`, "Give the namespace as well.");
  const problem = `The connection has no stream ${displayName({ namespace, name })}`;
  throw invalidField("name", problem, "Name one of its configurations.streams.");
}

export const rowRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/connections/:connectionId/tail",
    summary: "Follow a sample of a connection's changes as they are committed, one line of JSON each",
    query: schemas.tailQuery,
    response: schemas.tailEvent,
    mediaType: LINES_OF_JSON,
    async handle(call) {
      const { services, query, http } = call;
      const connection = await findConnection(services.store, pathId(call, "connection"));
      const { id } = connection;
      if (query.namespace && !query.name) throw invalidField("name", "Required with a namespace");
      const stream = query.name ? streamNamed(connection, query.name, query.namespace) : undefined;
      const requireAllowed = async (): Promise<void> => {
        await call.authorizeAgain();
        if (!(await services.store.connection.count({ where: { id } }))) throw notFound("connection", id);
      };
      // Nothing would read the body of a HEAD request, or cancel it.
      const lines =
        http.req.raw.method === "HEAD"
          ? null
          : openFeed(services, { connectionId: id, stream, operation: query.operation }, requireAllowed);
      // The second keeps nginx from holding lines back.
      return new Response(lines, { headers: { "content-type": LINES_OF_JSON, "x-accel-buffering": "no" } });
    },
  }),
  route({
    method: "GET",
    path: "/connections/:connectionId/preview",
    summary: "Read some of a stream's rows back from the destination",
    query: schemas.previewQuery,
    response: schemas.streamPreview,
    async handle(call) {
      const { name, namespace, limit } = call.query;
      const connection = await findConnection(call.services.store, pathId(call, "connection"));
      return previewOf(call.services, connection, streamNamed(connection, name, namespace), limit);
    },
  }),
];
