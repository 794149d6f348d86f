export type { StreamRequest } from "@rowtide/core";
export { continueSync } from "./continuous.ts";
export { parseCondition } from "./filters/condition.ts";
export type { ContinuousJob, Job, Lag, StreamProgress } from "./job.ts";
export { type Routed, routeTables } from "./routes.ts";
export { runJob } from "./run.ts";
export { ReviewNeeded, SCHEMA_CHANGE_KINDS, type SchemaChange } from "./schema-changes.ts";
export { requireSignalTable } from "./signals.ts";
export { cursorCandidates, defaultSyncMode, resolveStreams, syncModesOf } from "./streams.ts";
