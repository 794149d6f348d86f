export { preflight } from "./preflight.ts";
export { KafkaSink } from "./sink.ts";
