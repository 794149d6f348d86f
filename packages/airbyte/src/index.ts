export * from "./folder.ts";
export * from "./json.ts";
export * from "./keeper.ts";
export * from "./program.ts";
export * from "./protocol.ts";
export * from "./run.ts";
export * from "./secrets.ts";
export * from "./spec.ts";
