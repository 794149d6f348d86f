import { parseArgs } from "node:util";
import { measureIdleness } from "./idle.ts";
import { measureLatency } from "./latency.ts";
import { measureNeighbours } from "./neighbours.ts";
import { withServers } from "./servers.ts";
import { measureThroughput } from "./throughput.ts";
import type { SourceType } from "./workloads.ts";

const PARTS = {
  throughput: measureThroughput,
  latency: measureLatency,
  neighbours: measureNeighbours,
  idle: measureIdleness,
};

const { values } = parseArgs({
  options: {
    rows: { type: "string", default: "2000000" },
    runs: { type: "string", default: "3" },
    source: { type: "string", multiple: true, default: ["postgres", "mysql"] },
    part: { type: "string", multiple: true, default: Object.keys(PARTS) },
  },
});
const options = { rows: Number(values.rows), runs: Number(values.runs), sources: values.source as SourceType[] };

for (const part of values.part) await withServers((servers) => PARTS[part as keyof typeof PARTS](servers, options));
