export type { Job, StreamProgress } from "./job.ts";
export { runJob } from "./run.ts";
export { defaultSyncMode, resolveStreams, type StreamRequest, syncModesOf } from "./streams.ts";
