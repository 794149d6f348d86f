import { parseArgs } from "node:util";
import { measureAirbyte } from "./airbyte.ts";
import { measureIdleness } from "./idle.ts";
import { measureLatency } from "./latency.ts";
import { measureNeighbours } from "./neighbours.ts";
import { measurePlatform } from "./platform.ts";
import { withServers } from "./servers.ts";
import { measureFeatures, measureScale, measureShapes, measureThroughput } from "./throughput.ts";
import { measureTopics } from "./topics.ts";
import { measureVerification } from "./verify.ts";
import { measureViews } from "./views.ts";
import type { SourceType } from "./workloads.ts";

/** In a race, one contestant's vacuum would run during the next one's turn. */
const PARTS = {
  throughput: { measure: measureThroughput, autovacuum: false },
  shapes: { measure: measureShapes, autovacuum: false },
  features: { measure: measureFeatures, autovacuum: false },
  scale: { measure: measureScale, autovacuum: false },
  verify: { measure: measureVerification, autovacuum: false },
  airbyte: { measure: measureAirbyte, autovacuum: false },
  topics: { measure: measureTopics, autovacuum: false },
  latency: { measure: measureLatency, autovacuum: true },
  views: { measure: measureViews, autovacuum: true },
  neighbours: { measure: measureNeighbours, autovacuum: true },
  platform: { measure: measurePlatform, autovacuum: true },
  idle: { measure: measureIdleness, autovacuum: true },
};

const { values } = parseArgs({
  options: {
    rows: { type: "string", default: "2000000" },
    runs: { type: "string", default: "3" },
    source: { type: "string", multiple: true, default: ["postgres", "mysql"] },
    part: { type: "string", multiple: true, default: Object.keys(PARTS) },
    workload: { type: "string", default: "" },
    entry: { type: "string", default: "" },
  },
});
const options = {
  rows: Number(values.rows),
  runs: Number(values.runs),
  sources: values.source as SourceType[],
  workloads: new RegExp(values.workload),
  entries: new RegExp(values.entry),
};

for (const name of values.part) {
  const part = PARTS[name as keyof typeof PARTS];
  if (!part) throw new Error(`There is no part ${name}. Choose from: ${Object.keys(PARTS).join(", ")}.`);
  await withServers(part.autovacuum, (servers) => part.measure(servers, options));
}
