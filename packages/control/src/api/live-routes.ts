import { tableId } from "@rowtide/core";
import type { ContinuousProgress } from "../api-types.ts";
import { findConnection } from "../catalog/connections.ts";
import { streamsOf } from "../catalog/streams.ts";
import { reportOf, statusOf } from "../continuous/status.ts";
import { throughputOf } from "../continuous/throughput.ts";
import { Refusal } from "../problems.ts";
import * as schemas from "../schemas/live.ts";
import { lockKey } from "../store/session.ts";
import { heldLocks } from "../store/store.ts";
import { pathId, type Route, route } from "./route.ts";

export const liveRoutes: readonly Route[] = [
  route({
    method: "GET",
    path: "/connections/:connectionId/continuous",
    summary: "Get a continuous connection's state, lag and progress",
    response: schemas.continuousDetail,
    async handle(call) {
      const { store } = call.services;
      const connection = await findConnection(store, pathId(call, "connection"));
      if (connection.scheduleType !== "continuous") {
        throw new Refusal(409, "NOT_CONTINUOUS", `${connection.name} is not continuous.`, "Look at its jobs instead.");
      }
      const live = await store.live.findUnique({ where: { connectionId: connection.id } });
      const chosen = new Set(streamsOf(connection).map(tableId));
      const streams = ((live?.progress ?? []) as ContinuousProgress[]).filter((stream) => chosen.has(tableId(stream)));
      return { ...statusOf(connection, reportOf(live), await heldLocks(store)), streams };
    },
  }),
  route({
    method: "GET",
    path: "/connections/:connectionId/throughput",
    summary: "Get the history of a connection's throughput and lag",
    query: schemas.throughputQuery,
    response: schemas.throughput,
    async handle(call) {
      const { store } = call.services;
      const connection = await findConnection(store, pathId(call, "connection"));
      return throughputOf(store, connection, call.query.range, (await heldLocks(store)).has(lockKey(connection.id)));
    },
  }),
];
