export * from "./definition.ts";
export * from "./source/index.ts";
