export * from "./account.ts";
export * from "./cluster.ts";
export * from "./find.ts";
export * from "./tether.ts";
