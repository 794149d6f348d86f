export { discover, listTables } from "./catalog.ts";
export { check } from "./preflight.ts";
export { KafkaSession } from "./session.ts";
