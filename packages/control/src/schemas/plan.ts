import { z } from "zod";
import { id } from "./common.ts";
import { connectionPatch } from "./connections.ts";
import { destinationConfiguration, sourceConfiguration } from "./endpoints.ts";
import { viewCreate, viewInputRequest } from "./views.ts";

const MOST_OF_A_KIND = 5000;

const existing = id.optional().meta({ description: "The one that would be changed. Without it, one would be made." });
const place = z.int().min(0).meta({ description: "Its place in this request's list." });
const readable = place.meta({ description: "Its place among this request's sources, followed by its views." });

const plannedView = viewCreate.pick({ name: true, sql: true, primaryKey: true }).extend({
  inputs: z
    .array(viewInputRequest.pick({ name: true, namespace: true, as: true }).extend({ source: readable }))
    .min(1)
    .max(100),
});

export const planRequest = z.strictObject({
  sources: z.array(z.strictObject({ id: existing, configuration: sourceConfiguration })).max(MOST_OF_A_KIND),
  destinations: z.array(z.strictObject({ id: existing, configuration: destinationConfiguration })).max(MOST_OF_A_KIND),
  views: z
    .array(z.strictObject({ id: existing, request: plannedView }))
    .max(MOST_OF_A_KIND)
    .default([])
    .meta({ description: "Each after those that it reads." }),
  connections: z
    .array(z.strictObject({ id: existing, source: readable, destination: place, request: connectionPatch }))
    .max(MOST_OF_A_KIND),
});
export type PlanRequest = z.output<typeof planRequest>;

const names = z.array(z.string());
const endpointPlan = z.object({ fields: names.meta({ description: "The settings that saving it would change." }) });

export const plan = z.object({
  sources: z.array(endpointPlan),
  destinations: z.array(endpointPlan),
  views: z.array(endpointPlan),
  connections: z.array(
    z.object({
      streams: z.object({ added: names, changed: names, removed: names }),
      signalTable: z.object({ namespace: z.string(), name: z.string() }).nullable(),
    }),
  ),
});
export type Plan = z.output<typeof plan>;
