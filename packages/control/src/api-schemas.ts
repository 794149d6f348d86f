/** What a client needs to check a request before it sends it. Nothing here loads the store or the queue. */
export { isObject, type JsonSchema, keepDefaults, MASK, mergePatch, settingsSchema } from "./catalog/settings.ts";
export type { FieldError } from "./problems.ts";
export { id, name } from "./schemas/common.ts";
export { connectionCreate, scheduleRequest, streamRequest } from "./schemas/connections.ts";
export type { Plan, PlanRequest } from "./schemas/plan.ts";
export { viewCreate, viewInputRequest } from "./schemas/views.ts";
export { findInputTable, type InputSource } from "./views/input-table.ts";
export { monitoringOf } from "./watch/settings.ts";
