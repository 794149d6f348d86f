export type { Metadata, Partition } from "./broker.ts";
export { Cluster, leadersIn } from "./cluster.ts";
export { Consumer, type Topic } from "./consumer.ts";
export { faultName, topicFault } from "./errors.ts";
export type { Fetched } from "./fetched.ts";
export { preflight } from "./preflight.ts";
export { At, sealBatch, writeVarint } from "./record-batch.ts";
export { Records } from "./records.ts";
