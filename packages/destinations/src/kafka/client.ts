export { preflight } from "@rowtide/kafka/client";
export { KafkaSink } from "./sink.ts";
