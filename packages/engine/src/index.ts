export type { ContinuousJob, Job, Lag, StreamProgress } from "./job.ts";
export { runJob } from "./run.ts";
export { ReviewNeeded, SCHEMA_CHANGE_KINDS, type SchemaChange } from "./schema-changes.ts";
export { cursorCandidates, defaultSyncMode, resolveStreams, type StreamRequest, syncModesOf } from "./streams.ts";
